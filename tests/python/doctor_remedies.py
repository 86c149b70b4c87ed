"""Follows the doctor's advice on a machine of broken_setups.py, from its printed words alone."""

import re
import shutil
from pathlib import Path

from glassdnn.doctor.fixes import Fix
from glassdnn.loading import environment_for
from harness import LIBRARY, check


def understand(advice):
    """The fix that reads so, and the values that were put into it."""
    readings = {}
    for fix in Fix:
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^,]+(?:,<\\d+)?)", re.escape(fix.value))
        if match := re.fullmatch(pattern, advice):
            readings[fix] = match.groupdict()
    # One sentence may hold another, and the longer is the exact one.
    return max(readings.items(), key=lambda reading: len(reading[0].value))


def follow(advice, setup):
    fix, values = understand(advice)
    getattr(Remedies(setup), fix.name.lower())(**values)


def number_of(version):
    major, minor, patch = map(int, [*version.split("."), 0, 0][:3])
    return major * (10000 if major >= 9 else 1000) + minor * 100 + patch


class Remedies:
    """A method for each Fix. Installing puts a stand-in where the real thing would go."""

    def __init__(self, setup):
        self.setup, self.environ = setup, setup.host.environ
        self.separator = ";" if setup.host.windows else ":"

    def set_cache(self):
        self.environ["GLASSDNN_CACHE_DIR"] = str(self.setup.root / "mine")

    def protect(self, folder):
        check("chmod", "go-w", folder)

    def unset(self, variable):
        del self.environ[variable]

    def rename(self, variable, name):
        self.environ[name] = self.environ.pop(variable)

    def put_first(self, folder, variable):
        self.environ[variable] = f"{folder}{self.separator}{self.environ.get(variable, '')}"

    def take_out(self, path, variable):
        entries = self.environ[variable].split(self.separator)
        entries.remove(path)
        self.environ[variable] = self.separator.join(entries)

    def take_out_stubs(self, variable):
        self.take_out(re.search("[^:]*/stubs", self.environ[variable])[0], variable)

    def install_driver(self):
        self.setup.driver(12080)

    reinstall_driver = install_driver

    def update_driver(self, release):
        self.setup.driver({"525": 12000, "580": 13000}[release])

    def install_nvrtc(self):
        path = self.setup.site / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
        self.environ["GLASSDNN_NVRTC"] = str(self.setup.library(path, 12, 50, 9))

    def install_glassdnn(self):
        self.setup.installed_glassdnn.unlink(missing_ok=True)
        self.setup.installed_glassdnn.symlink_to(LIBRARY)

    def run(self):
        self.environ["LD_PRELOAD"] = environment_for(LIBRARY)["LD_PRELOAD"]

    def build_with_cuda(self, client):
        self.build_for_cuda(client, "12.8")

    def build_for_cuda(self, client, cuda):
        assert client == "PyTorch"
        self.setup.torch(cuda=cuda.split()[0])

    def build_for_cudnn(self, client, newest):
        assert client == "PyTorch"
        self.setup.torch(needs=f"{newest}.0.1")

    def install_wheel(self, wheel):
        cuda, version = re.fullmatch(r"nvidia-cudnn-cu(\d+)>=(.*),<\d+", wheel).groups()
        return self.setup.wheel(number_of(version), int(cuda))

    def install_wheel_in_path(self, wheel, variable):
        self.put_first(self.install_wheel(wheel).parent, variable)

    def swap_wheels(self, wheels, wheel):
        for name in wheels.split():
            self.setup.uninstall(name)
        shutil.rmtree(self.setup.site / "nvidia/cudnn")
        self.install_wheel(wheel)

    def reinstall_wheel(self, wheels):
        self.swap_wheels(wheels, "nvidia-cudnn-cu12>=9.10.2,<10")

    def install_archive(self, major, variable):
        copy = self.setup.cudnn(self.setup.root / "archive", number_of(major))
        self.put_first(copy.parent, variable)

    def delete_copy(self, folder):
        for file in Path(folder).glob("*cudnn*"):
            file.unlink()

    def reinstall_copy(self, folder):
        self.replace_copy(folder, "9.12", 12)

    def replace_copy(self, folder, version, cuda):
        self.delete_copy(folder)
        self.setup.cudnn(Path(folder), number_of(version), int(cuda))
