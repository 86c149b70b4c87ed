"""Depthwise convolutions, and those with a bias, which PyTorch adds in a pass of its own.

The public functions take their ATen operator's arguments.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from glassdnn.torch.eager.call import (
    Call,
    empty,
    per_axis,
    require,
    require_alike,
    require_dense,
    settings,
    viewed,
)
from glassdnn.torch.library import DeclinedError, allows_tf32

# Names of PyTorch's backends. It has others only for what cuDNN cannot take.
_ON_CUDNN = ("Cudnn", "CudnnTranspose")
_NATIVE = ("CudaDepthwise2d", "CudaDepthwise3d")
# Older releases have no such setting.
_depthwise_choice = getattr(torch._C, "_get_cudnn_depthwise_kernel", lambda: None)


@dataclass
class _Layer:
    fields: str  # Of its problem lines.
    layout: torch.memory_format  # Of every result.
    y_shape: list[int]
    bias_shape: list[int]  # As it broadcasts to y.


def forward(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    is_depthwise = _is_depthwise(w, transposed, groups)
    require(bias is not None or is_depthwise, "it is not depthwise, and has no bias")
    layer = _layer_of(x, w, bias, stride, padding, dilation, transposed, output_padding, groups)
    y, bias = empty(x, layer.y_shape, layer.layout), viewed(bias, *layer.bias_shape)
    if transposed:
        call = Call(f"conv dgrad {layer.fields}", x=y, w=w, y=x, bias=bias)
    else:
        call = Call(f"conv fwd {layer.fields}", x=x, w=w, y=y, bias=bias)
    call.tuned().record(1, 0, 1)
    return y


def backward(
    dy: Tensor,
    x: Tensor,
    w: Tensor,
    _bias_sizes: Sequence[int] | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    require(_is_depthwise(w, transposed, groups), "it is not depthwise")
    layer = _layer_of(x, w, None, stride, padding, dilation, transposed, output_padding, groups)
    require_alike(x, dy)
    require(list(dy.shape) == layer.y_shape, "the gradient's extents are not the result's")
    dx = dw = dbias = None
    calls = []
    if wanted[0]:
        dx = empty(x, x.shape, layer.layout)
        calls.append(Call(f"conv dgrad {layer.fields}", x=dx, w=w, y=dy).tuned())
    if wanted[1]:
        dw = empty(w, w.shape, layer.layout)
        calls.append(Call(f"conv wgrad {layer.fields}", x=x, w=dw, y=dy).tuned())
    if wanted[2]:
        dbias = empty(w, w.shape[:1])
        calls.append(Call("bias_gradient", x=dy, y=dbias.view(layer.bias_shape)))
    for call in calls:
        call.record(1)
    return dx, dw, dbias


def pytorchs_settings() -> tuple[object, ...]:
    """Those that a layer's backend, and so its layout and rounding, may depend on."""
    return allows_tf32(), torch._C._get_cudnn_deterministic(), _depthwise_choice()


def _is_depthwise(w: Tensor, transposed: bool, groups: int) -> bool:
    return groups > 1 and not transposed and w.shape[1:2] == (1,)


def _layer_of(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> _Layer:
    require_alike(x, w, bias)
    try:
        backend = torch._C._select_conv_backend(
            x, w, bias, stride, padding, dilation, transposed, output_padding, groups, None
        )
    except RuntimeError as error:
        raise DeclinedError(str(error)) from None
    require(backend.name in _ON_CUDNN + _NATIVE, "PyTorch would not give it to cuDNN")
    axes = w.dim() - 2
    layout_of = torch._C._conv_determine_backend_memory_format
    if axes == 1:
        # PyTorch makes x contiguous and adds an axis, so odd strides may pass for channels-last.
        widened = (x if x.is_contiguous() else w).unsqueeze(2), w.unsqueeze(2)
        require(layout_of(*widened, backend) == torch.contiguous_format, "its 1-D layout is odd")

    stride, padding, dilation, output_padding = (
        per_axis(each, axes) for each in (stride, padding, dilation, output_padding)
    )
    channels = w.size(1) * groups if transposed else w.size(0)
    require_dense([channels], bias)
    y_shape = [x.size(0), channels]
    for extent, taps, step, pad, spacing, more in zip(
        x.shape[2:], w.shape[2:], stride, padding, dilation, output_padding, strict=True
    ):
        overhang = (taps - 1) * spacing + 1 - 2 * pad
        require(0 <= more < step, "its output padding is not below its stride")
        y_shape.append(
            (extent - 1) * step + overhang + more if transposed else (extent - overhang) // step + 1
        )
    require(min(*y_shape, *w.shape, *dilation) > 0, "an extent or a dilation is 0")

    tf32 = backend.name in _ON_CUDNN and x.dtype == torch.float32 and allows_tf32()
    return _Layer(
        f"{settings(stride=stride, pad=padding, dilation=dilation)} tf32={tf32:d}",
        layout_of(x, w, backend),
        y_shape,
        [1, channels] + [1] * axes,
    )
