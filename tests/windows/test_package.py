"""The wheel for Windows, in Windows' Python under Wine. `make windows` runs this."""

import json
import shutil
import sys

import pytest
from harness import API_VERSION, ROOT, check, run

BUILD = ROOT / "build"
VERSIONS = {9: API_VERSION, 8: 8907, 7: 7605}
COMPILER = "x86_64-w64-mingw32-gcc-posix"
ENV = {"PYTHONPATH": None, "PYTHONHOME": None, "GLASSDNN_LIBRARY": None, "GLASSDNN_DEVICE": "cpu"}
IMPORTED = "__declspec(dllimport) long long cudnnGetVersion(void);"


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A Python with the wheel installed, in a folder that no single code page can name."""
    folder = shutil.copytree(BUILD / "windows-python", tmp_path_factory.mktemp("a") / "Zoë 中")
    pip = sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"
    target = "--target", folder / "Lib/site-packages", "--platform", "win_amd64", "--no-deps"
    check(*pip, *target, *BUILD.glob("glassdnn-*-win_amd64.whl"))
    return folder


@pytest.fixture(scope="module")
def python(home):
    return "wine", on_windows(home / "python.exe"), "-X", "utf8"


@pytest.fixture(scope="module")
def glassdnn(python):
    return *python, "-m", "glassdnn"


@pytest.fixture(scope="module")
def framework(tmp_path_factory):
    """Code that prints each cuDNN's version. As PyTorch does, it loads every DLL of its folder by
    its path, and one of them imports cuDNN. Its own copies report 1."""
    folder = tmp_path_factory.mktemp("lib")
    for major in VERSIONS:
        theirs, user = f"cudnn64_{major}.dll", f"user{major}.dll"
        source = "long long cudnnGetVersion(void) { return 1; }"
        check(COMPILER, "-shared", "-xc", "-", "-o", theirs, input=source, cwd=folder)
        source = IMPORTED + "long long ask(void) { return cudnnGetVersion(); }"
        check(
            COMPILER, "-shared", "-xc", "-", "-xnone", theirs, "-o", user, input=source, cwd=folder
        )
    return (
        f"import ctypes, glob; paths = sorted(glob.glob(r'{on_windows(folder)}/*'))"
        "; dlls = [*map(ctypes.CDLL, paths)]"
        "; print(*(each.ask() for each in reversed(dlls[3:])))"
    )


def versions(*command):
    return [int(word) for word in check(*command, env=ENV).split()]


def test_enable_and_disable(python, glassdnn, framework):
    assert check(*glassdnn, "enable", env=ENV).startswith("enabled")
    try:
        assert versions(*python, "-c", framework) == [*VERSIONS.values()]
    finally:
        check(*glassdnn, "disable", env=ENV)
    assert versions(*python, "-c", framework) == [1, 1, 1]


def test_activate_works_before_a_framework_and_says_so_after(python, framework):
    activate = "import glassdnn; glassdnn.activate()"
    assert versions(*python, "-c", f"{activate}; {framework}") == [*VERSIONS.values()]
    assert "came too late" in run(*python, "-c", f"{framework}; {activate}", env=ENV).stderr


def test_run_serves_python_and_passes_its_status_on(python, glassdnn, framework):
    assert versions(*glassdnn, "run", *python[1:], "-c", framework) == [*VERSIONS.values()]
    assert run(*glassdnn, "run", *python[1:], "-c", "exit(7)", env=ENV).returncode == 7
    assert run(*glassdnn, "run", "no-such-program", env=ENV).returncode == 127


def test_run_gives_a_program_the_dlls_that_it_lacks(home, glassdnn, tmp_path):
    package = home / "Lib/site-packages/glassdnn"
    source = """#include <cudnn.h>
        #include <stdio.h>
        #include <windows.h>
        int main(void) {
          FARPROC part = GetProcAddress(LoadLibraryA("cudnn_ops_infer64_8.dll"), "cudnnSetStream");
          printf("%d %d", (int)cudnnGetVersion(), ((int (*)(void*, void*))part)(0, 0));
        }"""
    linking = f"-I{package}/include/cudnn8", f"-L{package}/lib/cudnn8", "-lcudnn"
    check(COMPILER, "-xc", "-", *linking, input=source, cwd=tmp_path)
    assert versions(*glassdnn, "run", on_windows(tmp_path / "a.exe")) == [8907, 3]


def test_the_library_sees_a_variable_that_python_has_set(python):
    code = "import ctypes, os, glassdnn; glassdnn.activate()"
    code += "; os.environ['GLASSDNN_REPORT_VERSION'] = '9.5'"
    assert versions(
        *python, "-c", f"{code}; print(ctypes.CDLL('cudnn64_9.dll').cudnnGetVersion())"
    ) == [90500]


def test_the_other_commands(glassdnn):
    assert "cudnn64_9.dll" in check(*glassdnn, "--version", env=ENV)
    assert "Local\\glassdnn: 0 kernels" in check(*glassdnn, "cache", env=ENV)
    report = json.loads(check(*glassdnn, "doctor", "--json", env=ENV))
    assert [(each["device"], each["error"]) for each in report["convolutions"]] == [("cpu", None)]
    assert "only for Linux" in run(*glassdnn, "bench", env=ENV).stderr
