"""What an operation does with arguments of one signature, worked out once.

Checking the arguments and writing problem lines takes Python several times as long as the launches.
So an operation runs only to be recorded, and every call, the first too, follows that record.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from glassdnn.torch.eager.call import recorded
from glassdnn.torch.library import ALIGNMENT, ProblemHandle, entered, handle_of

_LINE_BYTES = 128


def signature_of(arguments: Sequence[Any]) -> tuple[tuple[Hashable, ...], list[int]]:
    """All that a recipe may know of the arguments, and the addresses of their tensors."""
    parts: list[Hashable] = []
    addresses: list[int] = []
    for each in arguments:
        if isinstance(each, Tensor):
            address = each.data_ptr()
            addresses.append(address)
            # A recipe tells tensors apart by address, so it must know which ones share theirs.
            place = addresses.index(address), address % ALIGNMENT, each.get_device()
            parts.append((each.dtype, each.shape, each.stride(), place))
        else:
            parts.append(tuple(each) if type(each) is list else each)
    return tuple(parts), addresses


class _Step(NamedTuple):
    problem: ProblemHandle
    # For each operand, one of the buffers and an offset in it.
    places: list[tuple[int, int]]
    scalars: Sequence[float]


class Recipe:
    """Its buffers are the arguments' tensors, then the results, then the scratch. That starts with
    the workspace, and holds what passes between steps.
    """

    def __init__(self, operation: Callable[..., Any], arguments: Sequence[Any]) -> None:
        with recorded() as calls:
            returned = operation(*arguments)
        self._is_tuple = isinstance(returned, tuple)
        results = returned if self._is_tuple else (returned,)
        self._results = [None if y is None else (y.shape, y.stride(), y.dtype) for y in results]
        self._device = calls[0].device

        tensors = [each for each in (*arguments, *results) if isinstance(each, Tensor)]
        places = {each.data_ptr(): (index, 0) for index, each in enumerate(tensors)}
        self._workspace_bytes = self._scratch_bytes = max(call.workspace_bytes for call in calls)
        self._steps = []
        for call in calls:
            operands = [call.operands[name] for name in call.problem.operand_names]
            for operand in operands:
                if operand.data_ptr() not in places:
                    offset = self._scratch_bytes + -self._scratch_bytes % _LINE_BYTES
                    places[operand.data_ptr()] = len(tensors), offset
                    self._scratch_bytes = offset + operand.untyped_storage().nbytes()
            own = [places[operand.data_ptr()] for operand in operands]
            self._steps.append(_Step(call.problem, own, call.scalars))

    def run(self, addresses: list[int]) -> Any:
        device = self._device
        with entered(device):
            results = [
                like and torch.empty_strided(like[0], like[1], dtype=like[2], device=device)
                for like in self._results
            ]
            buffers = addresses + [y.data_ptr() for y in results if y is not None]
            workspace = 0
            if self._scratch_bytes:
                scratch = torch.empty(self._scratch_bytes, dtype=torch.uint8, device=device)
                workspace = scratch.data_ptr()
            buffers.append(workspace)
            handle = handle_of(device)
            for problem, places, scalars in self._steps:
                operands = [buffers[index] + offset for index, offset in places]
                problem.run(handle, operands, scalars, workspace, self._workspace_bytes)
        return tuple(results) if self._is_tuple else results[0]
