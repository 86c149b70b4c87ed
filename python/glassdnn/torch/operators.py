"""A network's two passes as PyTorch operators, which Inductor's code calls."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from glassdnn.torch.library import ALIGNMENT, Extents, extents_of
from glassdnn.torch.network import Network, Shape, network_of

_FORMATS = {1: torch.contiguous_format, 4: torch.channels_last, 5: torch.channels_last_3d}


def run_network(
    description: str,
    formats: Sequence[torch.memory_format],
    inputs: Sequence[Tensor],
    running: Sequence[Tensor],
    momenta: Sequence[float],
) -> tuple[Tensor, ...]:
    """Stands for a region in Dynamo's graph. It runs only while AOTAutograd traces that.

    Inductor drops the copies here that change nothing, and merges the others into its kernels.
    """
    network = network_of(description)
    if torch.is_grad_enabled():
        pairs = zip(network.inputs, inputs, strict=True)
        wanted = [id_ for id_, tensor in pairs if tensor.requires_grad]
        network = network.with_gradients({*wanted, *network.outputs})
    results = _Differentiable.apply(network, *inputs)
    outputs, statistics = results[: len(formats)], results[len(formats) :]
    with torch.no_grad():
        for momentum in dict.fromkeys(momenta):
            chosen = [index for index, own in enumerate(momenta) if own == momentum]
            old, new = ([each[index] for index in chosen] for each in (running, statistics))
            torch._foreach_mul_(old, 1 - momentum)
            torch._foreach_add_(old, new, alpha=momentum)
    return tuple(y.clone(memory_format=own) for y, own in zip(outputs, formats, strict=True))


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    """Gives the outputs, and then the batch's statistics."""

    @staticmethod
    def forward(context: Any, network: Network, *inputs: Tensor) -> tuple[Tensor, ...]:
        tensors = {
            # The same norm may go on to train, which must not count as changing a saved tensor.
            id_: _dense(tensor.to(network.types[id_], copy=id_ in network.frozen_statistics))
            for id_, tensor in zip(network.inputs, inputs, strict=True)
        }
        context.formats = list(map(suggest_memory_format, inputs))
        context.network, context.extents = network, network.source_extents(tensors)
        results = torch.ops.glassdnn.forward(network.description, list(tensors.values()))
        tensors |= zip(network.results, results, strict=True)
        returned = [*network.outputs, *network.batch_statistics]
        context.save_for_backward(*(tensors[id_] for id_ in network.saved))
        context.mark_non_differentiable(
            *(tensors[id_] for id_ in returned if id_ not in network.differentiable_outputs)
        )
        context.set_materialize_grads(False)
        return tuple(tensors[id_] for id_ in returned)

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        whole: Network = context.network
        saved = dict(zip(whole.saved, context.saved_tensors, strict=True))
        pairs = zip(whole.outputs, gradients, strict=False)
        brought = {id_: gradient for id_, gradient in pairs if gradient is not None}
        # What only feeds outputs without a gradient gets none, which optimizers tell from zeros.
        network = whole.with_gradients({*whole.differentiable_inputs, *brought})
        inputs = [saved[id_] for id_ in network.saved]
        inputs += [_dense(brought[id_]) for id_ in network.differentiable_outputs]
        found: dict[int, Tensor] = {}
        if network.differentiable_inputs:
            results = torch.ops.glassdnn.backward(network.description, context.extents, inputs)
            formats = dict(zip(network.inputs, context.formats, strict=True))
            for id_, gradient in zip(network.differentiable_inputs, results, strict=True):
                found[id_] = gradient.contiguous(memory_format=formats[id_])
        return (None, *map(found.get, network.inputs))


def _forward(description: str, inputs: Sequence[Tensor]) -> list[Tensor]:
    network, device = network_of(description), inputs[0].device
    tensors = dict(zip(network.inputs, map(_usable, inputs), strict=True))
    shapes, extents = _geometry(network, tuple(network.source_extents(tensors)))
    results = _allocate(network, network.results, shapes, device)
    network.handle.run(extents, tensors | results, {}, device)
    return list(results.values())


def _traced_forward(description: str, inputs: Sequence[Tensor]) -> list[Tensor]:
    network = network_of(description)
    shapes = network.shapes(network.source_extents(dict(zip(network.inputs, inputs, strict=True))))
    return list(_allocate(network, network.results, shapes, inputs[0].device).values())


def _backward(
    description: str, source_extents: Sequence[int], inputs: Sequence[Tensor]
) -> list[Tensor]:
    """The inputs are the saved tensors, and then the outputs' gradients."""
    network, device = network_of(description), inputs[0].device
    usable, count = list(map(_usable, inputs)), len(network.saved)
    saved = dict(zip(network.saved, usable[:count], strict=True))
    brought = dict(zip(network.differentiable_outputs, usable[count:], strict=True))
    shapes, extents = _geometry(network, tuple(source_extents))
    results = _allocate(network, network.differentiable_inputs, shapes, device)
    network.handle.run(extents, saved, brought | results, device)
    return list(results.values())


def _traced_backward(
    description: str, source_extents: Sequence[int], inputs: Sequence[Tensor]
) -> list[Tensor]:
    network = network_of(description)
    ids, shapes = network.differentiable_inputs, network.shapes(source_extents)
    return list(_allocate(network, ids, shapes, inputs[0].device).values())


torch.library.custom_op("glassdnn::forward", _forward, mutates_args=()).register_fake(
    _traced_forward
)
torch.library.custom_op("glassdnn::backward", _backward, mutates_args=()).register_fake(
    _traced_backward
)


@lru_cache(maxsize=4096)
def _geometry(network: Network, source_extents: tuple[int, ...]) -> tuple[list[Shape], Extents]:
    shapes = network.shapes(source_extents)
    return shapes, extents_of(shapes, network.rank)


def _allocate(
    network: Network, ids: Iterable[int], shapes: Sequence[Shape], device: torch.device
) -> dict[int, Tensor]:
    return {
        id_: torch.empty(
            shapes[id_],
            dtype=network.types[id_],
            device=device,
            memory_format=_FORMATS[len(shapes[id_])],
        )
        for id_ in ids
    }


def _dense(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=_FORMATS[tensor.dim()])


def _usable(tensor: Tensor) -> Tensor:
    """Views, such as those of flattened parameters, may start anywhere."""
    dense = _dense(tensor)
    if dense.data_ptr() % ALIGNMENT == 0:
        return dense
    return dense.clone(memory_format=_FORMATS[tensor.dim()])
