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


def image_of(compiled):
    return next(compiled[1].glob("*.cubin")).read_bytes()


def test_compile_reports_what_ptxas_says(compiled):
    report, folder = compiled
    log = next(folder.glob("*.log")).read_text()
    registers = re.findall(r"Used (\d+) registers", log)
    assert re.findall(r": (\d+) registers", report) == registers != []


def test_pack_holds_the_kernel_once(compiled, tmp_path):
    pack = tmp_path / "kernels.pack"
    other_size = "softmax fwd x=fp32:32x10"
    check(TOOL, "pack", "--any-nvrtc", "--arch", 80, "--output", pack, SOFTMAX, other_size)
    entry = pack.read_bytes()
    assert int(entry[32:48], 16) == len(entry[48:]) < len(image_of(compiled)) / 2
    assert (tmp_path / "kernels.pack.keys").read_bytes() == entry[:32] + b"0" * 16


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
    report = check(TOOL, "pack", *options, *lines)
    # Each problem counts for a large and a small card.
    assert "1 of 2 kernels serve 4 of 6 problems" in report
    assert f"bytes from {len(image_of(compiled))}\n" in report


def test_census_counts_kernels_and_what_the_set_serves(tmp_path):
    essential = "conv fwd x=bf16:128x64x56x56:nhwc w=bf16:64x64x3x3:nhwc pad=1x1"
    rare = [f"softmax fwd x=fp64:{rows}x10" for rows in range(16, 115)]
    (tmp_path / "layers").write_text("\n".join([essential, *rare]))
    report = check(TOOL, "census", "layers", cwd=tmp_path)
    assert report.splitlines()[2].split() == ["100", "2", "1", "1.0%", "layers"]


def test_sampled_problems_have_plans_and_the_set_serves_most():
    report = check(TOOL, "census", "--card", "T4", "--draws", 3)
    assert float(re.search(r"([\d.]+)%  all\n", report)[1]) > 60
