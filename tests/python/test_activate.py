"""glassdnn.activate(), with a small library in the role of a framework."""

import sys

import pytest
from harness import GLASSDNN, check, run

pytestmark = pytest.mark.usefixtures("library")


@pytest.fixture(scope="module")
def use_framework(other_cudnn, tmp_path_factory):
    """Python code that prints the version a framework sees. Like PyTorch, it first loads its own
    cuDNN by full path into the global scope."""
    framework = tmp_path_factory.mktemp("framework") / "framework.so"
    source = "long cudnnGetVersion(void); int version(void) { return cudnnGetVersion(); }"
    check(
        "cc", "-shared", "-fPIC", "-o", framework, "-xc", "-", "-xnone", other_cudnn, input=source
    )
    return (
        f"ctypes.CDLL('{other_cudnn}', ctypes.RTLD_GLOBAL); "
        f"print(ctypes.CDLL('{framework}').version())"
    )


def python(*statements):
    return sys.executable, "-c", "\n".join(["import ctypes, os, glassdnn", *statements])


def test_importing_changes_nothing(use_framework):
    assert check(*python(use_framework)) == "90000\n"


def test_early_activation_wins_and_can_be_repeated(use_framework):
    assert check(*python("glassdnn.activate()", use_framework, "glassdnn.activate()")) == "92900\n"


def test_activation_reaches_children(client):
    assert check(*python("glassdnn.activate()", f"os.system('{client}')")) == "92900"


def test_late_activation_says_what_is_loaded_and_what_to_do(use_framework, other_cudnn):
    result = run(*python(use_framework, "glassdnn.activate()"))
    assert result.returncode == 1
    assert "ActivatedTooLateError" in result.stderr
    assert f"too late: {other_cudnn} is already loaded" in result.stderr
    assert "before importing torch" in result.stderr


def test_activation_is_never_late_under_run(use_framework):
    assert check(*GLASSDNN, "run", *python(use_framework, "glassdnn.activate()")) == "92900\n"
