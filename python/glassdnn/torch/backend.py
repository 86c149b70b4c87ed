"""The torch.compile backend. It hands runs of layers to the library, and the rest to Inductor."""

import logging
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._inductor.cudagraph_trees import reset_cudagraph_trees
from torch.fx import GraphModule, Node

from glassdnn.torch.counters import merge_counting
from glassdnn.torch.library import RefusedError
from glassdnn.torch.network import network_of
from glassdnn.torch.operators import run_network
from glassdnn.torch.regions import Region, regions_of

log = logging.getLogger("glassdnn.torch")

# What watches or transforms a gradient needs autograd to see each layer.
_AUTOGRAD_WORDS = ("hook", "retain_grad", "functorch", "forward_ad", "torch.autograd.grad")


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[object],
    mode: str | None = None,
    options: Mapping[str, object] | None = None,
    **_unused: object,
) -> Callable[..., Any]:
    """Dynamo finds this by the package's entry point. `mode` and `options` are Inductor's."""
    if watcher := next(filter(_needs_autograd, _all_nodes(module)), None):
        log.debug("left the whole graph to Inductor, because of %s", watcher.name)
    elif not torch.backends.cudnn.enabled:
        log.debug("left the whole graph to Inductor, because cuDNN is switched off")
    else:
        merge_counting(module.graph)
        _replace_regions(module)
    inductor = torch._TorchCompileInductorWrapper(mode, options, dynamic=None)
    compiled: Callable[..., Any] = inductor(module, example_inputs)
    return compiled


# torch.compiler.reset() calls this, which forgets Inductor's CUDA graphs.
compile_graph.reset = reset_cudagraph_trees  # type: ignore[attr-defined]


def _all_nodes(module: GraphModule) -> list[Node]:
    graphs = [each.graph for each in module.modules() if isinstance(each, GraphModule)]
    return [node for graph in graphs for node in graph.nodes]


def _needs_autograd(node: Node) -> bool:
    if node.op not in ("call_function", "call_method"):
        return False
    target = node.target
    name = f"{getattr(target, '__module__', '')}.{getattr(target, '__name__', target)}"
    return any(word in name for word in _AUTOGRAD_WORDS)


def _replace_regions(module: GraphModule) -> None:
    for node in module.graph.find_nodes(
        op="call_function", target=torch.ops.higher_order.tag_activation_checkpoint
    ):
        _replace_regions(module.get_submodule(node.args[0].target))
    # A later region's inputs may be an earlier one's results, so the later ones go first.
    for region in reversed(regions_of(module.graph)):
        _replace(region, module)
    module.recompile()


def _replace(region: Region, module: GraphModule) -> None:
    graph, call = module.graph, region.call()
    try:
        network_of(call.description)
    except RefusedError as error:
        log.debug("left the layers from %s on to Inductor: %s", region.nodes[0].name, error)
        return
    log.debug("fused %d layers: %s", len(region.nodes), " ".join(n.name for n in region.nodes))
    with graph.inserting_before(region.nodes[-1]):
        arguments = call.description, call.formats, call.inputs, call.running, call.momenta
        results = graph.call_function(run_network, arguments)
        results.meta["example_value"] = tuple(node.meta["example_value"] for node in call.outputs)
        for index, node in enumerate(call.outputs):
            result = graph.call_function(operator.getitem, (results, index))
            node.replace_all_uses_with(result, propagate_meta=True)
    for node in reversed(region.nodes):
        graph.erase_node(node)
