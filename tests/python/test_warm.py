"""`glassdnn warm` and the first `glassdnn run`, on the simulated driver and compiler."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, CREATE, GLASSDNN, LIBRARY, ROOT, SIMULATED, check, environment, run

pytestmark = pytest.mark.usefixtures("library")
WITH_GPU = {"LD_LIBRARY_PATH": SIMULATED.parent}
WARM = (*GLASSDNN, "warm")
CONVOLUTION = "conv wgrad x=bf16:32x256x14x14:nhwc w=bf16:256x256x3x3:nhwc"
SOFTMAX = "softmax fwd x=fp32:16x10"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def env(cache):
    return {"GLASSDNN_CACHE_DIR": cache, "GLASSDNN_NVRTC": SIMULATED, "GLASSDNN_DEVICE": None}


@pytest.fixture
def installed(env, tmp_path):
    """The environment of a package as `pip install .` leaves it, beside a GPU."""
    package = shutil.copytree(ROOT / "python/glassdnn", tmp_path / "site/glassdnn")
    for folder in ("bin", "lib"):
        (package / folder).symlink_to(BUILD / folder)
    return {**env, **WITH_GPU, "PYTHONPATH": package.parent, "GLASSDNN_LIBRARY": None}


def kernels_in(cache):
    return {path.name for path in cache.glob("*-nvrtc*")}


def said(*command, env):
    result = run(*command, env=env)
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("options", "settings"), [([], {}), ([], {"GLASSDNN_ARCH": 80}), (["--card", "h100"], {})]
)
def test_the_library_finds_what_was_compiled(env, cache, tmp_path, options, settings):
    env |= settings
    problems = tmp_path / "layers.txt"
    problems.write_text(CONVOLUTION)
    said(*WARM, *options, problems, env=env if options else env | WITH_GPU)
    warmed = kernels_in(cache)
    assert warmed
    # Preloading needs every candidate's kernels, the first choice's among them.
    env |= {**WITH_GPU, "GLASSDNN_PRELOAD": problems, "GLASSDNN_LOG": 2}
    env |= {"GLASSDNN_CACHE_DIR": tmp_path / "cold"}
    said(*GLASSDNN, "run", sys.executable, "-c", CREATE, env=env)
    assert warmed < kernels_in(tmp_path / "cold")
    log = said(
        *GLASSDNN, "run", sys.executable, "-c", CREATE, env=env | {"GLASSDNN_CACHE_DIR": cache}
    )
    assert log.count("  compiled ") == len(kernels_in(tmp_path / "cold") - warmed)


def test_it_compiles_only_what_is_missing_or_damaged(env, cache):
    assert "1 of 1 kernels for the A10 " in said(*WARM, "--card", "A10", SOFTMAX, env=env)
    assert "0 of 1 kernels" in said(*WARM, "--card", "sm_86", SOFTMAX, env=env)
    (cache / kernels_in(cache).pop()).write_text("damaged")
    assert "1 of 1 kernels" in said(*WARM, "--card", "rtx-3090", SOFTMAX, env=env)


def test_the_real_compiler_works_and_keeps_away_from_the_driver(cache):
    """Starting the driver for each kernel would be slow. The simulated one would crash NVRTC."""
    env = {**WITH_GPU, "GLASSDNN_CACHE_DIR": cache, "GLASSDNN_DEVICE": None}
    result = run(*WARM, SOFTMAX, env=env)
    if "NVRTC was not found" in result.stderr:
        pytest.skip("needs NVRTC")
    assert result.returncode == 0, result.stderr
    assert (cache / kernels_in(cache).pop()).read_bytes()[32:36] == b"\x7fELF"


def test_the_bar_is_redrawn_on_a_terminal(env):
    screen, terminal = os.openpty()
    command = [*WARM, "--card", "A100", SOFTMAX]
    subprocess.run(command, env=environment(**env), stderr=terminal, check=True)
    os.close(terminal)
    assert re.search(rb"\r\[ +\] 0/1, \d+ s\r\[#+\] 1/1, \d+ s\r\n$", os.read(screen, 4096))
    os.close(screen)


def test_it_waits_for_a_kernel_that_another_process_has_claimed(env, cache, tmp_path):
    command = [*WARM, "--card", "A100", SOFTMAX]
    said(*command, env=env)
    entry = cache / kernels_in(cache).pop()
    hidden = entry.rename(tmp_path / "hidden")
    with (cache / "warm.lock").open("w") as claims:
        fcntl.lockf(claims, fcntl.LOCK_EX)
        waiter = subprocess.Popen(
            command, env=environment(**env), stderr=subprocess.PIPE, text=True
        )
        assert "1 of 1 kernels" in waiter.stderr.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(0.5)
        hidden.rename(entry)
    assert "other processes compiled 1 of them" in waiter.communicate()[1]
    assert waiter.returncode == 0


def test_first_runs_share_the_set_and_later_ones_skip_it(installed, cache):
    def first_run(_rank):
        result = run(*GLASSDNN, "run", "cat", env=installed, input="the program's")
        assert (result.returncode, result.stdout) == (0, "the program's"), result.stderr
        return result.stderr

    # Neither of these is the set for this card, and so neither stands for the first run.
    for options in ["--kernels", "1"], ["--card", "T4", "--kernels", "1"]:
        check(*WARM, *options, env=installed)
    check(*GLASSDNN, "cache", "clear", env=installed)
    with ThreadPoolExecutor() as pool:
        messages = "".join(pool.map(first_run, range(2)))
    missing = sum(map(int, re.findall(r"(\d+) of 1000 kernels", messages)))
    left_to_others = sum(map(int, re.findall(r"other processes compiled (\d+)", messages)))
    assert missing - left_to_others == len(kernels_in(cache)) == 1000
    check(*GLASSDNN, "cache", "clear", env=installed)
    assert (first_run(0), kernels_in(cache)) == ("", set())


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (["--no-warm"], {}),
        (["--torch", "--no-warm"], {}),
        ([], {"GLASSDNN_DEVICE": "cpu"}),
        ([], {"LD_LIBRARY_PATH": None, "CUDA_VISIBLE_DEVICES": ""}),
        ([], {"GLASSDNN_NVRTC": "/no/such/nvrtc"}),
        ([], {"GLASSDNN_CACHE_DIR": ROOT / "LICENSE/cache"}),
        ([], {"GLASSDNN_TIER": "fast"}),
        ([], {"GLASSDNN_LIBRARY": LIBRARY}),
    ],
)
def test_a_first_run_that_cannot_or_should_not_warm_is_silent(installed, cache, options, settings):
    assert said(*GLASSDNN, "run", *options, "true", env=installed | settings) == ""
    assert not cache.exists()


@pytest.mark.parametrize(
    ("arguments", "settings", "status", "message"),
    [
        ([], {"CUDA_VISIBLE_DEVICES": ""}, 2, ": name a card with --card"),
        ([], {"GLASSDNN_DEVICE": "cpu"}, 2, "GLASSDNN_DEVICE is cpu"),
        (["--card", "Voodoo"], {}, 2, "'Voodoo' is none of these cards or architectures: GTX"),
        (["--card", "T4", "--kernels", "0"], {}, 2, "--kernels: "),
        (["--card", "T4", "layers.txt"], {}, 2, "no file (No such file"),
        (["--card", "T4", SOFTMAX], {"GLASSDNN_NVRTC": "/no/such"}, 2, "NVRTC was not found"),
        (["--card", "T4", SOFTMAX], {"GLASSDNN_CACHE_DIR": ROOT / "LICENSE"}, 2, "cannot write"),
        (["--card", "T4"], {"GLASSDNN_CACHE_LIMIT_MIB": 1}, 1, "raise GLASSDNN_CACHE_LIMIT_MIB"),
    ],
)
def test_a_failure_names_its_cause(env, arguments, settings, status, message):
    result = run(*WARM, *arguments, env=env | settings)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
