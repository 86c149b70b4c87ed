"""Small ONNX models. Run as a script, it writes the one that tests/api/stored has as a sample."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """`graph.Add(x, array)` adds a node, and gives its output or `parts`. Arrays become weights."""

    def __init__(self, opset=17):
        self._opset, self._nodes, self._inputs, self._weights = opset, [], [], []

    def input(self, name, shape, dtype="float32"):
        type_ = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, type_, shape))
        return name

    def weight(self, *shape, dtype="float32"):
        """Irregular numbers from -1 to 1, which no release of NumPy changes."""
        counts = np.arange(np.prod(shape)) + 31 * len(self._weights)
        return self._name(
            ((counts * counts * 37 + counts) % 129 / 64 - 1).reshape(shape).astype(dtype)
        )

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        self._weights.append(numpy_helper.from_array(np.asarray(operand), f"w{len(self._weights)}"))
        return self._weights[-1].name

    def __getattr__(self, kind):
        def add(*inputs, parts=0, **attributes):
            name = f"t{len(self._nodes)}"
            names = [self._name(each) for each in inputs]
            outputs = [f"{name}.{part}" for part in range(parts)] or [name]
            self._nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
            return outputs if parts else name

        return add

    def model(self, *outputs, dtype="float32"):
        type_ = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ports = [helper.make_tensor_value_info(name, type_, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "test", self._inputs, ports, self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self._opset)])


def layer_norm(g, x, width, real):
    centred = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    variance = g.ReduceMean(g.Pow(centred, real(2)), axes=[-1])
    normal = g.Div(centred, g.Sqrt(g.Add(variance, real(1e-3))))
    return g.Add(g.Mul(normal, g.weight(width, dtype=real)), g.weight(width, dtype=real))


def sample(real=np.float32):
    """Tokens attend to the pixels of an image. Only the channels are fixed."""
    g = Graph()
    image = g.input("image", ["batch", 3, "height", "width"], real)
    tokens = g.input("tokens", ["batch", "length"], "int64")

    def weight(*shape):
        return g.weight(*shape, dtype=real)

    def heads(x, order):
        shape = g.Concat(g.Shape(x, end=2), [2, 8], axis=0)
        return g.Transpose(g.Reshape(x, shape), perm=order)

    x = g.Conv(image, weight(8, 3, 3, 3), weight(8), pads=[1, 1, 1, 1])
    x = g.BatchNormalization(x, weight(8), weight(8), weight(8), g.Exp(weight(8)))
    x = g.Relu(x)
    coarse = g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.Concat(x, g.Resize(coarse, "", np.float32([1, 1, 2, 2])), axis=1)
    x = g.Tanh(g.Conv(x, weight(16, 1, 3, 3), group=16, strides=[2, 2]))
    pixels = g.Transpose(g.Reshape(x, [0, 16, -1]), perm=[0, 2, 1])
    words = layer_norm(g, g.Gather(weight(10, 16), tokens), 16, real)
    scores = g.MatMul(heads(words, [0, 2, 1, 3]), heads(pixels, [0, 2, 3, 1]))
    bias = g.Unsqueeze(g.Slice(pixels, [0], [1], [2]), [1])
    scores = g.Add(g.Div(scores, real(4)), g.Transpose(bias, perm=[0, 1, 3, 2]))
    y = g.MatMul(g.Softmax(scores), heads(pixels, [0, 2, 1, 3]))
    y = g.ReduceMean(g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 16]), axes=[1], keepdims=0)
    return g.model(g.Gemm(y, weight(5, 16), weight(5), transB=1), dtype=real)


if __name__ == "__main__":
    onnx.save(sample(), sys.argv[1])
