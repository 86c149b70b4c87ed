"""Batch norm while training, which PyTorch's instance norm calls too.

The public functions take their ATen operator's arguments.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from glassdnn.torch.eager.call import (
    Call,
    converted,
    empty_wide,
    require,
    require_alike,
    require_dense,
    require_one_layout,
    wide_type_of,
)


def forward(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    _require_layer(x, training, scale, bias, running_mean, running_variance)
    require((running_mean is None) == (running_variance is None), "it has one running statistic")
    y = torch.empty_like(x)
    call = Call("batch_norm train", x=x, y=y).tuned()
    mean, inverse = empty_wide(x, x.size(1)), empty_wide(x, x.size(1))
    running = running_mean, running_variance
    wide = [_wide(x, each, 0) for each in running]
    call.run(
        *(1, 0, 0, 0, epsilon, momentum),
        scale=_wide(x, scale, 1),
        bias=_wide(x, bias, 0),
        running_mean=wide[0],
        running_variance=wide[1],
        saved_mean=mean,
        saved_inverse_deviation=inverse,
    )
    for own, moved in zip(running, wide, strict=True):
        if own is not None and own is not moved:
            Call("transform", x=moved, y=own).run(1)
    return y, mean, inverse


def backward(
    dy: Tensor,
    x: Tensor,
    scale: Tensor | None,
    _running_mean: Tensor | None,
    _running_variance: Tensor | None,
    mean: Tensor | None,
    inverse: Tensor | None,
    training: bool,
    epsilon: float,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    _require_layer(x, training, scale)
    require(mean is not None and inverse is not None, "its statistics were not saved")
    require(wanted[0] and (scale is not None or not any(wanted[1:])), "it wants other gradients")
    require_alike(x, dy)
    require_alike(x, mean, inverse, dtype=wide_type_of(x))
    require_dense(x.shape[1:2], mean, inverse)
    require((dy.shape, dy.stride()) == (x.shape, x.stride()), "its gradient has another layout")
    dx = torch.empty_like(x)
    call = Call("batch_norm bwd", x=x, dy=dy, dx=dx).tuned()
    sums = empty_wide(x, x.size(1)), empty_wide(x, x.size(1))
    call.run(
        *(1, 0, 1, 0, epsilon),
        scale=_wide(x, scale, 1),
        saved_mean=mean,
        saved_inverse_deviation=inverse,
        scale_gradient=sums[0],
        bias_gradient=sums[1],
    )
    dtype = x.dtype if scale is None else scale.dtype
    pairs = zip(sums, wanted[1:], strict=True)
    return dx, *(converted(each, dtype) if is_wanted else None for each, is_wanted in pairs)


def _require_layer(x: Tensor, training: bool, *parameters: Tensor | None) -> None:
    require(training, "it does not train")
    require(x.dim() > 1 and x.numel() > x.size(1), "a channel has no two values")
    require_one_layout(x)
    is_wide = any(each is not None and each.dtype != x.dtype for each in parameters)
    require_alike(x, *parameters, dtype=wide_type_of(x) if is_wide else x.dtype)
    require_dense(x.shape[1:2], *parameters)


def _wide(x: Tensor, values: Tensor | None, default: float) -> Tensor:
    """The kernels need every per-channel operand, in the type of their arithmetic."""
    if values is not None:
        return converted(values, wide_type_of(x))
    filled = empty_wide(x, x.size(1))
    Call("arithmetic fill", y=filled).run(default)
    return filled
