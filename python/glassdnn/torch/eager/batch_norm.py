"""Batch norm, which PyTorch's instance norm calls too.

The public functions take their ATen operator's arguments.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from glassdnn.torch.eager.call import (
    Call,
    converted,
    empty_wide,
    pointwise,
    require,
    require_alike,
    require_dense,
    require_one_layout,
    wide_type_of,
)
from glassdnn.torch.library import DeclinedError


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
    _require_layer(x, scale, bias, running_mean, running_variance)
    require((running_mean is None) == (running_variance is None), "it has one running statistic")
    if not training:
        return _frozen_forward(x, scale, bias, running_mean, running_variance, epsilon)
    y = torch.empty_like(x)
    call = Call("batch_norm train", x=x, y=y).tuned()
    mean, inverse = empty_wide(x, x.size(1)), empty_wide(x, x.size(1))
    running = running_mean, running_variance
    wide = [_wide(x, each, 0) for each in running]
    call.record(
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
            Call("transform", x=moved, y=own).record(1)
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
    _require_layer(x, scale)
    if mean is None or inverse is None:
        raise DeclinedError("its statistics were not saved")
    require(wanted[0] and (scale is not None or not any(wanted[1:])), "it wants other gradients")
    require_alike(x, dy)
    require_alike(x, mean, inverse, dtype=wide_type_of(x))
    require_dense(x.shape[1:2], mean, inverse)
    require((dy.shape, dy.stride()) == (x.shape, x.stride()), "its gradient has another layout")
    dx = torch.empty_like(x)
    if not training:
        require(not any(wanted[1:]), "its statistics are frozen, but its parameters train")
        require(x.is_contiguous(), "PyTorch would transpose its gradient")
        factors = _by_channel(x, inverse, _given(x, scale, 1))
        pointwise("mul(x0,mul(x1,x2))", [dy, *factors], [dx])
        return dx, None, None
    call = Call("batch_norm bwd", x=x, dy=dy, dx=dx).tuned()
    sums = empty_wide(x, x.size(1)), empty_wide(x, x.size(1))
    call.record(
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


def _frozen_forward(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    epsilon: float,
) -> tuple[Tensor, ...]:
    if running_mean is None or running_variance is None:
        raise DeclinedError("it has no running statistics")
    y, mean, inverse = torch.empty_like(x), empty_wide(x, x.size(1)), empty_wide(x, x.size(1))
    pointwise("x0;rsqrt(add(x1,s0))", [running_mean, running_variance], [mean, inverse], epsilon)
    terms = _by_channel(x, mean, inverse, _given(x, scale, 1), _given(x, bias, 0))
    pointwise("add(mul(sub(x0,x1),mul(x2,x3)),x4)", [x, *terms], [y])
    return y, mean, inverse


def _by_channel(x: Tensor, *vectors: Tensor) -> list[Tensor]:
    return [each.view(1, -1, *[1] * (x.dim() - 2)) for each in vectors]


def _require_layer(x: Tensor, *parameters: Tensor | None) -> None:
    require(x.dim() > 1 and x.numel() > x.size(1), "a channel has no two values")
    require_one_layout(x)
    is_wide = any(each is not None and each.dtype != x.dtype for each in parameters)
    require_alike(x, *parameters, dtype=wide_type_of(x) if is_wide else x.dtype)
    require_dense(x.shape[1:2], *parameters)


def _wide(x: Tensor, values: Tensor | None, default: float) -> Tensor:
    """The kernels need every per-channel operand, in the type of their arithmetic."""
    return converted(_given(x, values, default), wide_type_of(x))


def _given(x: Tensor, values: Tensor | None, default: float) -> Tensor:
    if values is not None:
        return values
    filled = empty_wide(x, x.size(1))
    Call("arithmetic fill", y=filled).record(default)
    return filled
