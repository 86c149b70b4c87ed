"""One problem on PyTorch's tensors."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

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
_recording: ContextVar[list["Call"]] = ContextVar("recording")


class Call:
    """It changes no tensor, so an operation can go back to PyTorch at any point."""

    def __init__(self, start: str, **operands: Tensor | Sequence[Tensor] | None) -> None:
        """`start` is the problem line without its tensors. Each of those must start where an
        argument or a new tensor does.
        """
        self.operands: dict[str, Tensor] = {}
        fields = [start]
        for name, given in operands.items():
            if isinstance(given, Tensor):
                self.operands[name] = given
                fields.append(f"{_KEYS.get(name, name)}={_text(given)}")
            elif given is not None:
                self.operands |= {f"{name}{index}": each for index, each in enumerate(given)}
                fields.append(f"{name}={';'.join(map(_text, given))}")
        self.problem = _problem_of(" ".join(fields))
        self.device = next(iter(self.operands.values())).device
        self.scalars: Sequence[float] = ()
        self._is_last_resort, self.workspace_bytes = self.problem.choice(self.device)

    def tuned(self) -> "Call":
        require(not self._is_last_resort, "only the general engine takes it")
        return self

    def record(self, *scalars: float, **unlisted: Tensor) -> None:
        """Makes it the operation's next step. `unlisted` has the operands that the line implies."""
        self.scalars = scalars
        self.operands |= unlisted
        _recording.get().append(self)


@contextmanager
def recorded() -> Iterator[list[Call]]:
    calls: list[Call] = []
    token = _recording.set(calls)
    try:
        yield calls
    finally:
        _recording.reset(token)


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
    Call("transform", x=tensor, y=result).record(1)
    return result


def pointwise(
    expression: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], *scalars: float
) -> None:
    """Its inputs and scalars get the type of the arithmetic on the first output."""
    typed = re.sub(r"\b[xs]\d+", rf"\g<0>:{TYPE_NAMES[wide_type_of(outputs[0])]}", expression)
    Call(f"pointwise f={typed}", x=inputs, y=outputs).record(*scalars)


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
    require(tensor.dtype in TYPE_NAMES, f"a tensor is of {tensor.dtype}")
    address = tensor.data_ptr() | ALIGNMENT
    layout = f"{_joined(tensor.shape)}:{_joined(tensor.stride())}@{address & -address}"
    return f"{TYPE_NAMES[tensor.dtype]}:{layout}"


def _problem_of(line: str) -> ProblemHandle:
    try:
        return ProblemHandle(line)
    except RefusedError as error:
        raise DeclinedError(str(error)) from None
