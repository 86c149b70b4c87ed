"""Which calls in Dynamo's graph are layers that the library has, and their settings."""

import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_free_unbacked_symbols
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional

from glassdnn.torch.library import DeclinedError

# The backward pass finds each maximum again. For larger windows, PyTorch's indices cost less.
_LARGEST_WINDOW = 3


@dataclass
class Layer:
    """The keys are those of the library's description."""

    settings: dict[str, object]
    # What flows from layer to layer. Working in place overwrites the first.
    sources: dict[str, Node]
    parameters: dict[str, Node | None] = field(default_factory=dict)
    is_in_place: bool = False
    # By the key of a batch's statistic: the running one that moves toward it, and how far.
    updates: dict[str, tuple[Node, float]] = field(default_factory=dict)


def example_of(node: Node) -> Any:
    return node.meta.get("example_value")


def storage_of(node: Node) -> StorageWeakRef:
    return StorageWeakRef(example_of(node).untyped_storage())


def present_value(extent: Any) -> int:
    """Of a size that may change. It adds no guard."""
    return extent if isinstance(extent, int) else int(extent.node.hint)


def layer_of(node: Node) -> Layer | None:
    """None if the node is no kind of layer. Raises DeclinedError for a form that we lack."""
    reader = _READERS.get(node.target) if node.op in ("call_function", "call_method") else None
    if reader is None:
        return None
    try:
        inspect.signature(reader).bind(*node.args, **node.kwargs)
    except TypeError as error:
        raise DeclinedError(f"its arguments are unusual: {error}") from None
    return reader(*node.args, **node.kwargs)


def _number(value: Any) -> Any:
    """Dynamo may pass a setting as a symbol. Fixing that adds a guard."""
    number = example_of(value) if isinstance(value, Node) else value
    if isinstance(number, torch.SymInt | torch.SymFloat) and not has_free_unbacked_symbols(number):
        return guard_scalar(number)
    if not isinstance(number, int | float) or not abs(number) < float("inf"):
        raise DeclinedError(f"{value} is no finite number that is known while compiling")
    return number


def _per_axis(value: Any, axes: int) -> list[int]:
    values = [_number(each) for each in (value if isinstance(value, list | tuple) else [value])]
    return values * axes if len(values) == 1 else values


# Each of the following takes its PyTorch function's arguments.


def _convolution(
    input: Node,
    weight: Node,
    bias: Node | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Layer:
    extents = [_number(extent) for extent in example_of(weight).shape]
    axes = len(extents) - 2
    if example_of(input).dim() != len(extents):
        raise DeclinedError("its input has no batch axis")
    dilations = _per_axis(dilation, axes)
    if padding == "same":
        spans = [(taps - 1) * step for taps, step in zip(extents[2:], dilations, strict=True)]
        if any(span % 2 for span in spans):
            raise DeclinedError("it pads one side more than the other")
        padding = [span // 2 for span in spans]
    settings = {
        "kind": "convolution",
        "filter": extents,
        "stride": _per_axis(stride, axes),
        "pad": _per_axis(0 if padding == "valid" else padding, axes),
        "dilation": dilations,
        "groups": _number(groups),
    }
    return Layer(settings, {"x": input}, {"w": weight, "bias": bias})


def _batch_norm(
    input: Node,
    running_mean: Node | None,
    running_var: Node | None,
    weight: Node | None = None,
    bias: Node | None = None,
    training: Any = False,
    momentum: Any = 0.1,
    eps: Any = 1e-5,
) -> Layer:
    if weight is None or bias is None:
        raise DeclinedError("it lacks a scale or a bias")
    if (running_mean is None) != (running_var is None):
        raise DeclinedError("it has only one running statistic")
    is_training = bool(_number(training))
    settings = {"kind": "batch_norm", "is_training": is_training, "epsilon": float(_number(eps))}
    layer = Layer(settings, {"x": input}, {"scale": weight, "bias": bias})
    if not is_training:
        layer.parameters |= {"running_mean": running_mean, "running_variance": running_var}
    elif running_mean is not None and running_var is not None:
        share = float(_number(momentum))
        layer.updates = {
            "batch_mean": (running_mean, share),
            "batch_variance": (running_var, share),
        }
    return layer


def _activation(function: str, always_in_place: bool = False) -> Callable[..., Layer]:
    def read(input: Node, inplace: bool = False) -> Layer:
        settings: dict[str, object] = {"kind": "activation", "function": function}
        return Layer(settings, {"x": input}, is_in_place=inplace or always_in_place)

    return read


def _hardtanh(input: Node, min_val: Any = -1, max_val: Any = 1, inplace: bool = False) -> Layer:
    if (_number(min_val), _number(max_val)) != (0, 6):
        raise DeclinedError("its bounds are not ReLU6's")
    return _activation("relu6")(input, inplace)


def _leaky_relu(input: Node, negative_slope: Any = 0.01, inplace: bool = False) -> Layer:
    layer = _activation("leaky_relu")(input, inplace)
    layer.settings["slope"] = float(_number(negative_slope))
    return layer


def _gelu(input: Node, approximate: str = "none") -> Layer:
    return _activation("gelu_tanh" if approximate == "tanh" else "gelu")(input)


def _max_pooling(
    input: Node,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: Any = False,
    return_indices: Any = False,
) -> Layer:
    window = _per_axis(kernel_size, 2)
    if _number(ceil_mode) or _number(return_indices) or set(_per_axis(dilation, 2)) != {1}:
        raise DeclinedError("it is dilated, rounds up or gives indices")
    if max(window) > _LARGEST_WINDOW:
        raise DeclinedError("its window is large")
    settings = {"window": window, "stride": _per_axis(stride or window, 2)}
    return Layer({"kind": "max_pooling", **settings, "pad": _per_axis(padding, 2)}, {"x": input})


def _add(is_in_place: bool) -> Callable[..., Layer | None]:
    def read(input: object, other: object, alpha: Any = 1) -> Layer | None:
        for term in (input, other):
            if not isinstance(term, Node) or not isinstance(example_of(term), torch.Tensor):
                return None
        if _number(alpha) != 1:
            raise DeclinedError("it scales a term")
        return Layer({"kind": "add"}, {"a": input, "b": other}, is_in_place=is_in_place)

    return read


# Methods go by their names.
_READERS: dict[object, Callable[..., Layer | None]] = {
    **dict.fromkeys((torch.conv2d, torch.conv3d), _convolution),
    functional.batch_norm: _batch_norm,
    **dict.fromkeys((functional.relu, torch.relu, "relu"), _activation("relu")),
    **dict.fromkeys((torch.relu_, "relu_"), _activation("relu", always_in_place=True)),
    functional.max_pool2d: _max_pooling,
    functional.relu6: _activation("relu6"),
    functional.hardtanh: _hardtanh,
    functional.leaky_relu: _leaky_relu,
    functional.silu: _activation("silu"),
    functional.gelu: _gelu,
    functional.hardswish: _activation("hard_swish"),
    **dict.fromkeys((operator.add, torch.add, "add"), _add(is_in_place=False)),
    **dict.fromkeys((operator.iadd, "add_"), _add(is_in_place=True)),
}
