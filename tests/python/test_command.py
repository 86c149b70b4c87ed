"""The `glassdnn` command."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import GLASSDNN, ROOT, check, environment, run

pytestmark = pytest.mark.usefixtures("library")
RUN = (*GLASSDNN, "run")


def place(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_version_is_the_packages(library):
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    assert check(*GLASSDNN, "--version") == f"glassdnn {version} (cuDNN API 9.29.0) at {library}\n"


def test_run_wins_over_the_programs_rpath(client):
    assert check(client) == "90000"
    assert check(*RUN, client) == "92900"


def test_run_reaches_children_in_other_folders(client, library):
    relative = {"GLASSDNN_LIBRARY": library.name}
    script = f"cd /; {client}; {client}"
    assert check(*RUN, "sh", "-c", script, env=relative, cwd=library.parent) == "9290092900"


def test_run_keeps_other_preloads_but_not_another_cudnn(library, other_cudnn):
    preloads = {"LD_PRELOAD": f"libm.so.6 {other_cudnn}"}
    nested = check(*RUN, *RUN, "printenv", "LD_PRELOAD", env=preloads)
    ours = ["libglassdnn_redirect.so", "libglassdnn_unversioned.so"]
    ours += [f"libcudnn.so.{major}" for major in (9, 8, 7)]
    assert nested.strip().split(":") == [
        "libm.so.6",
        *(f"{library.parent}/{name}" for name in ours),
    ]


def test_run_takes_a_library_with_a_space_in_its_path(client, library, tmp_path):
    copy = shutil.copy(library, place(tmp_path / "my libraries/libcudnn.so.9"))
    env = {"GLASSDNN_LIBRARY": copy, "XDG_CACHE_HOME": tmp_path / "cache"}
    assert [check(*RUN, client, env=env) for _ in range(2)] == ["92900", "92900"]


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_run_passes_arguments_and_input_untouched(separator):
    words = ["--version", "--help", "--", "two words", ""]
    script = 'printf "[%s]" "$@"; cat'
    output = check(*RUN, *separator, "sh", "-c", script, "sh", *words, input="input")
    assert output == "[--version][--help][--][two words][]input"


def test_run_passes_the_exit_status():
    assert run(*RUN, "sh", "-c", "exit 42").returncode == 42


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_run_passes_signals(number):
    command = [*RUN, "sh", "-c", "echo started; exec sleep 20"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(number)
        assert process.wait() == -number


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "a command is missing"),
        (["walk"], 2, "unknown command: walk"),
        (["run"], 2, "run needs a program"),
        (["run", "no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["run", ROOT / "LICENSE"], 126, "LICENSE: Permission denied"),
    ],
)
def test_bad_commands_are_explained(arguments, status, message):
    result = run(*GLASSDNN, *arguments, env={"PATH": "/usr/bin:/bin"})
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_run_never_starts_the_program_without_glassdnn(other_cudnn):
    messages = {
        ROOT / "missing.so": "missing.so, which is not a file",
        ROOT / "LICENSE": "LICENSE: invalid ELF header",
        other_cudnn: "is not glassdnn",
    }
    for library, message in messages.items():
        result = run(*RUN, "echo", "started", env={"GLASSDNN_LIBRARY": library})
        assert (result.returncode, result.stdout) == (125, "")
        assert message in result.stderr


@pytest.mark.parametrize("driver", [12, 13])
def test_run_names_the_wheels_nvrtc_that_suits_the_driver_unless_told_otherwise(driver, tmp_path):
    wheels = {
        12: place(tmp_path / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
        13: place(tmp_path / "nvidia/cu13/lib/libnvrtc.so.13"),
    }
    source = f"int cuDriverGetVersion(int* version) {{ *version = {driver}040; return 0; }}"
    check("cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1", input=source)
    search = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    env = {"PYTHONPATH": f"{tmp_path}:{ROOT}/python", "LD_LIBRARY_PATH": search}
    for given, expected in ((None, wheels[driver]), ("/chosen.so", "/chosen.so")):
        named = check(*RUN, "printenv", "GLASSDNN_NVRTC", env={**env, "GLASSDNN_NVRTC": given})
        assert named == f"{expected}\n"
    # NVRTC 13 lacks the older cards, and only the library knows which there is.
    others = run(*RUN, "printenv", "GLASSDNN_NVRTC_PATH", env={**env, "GLASSDNN_NVRTC": None})
    assert (str(wheels[12].parent) in others.stdout) == (driver == 13)


def test_bench_gets_its_arguments_and_a_wheels_cudnn_as_peer(tmp_path):
    peer = place(tmp_path / "nvidia/cudnn/lib/libcudnn.so.9")
    script = '#!/bin/sh\necho "$GLASSDNN_BENCH_PEER" "[$LD_PRELOAD]" "$@"; exit 3'
    place(tmp_path / "bin/glassdnn-bench", script).chmod(0o755)
    env = {
        "PYTHONPATH": f"{tmp_path}:{ROOT}/python",
        "GLASSDNN_LIBRARY": place(tmp_path / "lib/libcudnn.so.9"),
        "LD_PRELOAD": None,
    }
    for given, expected in ((None, peer), ("/chosen.so", "/chosen.so")):
        result = run(*GLASSDNN, "bench", "-h", "x", env={**env, "GLASSDNN_BENCH_PEER": given})
        assert (result.returncode, result.stdout) == (3, f"{expected} [] -h x\n")


def test_a_package_without_its_library_says_how_to_build_it(tmp_path):
    shutil.copytree(ROOT / "python/glassdnn", tmp_path / "glassdnn")
    env = {"PYTHONPATH": tmp_path, "GLASSDNN_LIBRARY": None}
    result = run(sys.executable, "-m", "glassdnn", "--version", env=env)
    assert result.returncode == 125
    assert "libcudnn.so.9 is missing: run `make`" in result.stderr
