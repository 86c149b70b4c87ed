"""cudnn-frontend's operations other than attention, against PyTorch's CPU results in float64."""

from functools import partial

import cudnn
import pytest
import torch
from frontend_graph import Graph
from pytorch_checks import TOLERANCE
from torch.nn import functional
from torch_reference import assert_close, exact, result_and_gradients

HALF, SINGLE = TOLERANCE[torch.float16], TOLERANCE[torch.float32]
TRAINING = cudnn.norm_forward_phase.TRAINING


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)


def check(build, reference, *tensors, problems=(), tolerance=SINGLE):
    """`build` takes the graph and its inputs, and gives one result."""
    expected = reference(*exact(*tensors))
    graph = Graph()
    like = torch.empty(expected.shape, dtype=tensors[0].dtype)
    graph.output(build(graph, *map(graph.input, tensors)), like)
    assert_close(graph.run(*problems), [expected], tolerance)


def channels_last(*shape):
    return torch.randn(shape).half().contiguous(memory_format=torch.channels_last)


def test_convolution_with_a_bias_and_relu():
    def build(graph, x, w, bias):
        return graph.relu(
            graph.bias(graph.conv_fprop(x, w, padding=[1, 1], stride=[2, 1], dilation=[1, 1]), bias)
        )

    def reference(x, w, bias):
        return (functional.conv2d(x, w, padding=1, stride=(2, 1)) + bias).relu()

    tensors = channels_last(2, 8, 9, 7), channels_last(16, 8, 3, 3), channels_last(1, 16, 1, 1)
    check(build, reference, *tensors, problems=["conv fwd"], tolerance=HALF)


def test_convolutions_gradients():
    x, w, dy = channels_last(2, 8, 9, 7), channels_last(16, 8, 3, 3), channels_last(2, 16, 9, 7)
    window = {"padding": [1, 1], "stride": [1, 1], "dilation": [1, 1]}
    data, weights = Graph(), Graph()
    data.output(data.conv_dgrad(data.input(dy), data.input(w), **window), x)
    weights.output(weights.conv_wgrad(weights.input(x), weights.input(dy), **window), w)
    expected = result_and_gradients(partial(functional.conv2d, padding=1), exact(x, w), dy)
    assert_close([*data.run("conv dgrad"), *weights.run("conv wgrad")], expected[1:], HALF)


@pytest.mark.parametrize("kind", ["layernorm", "rmsnorm"])
def test_norm(kind):
    (x, dy), (scale, bias) = torch.randn(2, 12, 96, 1, 1), torch.randn(2, 1, 96, 1, 1)

    def reference(x, scale, bias):
        centred = x - x.mean(1, keepdim=True) if kind == "layernorm" else x
        return centred * (centred.square().mean(1, keepdim=True) + 1e-3).rsqrt() * scale + bias

    graph = Graph()
    given = dict(zip(("input", "scale", "bias"), map(graph.input, (x, scale, bias)), strict=True))
    y, *rows = getattr(graph, kind)(
        norm_forward_phase=TRAINING, **given, epsilon=graph.by_value(1e-3)
    )
    graph.output(y, x)
    for row in rows:
        graph.output(row, torch.empty(12, 1, 1, 1))
    y, *rows = graph.run("norm fwd")

    graph = Graph()
    options = {"has_dbias": True} if kind == "rmsnorm" else {}
    gradients = getattr(graph, f"{kind}_backward")(
        *map(graph.input, (dy, x, scale, *rows)), **options
    )
    for gradient, like in zip(gradients, (x, scale, bias), strict=True):
        graph.output(gradient, like)
    expected = result_and_gradients(reference, exact(x, scale, bias), dy)
    assert_close([y, *graph.run("norm bwd")], expected, SINGLE)


SLICES = slice(1, 3), slice(2, 11, 3), slice(4, 20)


def test_a_slice_alone():
    check(lambda graph, x: graph.slice(x, SLICES), lambda x: x[SLICES], torch.randn(4, 12, 24))


def test_a_slice_and_a_transposition_that_feed_a_product():
    check(
        lambda graph, a, b: graph.matmul(graph.slice(a, SLICES), graph.transpose(b, [0, 2, 1])),
        lambda a, b: a[SLICES] @ b.mT,
        torch.randn(4, 12, 24).half(),
        torch.randn(2, 8, 16).half(),
        problems=["matmul"],
        tolerance=HALF,
    )


def test_a_transposition_alone():
    order = [2, 0, 3, 1]
    x = torch.randn(2, 3, 4, 5)
    check(lambda graph, x: graph.transpose(x, order), lambda x: x.permute(order), x)


@pytest.mark.parametrize("kind", ["COMPILE_TIME_CONST", "RUNTIME_PARAM"])
def test_a_constant(kind):
    def build(graph, x):
        return graph.mul(x, graph.tensor_scalar(2.5, getattr(cudnn.scalar_type, kind)))

    check(build, lambda x: x * 2.5, torch.randn(2, 3, 4, 5), problems=["pointwise"])


@pytest.mark.parametrize("mode", ["VIEW_ONLY", "LOGICAL"])
def test_reshape_modes(mode):
    """They differ on a transposed input: one follows its memory, and the other its indices."""

    def build(graph, x):
        reshaped = graph.reshape(x, reshape_mode=getattr(cudnn.reshape_mode, mode))
        return graph.neg(reshaped.set_dim([2, 3, 8]).set_stride([24, 8, 1]))

    def reference(x):
        return -(x if mode == "LOGICAL" else x.mT).reshape(2, 3, 8)

    check(build, reference, torch.randn(2, 4, 6).mT)


@pytest.mark.parametrize(
    "options", [{}, {"rope_dim": 16, "output_scale": 0.5}], ids=["whole", "part"]
)
def test_rope(options):
    x, dy = torch.randn(2, 2, 3, 10, 64).half()
    width = options.get("rope_dim", 64)
    angles = torch.randn(10, 1, 1, width)

    def reference(x):
        """Elements half the width apart form a complex number, which turns."""
        kept, real, imaginary = x.split([64 - width, width // 2, width // 2], 3)
        turned = (
            torch.complex(real, imaginary) * (1j * angles[:, 0, 0, : width // 2].double()).exp()
        )
        return torch.cat([kept, turned.real, turned.imag], 3) * options.get("output_scale", 1)

    actual = []
    for operation, given in ("rope", x), ("rope_backward", dy):
        graph = Graph()
        graph.output(
            getattr(graph, operation)(graph.input(given), graph.input(angles), **options), x
        )
        actual += graph.run()
    assert_close(actual, result_and_gradients(reference, exact(x), dy), HALF)


@pytest.mark.parametrize(
    ("mode", "reduce"),
    [("ADD", torch.sum), ("MAX", torch.amax), ("AMAX", lambda x, **axes: x.abs().amax(**axes))],
)
def test_a_reduction_of_each_group_of_rows(mode, reduce):
    def build(graph, x, starts):
        return graph.reduction(x, mode=getattr(cudnn.reduction_mode, mode), group_offset=starts)

    def reference(x, starts):
        groups = x.tensor_split(starts.flatten()[1:].long(), 1)
        return torch.cat([reduce(group, dim=1, keepdim=True) for group in groups])

    starts = torch.tensor([0, 7, 8, 25], dtype=torch.int32).view(-1, 1, 1)
    check(build, reference, torch.randn(1, 40, 24), starts, problems=["grouped_reduction"])
