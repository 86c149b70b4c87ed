"""Paths, and running programs the way a user would."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from glassdnn.doctor.inventory import header_version

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ.get("GLASSDNN_LIBRARY") or ROOT / "build/lib/libcudnn.so.9").absolute()
BUILD = LIBRARY.parent.parent
# Both a driver and a compiler.
SIMULATED = BUILD / "tests/simulated_cuda/libcuda.so.1"
# A Python program that makes a handle.
CREATE = """
import ctypes, sys
sys.exit(ctypes.CDLL(None).cudnnCreate(ctypes.byref(ctypes.c_void_p())))
"""
GLASSDNN = (sys.executable, "-m", "glassdnn")
_MAJOR, _MINOR, _PATCH = header_version(ROOT / "include")
API_RELEASE, API_VERSION = f"{_MAJOR}.{_MINOR}", 10000 * _MAJOR + 100 * _MINOR + _PATCH


def environment(**changes):
    """Our environment with the source tree's package importable. None removes a variable."""
    search = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    merged = {**os.environ, "PYTHONPATH": search, **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, env=None, timeout=300, **options):
    return subprocess.run(
        [str(word) for word in command],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
        **options,
    )


def check(*command, **options):
    """The standard output of a command that must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, f"status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def check_file_under_glassdnn(name, env, *options):
    """Runs one of the *_checks.py files in a process of its own."""
    checks = Path(__file__).with_name(name)
    inner = (sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", checks)
    print(
        check(*GLASSDNN, "run", *inner, *options, env={**env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})
    )


def train_on_both(command, env):
    """The output of a training example on glassdnn, whose losses must follow those on cuDNN."""
    with ThreadPoolExecutor() as pool:
        peer = pool.submit(check, *command, env={**env, "LD_PRELOAD": None})
        outputs = check(*GLASSDNN, "run", *command, env=env), peer.result()
    print("glassdnn:\n{}\ncuDNN:\n{}".format(*outputs))
    ours, theirs = ([float(loss) for loss in re.findall(r"loss (\S+)", text)] for text in outputs)
    assert ours
    # Roundings differ, and training amplifies that: these are means of 20 steps.
    for loss, expected in zip(ours, theirs, strict=True):
        assert abs(loss - expected) <= 0.03 * expected + 0.02, f"{ours} strays from {theirs}"
    return outputs[0]
