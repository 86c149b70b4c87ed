"""cudnn-frontend's causal 1-D convolutions, which are direct calls, against float64."""

from functools import partial

import pytest
import torch
from call_log import served
from cudnn import ops
from pytorch_checks import TOLERANCE, random
from torch.nn import functional
from torch_reference import assert_close, exact, result_and_gradients

BATCH, CHANNELS, LENGTH = 2, 24, 70


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)


def convolve(x, w, bias=None, activation="identity"):
    padded = functional.pad(x, (w.size(1) - 1, 0))
    y = functional.conv1d(padded, w[:, None], bias, groups=len(w))
    return functional.silu(y) if activation == "silu" else y


def check(function, reference, shapes, y_shape, dtype):
    inputs, dy = [random(shape, dtype) for shape in shapes], random(y_shape, dtype)
    with served("causal_conv fwd", "causal_conv bwd"):
        actual = result_and_gradients(function, inputs, dy)
    expected = result_and_gradients(reference, exact(*inputs), *exact(dy))
    # In 16-bit types, a kernel of PyTorch's converts the gradients of the weights.
    count = len(actual) if dtype.itemsize > 2 else 2
    assert_close(actual[:count], expected[:count], TOLERANCE[dtype])


OPTIONS = pytest.mark.parametrize(
    ("taps", "activation", "dtype"),
    [(4, "silu", torch.float32), (2, "identity", torch.float64), (33, "silu", torch.bfloat16)],
)


@OPTIONS
def test_channels_first(taps, activation, dtype):
    x = BATCH, CHANNELS, LENGTH
    functions = (partial(each, activation=activation) for each in (ops.causal_conv1d, convolve))
    check(*functions, [x, (CHANNELS, taps), (CHANNELS,)], x, dtype)


@OPTIONS
def test_channels_last(taps, activation, dtype):
    def reference(x, w, bias):
        return convolve(x.mT, w.T, bias, activation).mT

    x, ours = (BATCH, LENGTH, CHANNELS), partial(ops.causal_conv1d_nwh, activation=activation)
    check(ours, reference, [x, (taps, CHANNELS), (CHANNELS,)], x, dtype)


def test_back_to_back():
    def reference(x, projection, mixer, skip):
        value, query, key = convolve(x, projection).unflatten(1, (-1, 3)).unbind(2)
        return (convolve(query * key, mixer) + skip[:, None] * query * key) * value

    shapes = (BATCH, 3 * CHANNELS, LENGTH), (3 * CHANNELS, 3), (CHANNELS, 7), (CHANNELS,)
    check(ops.b2b_causal_conv1d, reference, shapes, (BATCH, CHANNELS, LENGTH), torch.float32)
