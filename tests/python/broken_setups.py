"""Machines in a folder, with stand-ins for the driver, cuDNN and the frameworks."""

import shutil
import struct

from glassdnn.doctor.copy_rules import PARTS
from glassdnn.doctor.examination import examine
from glassdnn.doctor.host import Host
from harness import LIBRARY, check

# One library plays every part. Each copy takes its answers from the file NAME.numbers beside it.
STAND_IN = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
static int number(int index) {
  Dl_info self; char path[4096]; int numbers[3] = {0};
  dladdr(number, &self);
  sprintf(path, "%s.numbers", self.dli_fname);
  FILE* file = fopen(path, "r");
  if (fscanf(file, "%d %d %d", numbers, numbers + 1, numbers + 2) < 1) abort();
  fclose(file);
  return numbers[index];
}
long cudnnGetVersion(void) { return number(0); }
long cudnnGetCudartVersion(void) { return number(1); }
int nvrtcVersion(int* major, int* minor) { *major = number(0); *minor = number(2); return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = 1; return 0; }
int nvrtcGetSupportedArchs(int* list) { *list = number(1); return 0; }
int cuDriverGetVersion(int* version) { *version = number(0); return 0; }
int cuInit(int flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 100 : number(1); }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGetName(char* name, int size, int card) { sprintf(name, "Test Card"); return 0; }
int cuDeviceGetAttribute(int* value, int which, int card) {
  *value = which == 75 ? number(2) / 10 : number(2) % 10;
  return 0;
}
int cuDeviceTotalMem_v2(size_t* bytes, int card) { *bytes = 6ul << 30; return 0; }
"""


def build_stand_in(folder):
    path = folder / "stand_in.so"
    check(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-ldl",
        "-Wl,-rpath,$ORIGIN",
        "-o",
        path,
        input=STAND_IN,
    )
    return path


def place(path, contents=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def windows_binary(*imports):
    """A PE32+ image whose one section, at address 0x1000 and offset 0x200, holds its imports."""
    names_at = 0x1000 + 20 * (len(imports) + 1)
    table = b"".join(struct.pack("<12xI4x", names_at + 64 * i) for i in range(len(imports)))
    section = table + bytes(20) + b"".join(name.encode().ljust(64, b"\0") for name in imports)
    header = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I4sHH12xH2x", 0x40, b"PE", 0x8664, 1, 240)
    header += struct.pack("<H118xI116x", 0x20B, 0x1000)
    header += struct.pack("<8sIIII16x", b".idata", len(section), 0x1000, len(section), 0x200)
    return header.ljust(0x200, b"\0") + section


class Setup:
    def __init__(self, root, stand_in, windows=False):
        self.root, self.stand_in, self.site = root, stand_in, root / "site"
        self.system = root / ("Windows/System32" if windows else "usr/lib")
        environ = {"GLASSDNN_DEVICE": "cpu", "PROGRAMFILES": str(root / "Program Files")}
        self.host = Host(windows, environ, [self.site], [self.system], root)
        self.driver(0, status=100)  # Hides a real one.

    def library(self, path, *numbers):
        place(path.with_name(f"{path.name}.numbers"), " ".join(map(str, numbers)))
        return shutil.copy(self.stand_in, path)

    def add_to_path(self, folder, variable=None):
        variable = variable or self.host.path_variable
        separator = ";" if self.host.windows and variable == "PATH" else ":"
        old = self.host.environ.get(variable)
        self.host.environ[variable] = f"{old}{separator}{folder}" if old else str(folder)

    def driver(self, version, capability=75, status=0):
        self.library(self.root / "driver/libcuda.so.1", version, status, capability)
        self.add_to_path(self.root / "driver", "LD_LIBRARY_PATH")

    def cudnn(self, folder, version, cuda=12):
        major = version // (10000 if version >= 90000 else 1000)
        for part in PARTS.get(major, ()):
            place(folder / self.host.cudnn_name(major, part))
        if self.host.windows:
            return place(folder / self.host.cudnn_name(major), windows_binary())
        return self.library(folder / self.host.cudnn_name(major), version, cuda * 1000)

    def install_glassdnn(self):
        """Returns the package's folder."""
        self.installed_glassdnn = self.root / "glassdnn/lib/libcudnn.so.9"
        self.installed_glassdnn.parent.mkdir(parents=True)
        self.installed_glassdnn.symlink_to(LIBRARY)
        return self.root / "glassdnn"

    def uninstall(self, name):
        for folder in self.site.glob(f"{name.replace('-', '_')}-*.dist-info"):
            shutil.rmtree(folder)

    def package(self, name, version, *requirements):
        self.uninstall(name)
        lines = [f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {each}" for each in requirements]
        place(
            self.site / f"{name.replace('-', '_')}-{version}.dist-info/METADATA", "\n".join(lines)
        )

    def wheel(self, version=91002, cuda=12):
        dotted = f"9.{version // 100 % 100}.{version % 100}.21"
        self.package(f"nvidia-cudnn-cu{cuda}", dotted)
        return self.cudnn(self.site / "nvidia/cudnn/lib", version, cuda)

    def torch(self, needs="9.10.2.21", cuda="12.8", tags="--enable-new-dtags", code=""):
        required = f'nvidia-cudnn-cu{cuda[:2]}=={needs}; platform_system == "Linux"'
        self.package("torch", "2.8.0", required)
        place(self.site / "torch/__init__.py", code)
        place(self.site / "torch/version.py", f"cuda: Optional[str] = '{cuda}'\nhip = None\n")
        if self.host.windows:
            place(self.site / "torch/lib/torch_cuda.dll", windows_binary(f"cudnn64_{needs[0]}.dll"))
            return
        file = place(self.site / "torch/lib/libtorch_cuda.so")
        rpath = f"-Wl,{tags},-rpath,$ORIGIN/../../nvidia/cudnn/lib"
        check("cc", "-shared", "-xc", "/dev/null", rpath, "-o", file)

    def examine(self, *programs, imports=False, enabled=False):
        return examine(self.host, list(programs), imports, enabled)
