"""ONNX Runtime's CUDA provider, one operator at a time, against its CPU provider."""

import numpy as np
import pytest
from call_log import served
from numpy_reference import assert_close, random
from onnx import helper, numpy_helper
from onnx_sessions import session_on


def model_of(operator, x, weights, outputs, attributes):
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    names = [f"w{index}" for index in range(len(weights))]
    results = [f"y{index}" for index in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], results, **attributes)],
        operator,
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info(name, element, None) for name in results],
        list(map(numpy_helper.from_array, weights, names)),
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString()


def check(problem, operator, *inputs, outputs=1, **attributes):
    def run(provider, x, *weights):
        session = session_on(provider, model_of(operator, x, weights, outputs, attributes))
        return session.run(None, {"x": x})

    with served(problem):
        actual = run("CUDA", *inputs)
    expected = run("CPU", *(each.astype(np.float32) for each in inputs))
    assert_close(actual, expected, inputs[0].dtype.type)


IMAGES = 2, 8, 12, 12


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("shapes", "attributes"),
    [
        ([IMAGES, (6, 8, 3, 3)], {}),
        ([IMAGES, (6, 8, 3, 3), (6,)], {"pads": [1, 1, 1, 1]}),
        ([IMAGES, (6, 8, 3, 2)], {"pads": [0, 1, 2, 0], "dilations": [2, 1]}),
        ([IMAGES, (8, 1, 3, 3), (8,)], {"group": 8, "strides": [2, 2]}),
        ([(2, 8, 20), (6, 8, 3), (6,)], {}),
        ([(2, 4, 5, 6, 7), (6, 4, 3, 3, 3)], {}),
    ],
)
def test_convolution(shapes, attributes, dtype):
    check("conv fwd", "Conv", *(random(*shape, dtype=dtype) for shape in shapes), **attributes)


def test_transposed_convolution():
    inputs = random(*IMAGES), random(8, 6, 3, 3), random(6)
    check("conv dgrad", "ConvTranspose", *inputs, strides=[2, 2])


def test_batch_norm():
    check("batch_norm infer", "BatchNormalization", random(*IMAGES), *np.exp(random(4, 8)))


def test_instance_norm():
    # With more images, a kernel of ONNX Runtime's applies the statistics.
    check("batch_norm train", "InstanceNormalization", random(1, 8, 12, 12), *random(2, 8))


@pytest.mark.parametrize(
    ("problem", "operator", "attributes"),
    [
        ("pooling fwd", "MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("pooling fwd", "AveragePool", {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
        ("pooling fwd", "GlobalAveragePool", {}),
        ("lrn fwd", "LRN", {"size": 3, "alpha": 0.5}),
        ("reduction max", "ReduceMax", {"axes": [1]}),
        ("reduction norm2", "ReduceL2", {"axes": [1, 3]}),
    ],
)
def test_operators_without_weights(problem, operator, attributes):
    check(problem, operator, random(*IMAGES), **attributes)


@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {"outputs": 2}),
        ("GRU", 3, {"outputs": 2, "linear_before_reset": 1}),
        ("LSTM", 4, {"outputs": 3}),
    ],
)
def test_recurrent_layers(operator, gates, attributes):
    weights = (random(1, *shape) / 4 for shape in [(gates * 8, 6), (gates * 8, 8), (gates * 16,)])
    check("rnn infer", operator, random(5, 2, 6), *weights, hidden_size=8, **attributes)
