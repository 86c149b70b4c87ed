"""Compares a training step through torch.compile's backend with float64 autograd."""

import copy
import os
import re
from contextlib import nullcontext
from importlib.metadata import EntryPoint

import pytest
import torch
from call_log import served
from harness import ROOT
from torch_reference import exact

DEVICE = os.environ["GLASSDNN_DEVICE"]
TARGET = re.search(
    r'torch_dynamo_backends\]\nglassdnn = "(.*)"', (ROOT / "pyproject.toml").read_text()
)[1]
BACKEND = EntryPoint("glassdnn", TARGET, "torch_dynamo_backends").load()
PASSES = ("conv fwd", "conv dgrad", "conv wgrad")
# The CPU device computes in fp32 where TF32 is allowed.
TOLERANCE = {"fp64": 1e-11, "fp32": 3e-5, "tf32": 3e-5 if DEVICE == "cpu" else 3e-2}
HALF = {"fp16": torch.float16, "bf16": torch.bfloat16}


def compiled(model, **options):
    return torch.compile(model, backend=BACKEND, **options)


def step(model, x, precision, run=None):
    """By name: outputs, gradients and buffers after a step of a copy of the model."""
    dtype = torch.float64 if precision == "fp64" else torch.float32
    # The truth is the CPU's. On a GPU, PyTorch's fp64 hard swish has an fp32 constant.
    device = "cpu" if precision == "fp64" and run is None else DEVICE
    model = copy.deepcopy(model).to(device, dtype)
    x = x.detach().to(device, dtype).requires_grad_(x.requires_grad)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.backends.cudnn, "allow_tf32", precision == "tf32")
        with torch.autocast(device, HALF[precision]) if precision in HALF else nullcontext():
            outputs = (run(model) if run else model)(x)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        dice = torch.Generator().manual_seed(1)
        terms = [y * torch.randn(y.shape, generator=dice).to(device) for y in outputs]
        if losses := [term.sum() for term in terms if term.requires_grad]:
            sum(losses).backward()
    results = {f"output {index}": y for index, y in enumerate(outputs)}
    results |= {name: each.grad for name, each in [("input", x), *model.named_parameters()]}
    return results | dict(model.named_buffers())


def errors(results, truth):
    """A gradient that cancels, as a bias's before a norm, is measured against the others."""
    assert {name for name in results if results[name] is None} == {
        name for name in truth if truth[name] is None
    }
    sizes = {name: float(exact(y)[0].norm()) for name, y in truth.items() if y is not None}
    least = max(sizes.values()) * 1e-2
    return {
        name: float(torch.sub(*exact(results[name], truth[name])).norm()) / max(size, least)
        for name, size in sizes.items()
    }


def beyond(tolerance, results, truth):
    return {name: error for name, error in errors(results, truth).items() if not error <= tolerance}


def assert_right(model, x, precision="tf32", run=compiled, problems=PASSES):
    with served(*problems):
        results = step(model, x, precision, run)
    truth, eager = step(model, x, "fp64"), step(model, x, precision, lambda same: same)
    for name in (name for name in results if name.startswith("output")):
        for aspect in (torch.Tensor.stride, lambda y: y.dtype, lambda y: y.requires_grad):
            assert aspect(results[name]) == aspect(eager[name]), name
    if precision in TOLERANCE:
        wrong = beyond(TOLERANCE[precision], results, truth)
        # TF32's rounding can carry a value across a kink, which moves gradients by percents.
        # A fault would show on other inputs as well.
        for _ in range(3 * (precision == "tf32" and DEVICE == "cuda")):
            if wrong:
                x = x.detach().roll(1).requires_grad_(x.requires_grad)
                pair = step(model, x, precision, run), step(model, x, "fp64")
                wrong = {
                    name: e for name, e in beyond(TOLERANCE["tf32"], *pair).items() if name in wrong
                }
        assert wrong == {}, wrong
        return
    # On one input, the ratio of two roundings' worst errors is anything from a half to two.
    ours = theirs = 0
    for each in (torch.randn_like(x).requires_grad_(x.requires_grad) for _ in range(6)):
        truth = step(model, each, "fp64")
        ours += torch.tensor([*errors(step(model, each, precision, run), truth).values()]).max()
        theirs += max(errors(step(model, each, precision), truth).values())
    assert ours <= 1.5 * theirs, (ours, theirs)
