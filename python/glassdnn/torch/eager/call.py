"""One problem on PyTorch's tensors."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from glassdnn.torch.library import (
    ALIGNMENT,
    TYPE_NAMES,
    DeclinedError,
    ProblemHandle,
    RefusedError,
)

# By operand, where a problem line has another word for it.
_KEYS = {"inverse_deviation": "inverse"}
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


class Call:
    """Making one changes no tensor, so that an operation can still go back to PyTorch."""

    def __init__(self, start: str, **operands: Tensor | None) -> None:
        """`start` is the problem line without its tensors."""
        self._operands = {name: each for name, each in operands.items() if each is not None}
        fields = (f"{_KEYS.get(name, name)}={_text(each)}" for name, each in self._operands.items())
        self._problem = _problem_of(" ".join((start, *fields)))
        self._device = next(iter(self._operands.values())).device
        self._is_last_resort, self._workspace_bytes = self._problem.choice(self._device)

    def tuned(self) -> "Call":
        require(not self._is_last_resort, "only the general engine takes it")
        return self

    def run(self, *scalars: float, **unlisted: Tensor) -> None:
        """`unlisted` has the operands that the line only implies."""
        operands = self._operands | unlisted
        self._problem.run(operands, scalars, self._workspace_bytes, self._device)


def require(condition: object, reason: str) -> None:
    if not condition:
        raise DeclinedError(reason)


def require_alike(model: Tensor, *others: Tensor | None, dtype: torch.dtype | None = None) -> None:
    """Those that are present have the model's device, and its type or the given one."""
    wanted = model.device, dtype or model.dtype
    is_met = all(each is None or (each.device, each.dtype) == wanted for each in others)
    require(is_met, "its tensors differ in type or device")


def require_dense(shape: Sequence[int], *tensors: Tensor | None) -> None:
    wanted = tuple(shape)
    is_met = all(
        each is None or (each.shape == wanted and each.is_contiguous()) for each in tensors
    )
    require(is_met, "a tensor has gaps, or other extents than it needs")


def require_one_layout(x: Tensor) -> None:
    last = _CHANNELS_LAST.get(x.dim(), torch.contiguous_format)
    is_met = x.is_contiguous() or x.is_contiguous(memory_format=last)
    require(is_met, "its input is neither channels-first nor channels-last")


def empty(
    model: Tensor, shape: Sequence[int], layout: torch.memory_format = torch.contiguous_format
) -> Tensor:
    return torch.empty(shape, dtype=model.dtype, device=model.device, memory_format=layout)


def wide_type_of(tensor: Tensor) -> torch.dtype:
    """That of the arithmetic on it."""
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def empty_wide(model: Tensor, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=wide_type_of(model), device=model.device)


def converted(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """By a kernel of ours, whose launch may overlap with its neighbours'."""
    if tensor.dtype == dtype:
        return tensor
    result = torch.empty_like(tensor, dtype=dtype)
    Call("transform", x=tensor, y=result).run(1)
    return result


def viewed(tensor: Tensor | None, *shape: int) -> Tensor | None:
    return None if tensor is None else tensor.view(shape)


def per_axis(values: Sequence[int], axes: int) -> list[int]:
    require(len(values) in (1, axes), "a setting has the wrong number of axes")
    return list(values) * (axes // len(values))


def settings(**lists: Sequence[int]) -> str:
    return " ".join(f"{key}={_joined(values)}" for key, values in lists.items())


def _joined(values: Sequence[int]) -> str:
    return "x".join(map(str, values))


def _text(tensor: Tensor) -> str:
    address = tensor.data_ptr() | ALIGNMENT
    return _layout_text(tensor.dtype, tensor.shape, tensor.stride(), address & -address)


@lru_cache(maxsize=4096)
def _layout_text(
    dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int], alignment: int
) -> str:
    require(dtype in TYPE_NAMES, f"a tensor is of {dtype}")
    return f"{TYPE_NAMES[dtype]}:{_joined(shape)}:{_joined(strides)}@{alignment}"


@lru_cache(maxsize=4096)
def _problem_of(line: str) -> ProblemHandle:
    try:
        return ProblemHandle(line)
    except RefusedError as error:
        raise DeclinedError(str(error)) from None
