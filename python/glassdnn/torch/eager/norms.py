"""Layer, RMS and group norm. The public functions take their ATen operator's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor

from glassdnn.torch.eager.call import (
    Call,
    converted,
    empty,
    empty_wide,
    require,
    require_alike,
    require_dense,
    viewed,
    wide_type_of,
)

Results = tuple[Tensor | None, ...]


def layer_norm(
    x: Tensor, shape: Sequence[int], scale: Tensor | None, bias: Tensor | None, epsilon: float
) -> Results:
    return _rows(x, shape).forward(x, scale, bias, epsilon)


def layer_norm_backward(
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    inverse: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> Results:
    require(bias is not None or not wanted[2], "it has no bias")
    require_alike(x, bias)
    require_dense(shape, bias)
    return _rows(x, shape).backward(dy, x, mean, inverse, scale, wanted)


def rms_norm(
    x: Tensor, shape: Sequence[int], scale: Tensor | None, epsilon: float | None
) -> Results:
    epsilon = torch.finfo(wide_type_of(x)).eps if epsilon is None else epsilon
    y, _, inverse = _rows(x, shape, rms=True).forward(x, scale, None, epsilon)
    return y, inverse


def rms_norm_backward(
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    inverse: Tensor,
    scale: Tensor | None,
    wanted: Sequence[bool],
) -> Results:
    return _rows(x, shape, rms=True).backward(dy, x, None, inverse, scale, [*wanted, False])[:2]


def group_norm(
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    epsilon: float,
) -> Results:
    return _groups(x, batch, channels, pixels, groups).forward(x, scale, bias, epsilon)


def group_norm_backward(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    inverse: Tensor,
    scale: Tensor | None,
    batch: int,
    channels: int,
    pixels: int,
    groups: int,
    wanted: Sequence[bool],
) -> Results:
    require(scale is not None or not wanted[2], "it has no scale")
    return _groups(x, batch, channels, pixels, groups).backward(dy, x, mean, inverse, scale, wanted)


@dataclass
class _Norm:
    """To the library, x is batch x channels x pixels, and each image has groups of channels."""

    extents: tuple[int, int, int]
    groups: int
    # As PyTorch has them.
    parameter_shape: Sequence[int]
    statistic_shape: Sequence[int]
    statistic_type: torch.dtype
    rms: bool = False
    # Whether the general engine is worth taking.
    takes_any_engine: bool = False

    def forward(
        self, x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: float
    ) -> Results:
        require_alike(x, scale, bias)
        require_dense(self.parameter_shape, scale, bias)
        y, inverse = empty(x, x.shape), empty_wide(x, *self.statistic_shape)
        mean = None if self.rms else torch.empty_like(inverse)
        parameters = {"scale": scale, "bias": bias}
        self._call("fwd", {"x": x, "y": y}, parameters, mean, inverse).record(epsilon)
        return y, *(_as(each, self.statistic_type) for each in (mean, inverse))

    def backward(
        self,
        dy: Tensor,
        x: Tensor,
        mean: Tensor | None,
        inverse: Tensor,
        scale: Tensor | None,
        wanted: Sequence[bool],
    ) -> Results:
        require(wanted[0] and (scale is not None or not wanted[1]), "it wants other gradients")
        require_alike(x, dy, scale)
        require_alike(x, mean, inverse, dtype=self.statistic_type)
        require_dense(x.shape, dy)
        require_dense(self.parameter_shape, scale)
        require_dense(self.statistic_shape, mean, inverse)
        dx = empty(x, x.shape)
        dscale, dbias = (empty(x, self.parameter_shape) if each else None for each in wanted[1:])
        parameters = {"scale": scale, "dscale": dscale, "dbias": dbias}
        statistics = (_as(each, wide_type_of(x)) for each in (mean, inverse))
        self._call("bwd", {"x": x, "dy": dy, "dx": dx}, parameters, *statistics).record()
        return dx, dscale, dbias

    def _call(
        self,
        direction: str,
        images: dict[str, Tensor],
        parameters: dict[str, Tensor | None],
        mean: Tensor | None,
        inverse: Tensor | None,
    ) -> Call:
        batch, channels, _ = self.extents
        call = Call(
            f"norm {direction} rms={self.rms:d}",
            **{name: each.view(self.extents) for name, each in images.items()},
            **{name: viewed(each, 1, channels, 1) for name, each in parameters.items()},
            mean=viewed(mean, batch, self.groups, 1),
            inverse_deviation=viewed(inverse, batch, self.groups, 1),
        )
        return call if self.takes_any_engine else call.tuned()


def _rows(x: Tensor, shape: Sequence[int], rms: bool = False) -> _Norm:
    outer = x.shape[: -len(shape)]
    require(shape, "it normalizes no axis")
    require_dense([*outer, *shape], x)
    statistics = [*outer] + [1] * len(shape)
    return _Norm((prod(outer), prod(shape), 1), 1, shape, statistics, wide_type_of(x), rms)


def _groups(x: Tensor, batch: int, channels: int, pixels: int, groups: int) -> _Norm:
    extents = batch, channels, pixels
    fits = extents == (*x.shape[:2], prod(x.shape[2:])) and groups > 0
    require(fits, "its extents are invalid")
    require_dense(x.shape, x)
    # PyTorch sums each group in one block, and so leaves SMs idle where the groups are few.
    has_few = batch * groups < torch.cuda.get_device_properties(x.device).multi_processor_count
    return _Norm(extents, groups, [channels], [batch, groups], x.dtype, takes_any_engine=has_few)


def _as(statistic: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    return None if statistic is None else converted(statistic, dtype)
