"""`glassdnn enable` and `disable`, in a virtual environment of their own."""

import itertools
import os
import shutil
import signal
import venv

import pytest
from harness import ROOT, check, run

pytestmark = pytest.mark.usefixtures("library")

# Runs the command, and kills it just before its Nth change to a file.
KILLED = """
import os, signal, sys
from glassdnn.command import main
left = int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event in ("open", "os.rename", "os.remove") and "glassdnn-enabled" in str(arguments[0]):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


class Environment:
    def __init__(self, folder, other_cudnn):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        (self.site,) = folder.glob("lib/*/site-packages")
        self.wheel = self.site / "nvidia/cudnn/lib"
        shutil.copytree(other_cudnn.parent, self.wheel)
        # Like PyTorch's, its RPATH names the wheel.
        source = "long cudnnGetVersion(void); long version(void) { return cudnnGetVersion(); }"
        linking = (self.wheel / "libcudnn.so.9", f"-Wl,--disable-new-dtags,-rpath,{self.wheel}")
        self.framework = self.site / "framework.so"
        check("cc", "-shared", "-xc", "-", "-xnone", *linking, "-o", self.framework, input=source)

    def glassdnn(self, *arguments, **env):
        return run(self.python, "-m", "glassdnn", *arguments, env=env)

    def version(self):
        """What the framework gets, and what Python says as it starts."""
        code = f"import ctypes; print(ctypes.CDLL('{self.framework}').version())"
        result = run(self.python, "-c", code, env={"PYTHONPATH": None, "GLASSDNN_LIBRARY": None})
        return int(result.stdout), result.stderr

    def files(self):
        return {path: path.read_bytes() for path in self.site.rglob("*") if path.is_file()}


@pytest.fixture
def environment(tmp_path, other_cudnn):
    return Environment(tmp_path / "envé", other_cudnn)


def test_switches_over_and_back_with_one_file(environment):
    before = environment.files()
    assert environment.version() == (90000, "")
    for _ in range(2):
        assert environment.glassdnn("enable").stdout.startswith("enabled")
        assert environment.version() == (92900, "")
    after = environment.files()
    assert after.pop(environment.site / "glassdnn-enabled.pth")
    assert after == before
    assert environment.glassdnn("disable").stdout.startswith("disabled")
    assert (environment.version(), environment.files()) == ((90000, ""), before)
    assert environment.glassdnn("disable").stdout.startswith("not enabled")


def test_other_programs_keep_their_cudnn(environment, client):
    environment.glassdnn("enable")
    assert check(environment.python, "-c", f"import os; os.system('{client}')") == "90000"


@pytest.mark.parametrize(
    ("verb", "old", "new"), [("enable", 90000, 92900), ("disable", 92900, 90000)]
)
def test_a_killed_command_leaves_one_state_or_the_other(environment, verb, old, new):
    before = environment.files()
    if verb == "disable":
        environment.glassdnn("enable")
    for step in itertools.count():
        status = run(environment.python, "-c", KILLED, step, verb).returncode
        if status == 0:
            break
        assert (status, environment.version()) == (-signal.SIGKILL, (old, ""))
    assert step > 0
    assert environment.version() == (new, "")
    environment.glassdnn("disable")
    assert environment.files() == before


@pytest.mark.parametrize(
    ("removed", "message"), [("glassdnn", "no longer installed"), ("lib", "cannot load")]
)
def test_python_still_starts_when_glassdnn_is_gone(
    environment, library, tmp_path, removed, message
):
    home = tmp_path / "home"
    shutil.copytree(ROOT / "python/glassdnn", home / "glassdnn")
    (home / "lib").mkdir()
    (home / "lib/libcudnn.so.9").symlink_to(library)
    environment.glassdnn("enable", PYTHONPATH=home, GLASSDNN_LIBRARY=home / "lib/libcudnn.so.9")
    assert environment.version() == (92900, "")
    shutil.rmtree(home / removed)
    version, said = environment.version()
    assert version == 90000
    assert message in said
    assert "Traceback" not in said


def test_a_failed_enable_changes_nothing(environment, other_cudnn):
    before = environment.files()
    result = environment.glassdnn("enable", GLASSDNN_LIBRARY=other_cudnn)
    assert (result.returncode, environment.files()) == (125, before)
    assert "is not glassdnn" in result.stderr
    os.rename(environment.site, environment.site.with_name("elsewhere"))
    result = environment.glassdnn("enable")
    assert result.returncode == 125
    assert "cannot write" in result.stderr
