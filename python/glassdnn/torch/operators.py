"""A network's two passes as PyTorch operators, which Inductor's code calls."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from glassdnn.torch.layers import present_value
from glassdnn.torch.network import Network, network_of
from glassdnn.torch.passes import FORMATS, Layout, pass_of, plan_ahead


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
        results = torch.ops.glassdnn.forward(
            network.description, context.extents, list(tensors.values())
        )
        tensors |= zip(network.results, results, strict=True)
        layout = Layout(network.description, context.extents, is_backward=False)
        statistics = [
            tensors[network.holders[id_]].narrow(0, layout.offsets[id_], *layout.shapes[id_])
            for id_ in network.batch_statistics
        ]
        context.save_for_backward(*(tensors[id_] for id_ in network.saved))
        context.mark_non_differentiable(
            *(tensors[id_] for id_ in network.outputs if id_ not in network.differentiable_outputs),
            *statistics,
        )
        context.set_materialize_grads(False)
        return (*(tensors[id_] for id_ in network.outputs), *statistics)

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


def _dense(tensor: Tensor) -> Tensor:
    return tensor.contiguous(memory_format=FORMATS[tensor.dim()])


def _define(name: str, is_backward: bool) -> None:
    """torch.library.custom_op would take the host as long again as all the rest of a call."""

    def run(description: str, extents: Sequence[int], inputs: Sequence[Tensor]) -> list[Tensor]:
        return pass_of(description, tuple(extents), is_backward).run(inputs)

    def trace(description: str, extents: Sequence[Any], inputs: Sequence[Tensor]) -> list[Tensor]:
        device = inputs[0].device
        plan_ahead(pass_of(description, tuple(map(present_value, extents)), is_backward), device)
        return Layout(description, extents, is_backward).new_results(device)

    _LIBRARY.define(f"{name}(str description, SymInt[] extents, Tensor[] inputs) -> Tensor[]")
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"glassdnn::{name}", trace, lib=_LIBRARY)


_LIBRARY = torch.library.Library("glassdnn", "FRAGMENT")
_define("forward", is_backward=False)
_define("backward", is_backward=True)
