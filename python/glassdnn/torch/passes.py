"""One pass of a network at given sizes: the tensors that PyTorch holds for it, and its launch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from glassdnn.torch.library import ALIGNMENT, extents_of
from glassdnn.torch.network import network_of

FORMATS = {1: torch.contiguous_format, 4: torch.channels_last, 5: torch.channels_last_3d}


class Layout:
    """What a pass's operator takes and gives. Extents may be symbols.

    The forward pass takes the inputs, and gives the results. The backward pass takes the saved
    tensors and then the outputs' gradients, and gives the inputs'.
    """

    def __init__(self, description: str, source_extents: Sequence[Any], is_backward: bool) -> None:
        self.network = network = network_of(description)
        self.shapes = network.shapes(source_extents)
        self.offsets, held_shapes = network.lay_out(self.shapes)
        ids = network.differentiable_inputs if is_backward else network.results
        self._results = [
            (held_shapes[id_], network.types[id_], FORMATS[len(held_shapes[id_])]) for id_ in ids
        ]

    def new_results(self, device: torch.device) -> list[Tensor]:
        return [
            torch.empty(shape, dtype=dtype, device=device, memory_format=order)
            for shape, dtype, order in self._results
        ]


class Pass(Layout):
    """It works out beforehand all that it can, since a step may wait for the host."""

    def __init__(self, description: str, source_extents: Sequence[int], is_backward: bool) -> None:
        super().__init__(description, source_extents, is_backward)
        network, count = self.network, len(self.shapes)
        self._is_backward, self._extents = is_backward, extents_of(self.shapes, network.rank)
        held = network.saved if is_backward else [*network.inputs, *network.results]
        gradients = [*network.differentiable_outputs, *network.differentiable_inputs]
        place = {holder: index for index, holder in enumerate(held)}
        # For each pointer that the library needs: its number, the tensor that has it, and where.
        self._pointers = [
            (id_, place[holder], self.offsets[id_] * network.types[id_].itemsize)
            for id_, holder in enumerate(network.holders)
            if holder in place
        ]
        if is_backward:
            self._pointers += [(count + id_, at, 0) for at, id_ in enumerate(gradients, len(held))]

    def plan(self, device: torch.device) -> None:
        self.network.handle.plan(self._extents, self._is_backward, device)

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        device = inputs[0].device
        usable, results = list(map(_usable, inputs)), self.new_results(device)
        starts = list(map(Tensor.data_ptr, usable + results))
        data = [0] * (2 * len(self.shapes))
        for number, holder, offset in self._pointers:
            data[number] = starts[holder] + offset
        self.network.handle.run(self._extents, self._is_backward, data, device)
        return results


pass_of = lru_cache(maxsize=4096)(Pass)
_planners = ThreadPoolExecutor(4, "glassdnn")


@lru_cache(maxsize=4096)
def plan_ahead(each: Pass, device: torch.device) -> None:
    """Our kernels then compile while Inductor's do. A failure shows when the pass runs."""
    with suppress(RuntimeError):  # The main thread has ended, and others go on.
        _planners.submit(each.plan, device)


def _usable(tensor: Tensor) -> Tensor:
    """Views, such as those of flattened parameters, may start anywhere."""
    order = FORMATS[tensor.ndim]
    if tensor.is_contiguous(memory_format=order) and tensor.data_ptr() % ALIGNMENT == 0:
        return tensor
    return tensor.clone(memory_format=order)
