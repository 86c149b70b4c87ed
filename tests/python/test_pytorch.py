"""Unmodified PyTorch on a GPU. PyTorch stays out of this process, since it loads NVIDIA's cuDNN."""

import re
import sys
from importlib.util import find_spec

import pytest
from harness import ROOT, check, check_file_under_glassdnn, run, train_on_both

NO_GPU = 77
ACTIVATE_LATE = f"""
import sys, torch, glassdnn
if not torch.cuda.is_available():
    sys.exit({NO_GPU})
glassdnn.activate()
"""
ACTIVATE_EARLY = """
import glassdnn
glassdnn.activate()
import torch
x, w = torch.ones(1, 2, 3, 3), torch.ones(1, 2, 3, 3)
print(torch.conv2d(x.cuda(), w.cuda()).item())
"""


@pytest.fixture(scope="module", autouse=True)
def late_activation(library):
    """Starting PyTorch takes seconds, so this run also decides whether to skip the module."""
    if find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    result = run(sys.executable, "-c", ACTIVATE_LATE)
    if result.returncode == NO_GPU:
        pytest.skip("PyTorch finds no GPU")
    return result


def test_activation_after_importing_torch_is_too_late(late_activation):
    assert late_activation.returncode == 1
    assert "glassdnn.activate() came too late" in late_activation.stderr


def test_activation_before_importing_torch_serves_its_calls(logging_to_file):
    assert check(sys.executable, "-c", ACTIVATE_EARLY, env=logging_to_file) == "18.0\n"
    assert "| conv fwd " in logging_to_file["GLASSDNN_LOG_FILE"].read_text()


@pytest.mark.parametrize(
    "checks",
    [
        "pytorch_checks.py",
        "pytorch_attention_checks.py",
        "pytorch_onnx_checks.py",
        "pytorch_busy_checks.py",
        "pytorch_scale_checks.py",
    ],
)
def test_results_under_glassdnn_run(checks, logging_to_file):
    check_file_under_glassdnn(checks, logging_to_file)


@pytest.mark.parametrize("which", ["green", "not green"], ids=["green_contexts", "full_gpu"])
def test_shares_under_glassdnn_run(which, logging_to_file):
    check_file_under_glassdnn("pytorch_share_checks.py", logging_to_file, "-k", which)


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("checks", ["pytorch_compile_checks.py", "pytorch_eager_checks.py"])
def test_long_checks_under_glassdnn_run(checks, part, logging_to_file):
    check_file_under_glassdnn(checks, logging_to_file, f"--shard={part}/4")


def test_the_frontends_protocol_under_glassdnn_run(logging_to_file):
    if find_spec("cudnn") is None:
        pytest.skip("nvidia-cudnn-frontend is not installed")
    check_file_under_glassdnn("frontend_checks.py", logging_to_file)


def test_transformers_train_as_on_nvidias_library(logging_to_file):
    if find_spec("transformers") is None:
        pytest.skip("transformers is not installed")
    command = (
        sys.executable,
        ROOT / "examples/train_transformers.py",
        "gpt2",
        "vit",
        "--steps=200",
    )
    ours = train_on_both(command, logging_to_file)
    assert float(re.search(r"differ by: (\S+)", ours)[1]) < 2**-5
    assert float(re.search(r"accuracy: (\S+)", ours)[1]) > 0.9
    log = logging_to_file["GLASSDNN_LOG_FILE"].read_text()
    # GPT-2's steps, its generation with one query at a time, and the ViT's steps.
    for problem in ("bwd q=bf16:32x4x256x64", "fwd q=bf16:1x4x1x64", "bwd q=bf16:256x4x17x32"):
        assert f"| attention {problem}" in log
    assert "| conv wgrad " in log
