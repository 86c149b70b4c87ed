"""2-D nearest and bilinear resizing. The public functions take their ATen operator's arguments."""

from collections.abc import Sequence

from torch import Tensor
from torch._prims_common import suggest_memory_format

from glassdnn.torch.eager.call import Call, empty, require, require_one_layout, settings

Scale = float | None


def nearest(x: Tensor, size: Sequence[int], *scales: Scale) -> Tensor:
    return _forward(x, size, _nearest_window(x.shape, size, scales))


def nearest_backward(
    dy: Tensor, size: Sequence[int], shape: Sequence[int], *scales: Scale
) -> Tensor:
    return _backward(dy, size, shape, _nearest_window(shape, size, scales))


def bilinear(x: Tensor, size: Sequence[int], aligns_corners: bool, *scales: Scale) -> Tensor:
    return _forward(x, size, _bilinear_window(x.shape, size, aligns_corners, scales))


def bilinear_backward(
    dy: Tensor, size: Sequence[int], shape: Sequence[int], aligns_corners: bool, *scales: Scale
) -> Tensor:
    return _backward(dy, size, shape, _bilinear_window(shape, size, aligns_corners, scales))


def result_bytes(x: Tensor, size: Sequence[int], *_rest: object) -> int:
    """Of a forward call, whose arguments may yet be invalid."""
    is_valid = x.dim() == 4 and len(size) == 2
    return int(x.size(0) * x.size(1) * size[0] * size[1] * x.itemsize) if is_valid else 0


def _forward(x: Tensor, size: Sequence[int], window: str) -> Tensor:
    require_one_layout(x)
    y = empty(x, [*x.shape[:2], *size], suggest_memory_format(x))
    Call(f"resample fwd {window}", x=x, y=y).tuned().record()
    return y


def _backward(dy: Tensor, size: Sequence[int], shape: Sequence[int], window: str) -> Tensor:
    require(dy.shape == (*shape[:2], *size), "the gradient's extents are not the result's")
    require_one_layout(dy)
    dx = empty(dy, shape, suggest_memory_format(dy))
    if tuple(shape[2:]) == (1, 1):
        Call("reduction add nan=1", x=dy, y=dx).record(1)
    else:
        Call(f"resample bwd {window}", dy=dy, dx=dx).tuned().record()
    return dx


def _nearest_window(shape: Sequence[int], size: Sequence[int], scales: Sequence[Scale]) -> str:
    """PyTorch finds a pixel's source in fp32, which is exact for powers of two."""
    _require_sizes(shape, size, scales)
    ratios = [new // old for old, new in zip(shape[2:], size, strict=True)]
    pairs = zip(shape[2:], size, ratios, strict=True)
    is_exact = all(old * ratio == new and ratio.bit_count() == 1 for old, new, ratio in pairs)
    require(is_exact, "it does not enlarge by a power of two")
    return _window("nearest", [1, 1], [1, 1], ratios)


def _bilinear_window(
    shape: Sequence[int], size: Sequence[int], aligns_corners: bool, scales: Sequence[Scale]
) -> str:
    _require_sizes(shape, size, scales)
    if not aligns_corners:
        return _window("bilinear", shape[2:], shape[2:], size)
    require(min(size) > 1, "it aligns the corners of a single pixel")
    gaps = [extent - 1 for extent in size]
    return _window("bilinear", gaps, [max(extent - 1, 1) for extent in shape[2:]], gaps)


def _require_sizes(shape: Sequence[int], size: Sequence[int], scales: Sequence[Scale]) -> None:
    require((len(shape), len(size)) == (4, 2) and min(*shape, *size) > 0, "an extent is invalid")
    for old, new, scale in zip(shape[2:], size, scales, strict=False):
        require(scale is None or old * scale == new, "its scale is not the ratio of its sizes")


def _window(
    mode: str, extent: Sequence[int], stride: Sequence[int], denominator: Sequence[int]
) -> str:
    fields = settings(extent=extent, stride=stride, denominator=denominator)
    return f"window={mode},padding=edge,{fields.replace(' ', ',')}"
