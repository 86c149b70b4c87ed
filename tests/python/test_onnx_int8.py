"""Networks with quantize and dequantize nodes."""

import numpy as np
import pytest
from glassdnn import GlassdnnError
from onnx_harness import Network, assert_agrees, engines_on_an_h100, kinds_of, normal, steps_of
from onnx_models import Graph

pytestmark = pytest.mark.usefixtures("on_one_device")

# Powers of two, with which sums of reals are as exact as those of integers.
STEP = np.float32(1 / 16)
ZERO = np.int8(0)


def requantized(g, x, point=ZERO):
    return g.DequantizeLinear(g.QuantizeLinear(x, STEP, point), STEP, point)


def filters(g, shape, axis=0):
    scales = np.float32(2.0 ** (-9 - np.arange(shape[axis]) % 3))
    integers = (normal(*shape) * 40).clip(-128, 127).astype(np.int8)
    return g.DequantizeLinear(integers, scales, np.zeros(shape[axis], np.int8), axis=axis)


def residual_block(channels=32, point=ZERO, axis=0, group=1):
    g = Graph(opset=19)
    x = y = requantized(g, g.input("x", [2, channels, 6, 6]), point)
    bias = g.DequantizeLinear(np.arange(channels, dtype=np.int32) - 9, STEP)
    for is_last in (False, True):
        w = filters(g, (channels, channels // group, 3, 3), axis)
        y = g.Conv(y, w, bias, pads=[1, 1, 1, 1], group=group)
        y = requantized(g, g.Relu(g.Add(x, y) if is_last else y), point)
    return g.model(y)


@pytest.mark.parametrize(
    ("changes", "multiplies_integers"),
    [
        ({}, True),
        ({"group": 2}, True),
        ({"group": 32}, False),
        ({"channels": 3}, False),
        ({"axis": 1}, False),
        ({"point": np.int8(-3)}, False),
        ({"point": np.uint8(0)}, False),
    ],
)
def test_results_are_those_of_reals(save, changes, multiplies_integers):
    model = residual_block(**changes)
    assert_agrees(Network(save(model)), model, {"x": normal(2, changes.get("channels", 32), 6, 6)})
    products = [step for step in steps_of(save(model)) if step.startswith("conv")]
    assert ["w=int8" in step for step in products] == [multiplies_integers] * 2


def test_quantizing_is_fused_into_tensor_core_kernels(save):
    path = save(residual_block())
    steps = steps_of(path)
    assert kinds_of(steps) == ["pointwise", "conv", "conv"]
    assert "y=" not in steps[1]  # It has the type of x.
    assert engines_on_an_h100(path)[1:] == ["mma_convolution"] * 2


def test_a_norm_after_a_quantized_filter_leaves_it_in_int8(save):
    g = Graph(opset=19)
    w = g.DequantizeLinear(g.QuantizeLinear(g.weight(16, 16, 1), STEP, ZERO), STEP, ZERO)
    y = g.Conv(requantized(g, g.input("x", [1, 16, 5])), w)
    model = g.model(g.BatchNormalization(y, *(g.weight(16) for _ in "abc"), g.Exp(g.weight(16))))
    assert_agrees(Network(save(model)), model, {"x": normal(1, 16, 5)})
    assert "w=int8" in "".join(steps_of(save(model)))


def test_sums_beyond_int32_are_taken_in_reals(save):
    g, ones = Graph(opset=19), np.full((1, 1 << 17, 1), -128, np.int8)
    x = g.DequantizeLinear(g.input("x", ones.shape, "int8"), STEP)
    y = g.Conv(x, g.DequantizeLinear(ones, STEP))
    assert Network(save(g.model(y)))(ones)[y].item() == 2**23


def test_quantizing_rounds_ties_to_even_and_saturates(save):
    g = Graph(opset=19)
    y = g.QuantizeLinear(g.input("x", [7]), np.float32(2), np.int8(1))
    x = np.float32([1, 3, -1, 254, -300, 3e38, -np.inf])
    assert Network(save(g.model(y, dtype="int8")))(x)[y].tolist() == [1, 3, 1, 127, -128, 127, -128]


def test_scales_that_do_not_fit_their_axis_are_named(save):
    g = Graph(opset=19)
    y = g.DequantizeLinear(g.input("x", [2, 3], "int8"), np.float32([1, 2]))
    with pytest.raises(GlassdnnError, match=r"fp32\[2\] needs one value, or one for each"):
        Network(save(g.model(y)))(np.zeros((2, 3), np.int8))


def test_large_filters_are_dequantized_and_packed_once(save):
    g = Graph(opset=19)
    x = g.input("x", [1, 512, 3, 3])
    for _ in range(6):
        w = g.DequantizeLinear(np.ones((512, 512, 3, 3), np.int8), STEP, np.int8(3))
        x = g.Conv(x, w, pads=[1, 1, 1, 1])
    products = steps_of(save(g.model(x)))[1:]
    assert ["w=fp32:512x512x3x3:nhwc" in step for step in products] == [True] * 6
