"""glassdnn-kernels, which needs NVRTC but no GPU."""

import re

import pytest
from harness import LIBRARY, check, run

TOOL = LIBRARY.parent.parent / "bin/glassdnn-kernels"
SOFTMAX = "softmax fwd x=fp32:16x10"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The report on one small kernel, and the folder that keeps it."""
    folder = tmp_path_factory.mktemp("kernels")
    result = run(TOOL, "compile", "--arch", 80, "--keep", folder, SOFTMAX)
    if "NVRTC was not found" in result.stderr:
        pytest.skip("needs NVRTC")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout, folder


def test_compile_reports_what_ptxas_says(compiled):
    report, folder = compiled
    log = next(folder.glob("*.log")).read_text()
    registers = re.findall(r"Used (\d+) registers", log)
    assert re.findall(r": (\d+) registers", report) == registers != []


def test_pack_holds_the_kernel_once(compiled, tmp_path):
    pack = tmp_path / "kernels.pack"
    other_size = "softmax fwd x=fp32:32x10"
    check(TOOL, "pack", "--any-nvrtc", "--arch", 80, "--output", pack, SOFTMAX, other_size)
    image = next(compiled[1].glob("*.cubin")).read_bytes()
    assert pack.read_bytes()[32:] == b"%016x" % len(image) + image


def test_hopper_engines_are_ranked_for_hopper_only():
    line = "conv fwd x=bf16:32x256x14x14:nhwc w=bf16:256x256x3x3:nhwc"
    assert "hopper" in check(TOOL, "compile", "--dry-run", "--arch", 90, line)
    assert "hopper" not in check(TOOL, "compile", "--dry-run", "--arch", 89, line)


@pytest.mark.parametrize(
    ("architecture", "engine"),
    [(80, "packed"), (86, "winograd"), (89, "winograd"), (90, "packed"), (120, "winograd")],
)
def test_winograd_comes_first_where_tf32_is_no_faster_than_fp32(architecture, engine):
    line = "conv fwd x=fp32:32x128x28x28 w=fp32:128x128x3x3 pad=1x1 tf32=1"
    ranking = check(TOOL, "compile", "--dry-run", "--arch", architecture, line)
    assert f" {engine}_convolution " in ranking.splitlines()[1]


def test_unknown_architecture_lists_the_known():
    result = run(TOOL, "check", "--arch", "80,91")
    assert result.returncode == 2
    assert "91 is not one of 61 75 80" in result.stderr


def test_full_pack_keeps_the_most_used_kernel(compiled, tmp_path):
    lines = ["softmax fwd x=fp16:16x10", SOFTMAX, "softmax fwd x=fp32:32x10"]
    options = ["--any-nvrtc", "--arch", 80, "--kernels", 1, "--output", tmp_path / "pack"]
    assert "1 of 2 kernels serve 2 of 3 problems" in check(TOOL, "pack", *options, *lines)
    assert (tmp_path / "pack").read_bytes().endswith(next(compiled[1].glob("*.cubin")).read_bytes())
