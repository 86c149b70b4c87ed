"""Average pooling. The public functions take their ATen operator's arguments."""

from collections.abc import Sequence

import torch
from torch import Tensor

from glassdnn.torch.eager.call import (
    Call,
    empty,
    per_axis,
    require,
    require_alike,
    require_one_layout,
    settings,
)


def forward(
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    fields, shape = _layer_of(x, window, stride, padding, ceil_mode, counts_padding, divisor)
    y = empty(x, shape, torch.contiguous_format if x.is_contiguous() else torch.channels_last)
    Call(f"pooling fwd {fields}", x=x, y=y).tuned().record(1)
    return y


def backward(
    dy: Tensor,
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    fields, shape = _layer_of(x, window, stride, padding, ceil_mode, counts_padding, divisor)
    require_alike(x, dy)
    require(dy.shape == shape, "the gradient's extents are not the result's")
    dx = torch.empty_like(x)
    # It never reads y.
    Call(f"pooling bwd {fields}", x=x, y=dy, dy=dy, dx=dx).tuned().record(1)
    return dx


def _layer_of(
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> tuple[str, torch.Size]:
    """The fields of its problem lines, and the result's shape."""
    require(x.dim() == 4, "its input has no batch axis")
    require_one_layout(x)
    require(not ceil_mode and divisor is None, "it rounds its extents up, or has a divisor")
    window, stride, padding = (per_axis(each, 2) for each in (window, stride or window, padding))
    shape = list(x.shape[:2])
    for extent, taps, step, pad in zip(x.shape[2:], window, stride, padding, strict=True):
        fits = min(step, taps) > 0 and 0 <= 2 * pad <= taps <= extent + 2 * pad
        require(fits, "its window is invalid")
        shape.append((extent + 2 * pad - taps) // step + 1)
    mode = "average_padded" if counts_padding else "average"
    return f"mode={mode} {settings(window=window, stride=stride, pad=padding)}", torch.Size(shape)
