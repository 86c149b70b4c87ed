"""`glassdnn cache`, the reported version, and what bad settings and options say."""

import re
import sys

import pytest
from glassdnn.doctor.machine_rules import SETTINGS
from harness import GLASSDNN, ROOT, check, run

pytestmark = pytest.mark.usefixtures("library")

VERSIONS = """
import ctypes
cudnn, part = ctypes.CDLL(None), ctypes.c_int()
print(cudnn.cudnnGetVersion(), end="")
for kind in range(3):
    cudnn.cudnnGetProperty(kind, ctypes.byref(part))
    print("", part.value, end="")
for attempt in range(2):
    print("", cudnn.cudnnCreate(ctypes.byref(ctypes.c_void_p())), end="")
"""


def versions(library, **settings):
    env = {"LD_PRELOAD": library, "GLASSDNN_DEVICE": "cpu", **settings}
    return run(sys.executable, "-S", "-c", VERSIONS, env=env)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", "92900 9 29 0"),
        ("9.24", "92400 9 24 0"),
        ("9.24.1", "92401 9 24 1"),
        ("92302", "92302 9 23 2"),
    ],
)
def test_reported_version(library, value, expected):
    result = versions(library, GLASSDNN_REPORT_VERSION=value)
    assert (result.stdout, result.stderr) == (f"{expected} 0 0", "")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("REPORT_VERSION", "10.0", "'10.0' is not a version of cuDNN 9"),
        ("REPORT_VERSION", "9.100", "'9.100' is not a version of cuDNN 9"),
        ("REPORT_VERSION", "8907", "'8907' is not a version of cuDNN 9"),
        ("MULTIPROCESSORS", "1", "1 is not between 2 and 4096"),
        ("CHECK", "inf", "'inf' is not one of off, nan"),
        ("CACHE_LIMIT_MIB", "1G", "'1G' is not an integer"),
        ("CACHE_LIMIT_MIB", "0", "0 is not between 1 and"),
    ],
)
def test_a_bad_setting_fails_and_says_why_once(library, name, value, cause):
    result = versions(library, **{f"GLASSDNN_{name}": value})
    assert result.stdout == "92900 9 29 0 2000 2000"
    assert result.stderr.count(f"environment variable GLASSDNN_{name}: {cause}") == 1


def test_the_doctor_and_the_manual_know_every_setting():
    sources = [ROOT / "src/base/settings.cpp", ROOT / "bench/main.cpp"]
    read = {name for path in sources for name in re.findall(r'"(GLASSDNN_\w+)"', path.read_text())}
    documented = re.findall(r"^\| `(GLASSDNN_\w+)` \|", (ROOT / "docs/usage.md").read_text(), re.M)
    assert read == set(SETTINGS) == set(documented) - {"GLASSDNN_NO_CUDA_HEADERS"}


def test_cache_shows_and_clears_kernels_only(tmp_path):
    (tmp_path / f"{'a' * 32}-nvrtc12.8").write_bytes(bytes(1 << 20))
    (tmp_path / f"{'b' * 32}-nvrtc13.0.0123.part").write_bytes(bytes(1 << 19))
    (tmp_path / "thesis.tex").write_text("the user's")
    env = {"GLASSDNN_CACHE_DIR": tmp_path, "GLASSDNN_CACHE_LIMIT_MIB": 7}
    assert (
        check(*GLASSDNN, "cache", env=env) == f"{tmp_path}: 2 kernels, 1.5 MiB of at most 7 MiB\n"
    )
    assert "deleted 2 kernels" in check(*GLASSDNN, "cache", "clear", env=env)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_cache_that_does_not_exist_yet_is_empty(tmp_path):
    env = {"GLASSDNN_CACHE_DIR": None, "XDG_CACHE_HOME": "relative", "HOME": tmp_path}
    expected = f"{tmp_path}/.cache/glassdnn: 0 kernels, 0.0 MiB of at most 1024 MiB\n"
    assert check(*GLASSDNN, "cache", "show", env=env) == expected


@pytest.mark.parametrize(
    ("arguments", "env", "status", "message"),
    [
        (["run", "--fast", "true"], {}, 2, "run has no option --fast"),
        (["enable", "now"], {}, 2, "unrecognized arguments: now"),
        (["cache", "purge"], {}, 2, "invalid choice: 'purge'"),
        (["cache"], {"GLASSDNN_CACHE_LIMIT_MIB": "1G"}, 125, "CACHE_LIMIT_MIB: '1G' is not"),
        (["cache"], {"GLASSDNN_CACHE_DIR": ROOT / "LICENSE"}, 125, "LICENSE: Not a directory"),
        (["doctor", "--jsn"], {}, 2, "unrecognized arguments: --jsn"),
        (["doctor", "/no/such"], {}, 2, "/no/such is not a file"),
        (["doctor", ROOT / "LICENSE"], {}, 2, "LICENSE is not a 64-bit program"),
        (["profile"], {}, 2, "profile needs a program"),
        (["profile", "--htm", "echo", "ran"], {}, 2, "unrecognized arguments: --htm"),
        (["profile", "--html", "/no/such/a.html", "echo", "ran"], {}, 2, "cannot write /no/such/"),
        (["profile", "/no/such"], {}, 127, "cannot run /no/such"),
        (["profile", "sh", "-c", "exit 3"], {}, 3, "no cuDNN call of sh reached glassdnn"),
    ],
)
def test_bad_usage_names_the_cause(arguments, env, status, message):
    result = run(*GLASSDNN, *arguments, env=env)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
