"""Finds the runs of layers in Dynamo's graph that one call of the library can stand for.

That graph still works in place, and switches autocast and gradients as it goes. So a region takes
consecutive nodes only, and nothing changes places with a node that could tell.
"""

import json
import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch._subclasses import FakeTensor
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols, statically_known_true
from torch.multiprocessing.reductions import StorageWeakRef

from glassdnn.torch.layers import Layer, example_of, layer_of, present_value, storage_of
from glassdnn.torch.library import TYPE_NAMES, DeclinedError, allows_tf32, served_device_type
from glassdnn.torch.network import MAX_LAYERS
from glassdnn.torch.passes import FORMATS

log = logging.getLogger("glassdnn.torch")


@dataclass
class Call:
    """The arguments of run_network(), and the nodes whose values it gives."""

    description: str
    formats: tuple[torch.memory_format, ...]
    inputs: list[Node]
    running: list[Node]
    momenta: list[float]
    outputs: list[Node]


class Region:
    """It starts with a convolution."""

    def __init__(self) -> None:
        self._layers: dict[Node, Layer] = {}
        self._updated: set[StorageWeakRef] = set()

    @property
    def nodes(self) -> list[Node]:
        return list(self._layers)

    def outputs(self) -> list[Node]:
        return [node for node in self._layers if not node.users.keys() <= self._layers.keys()]

    def add(self, node: Node, layer: Layer) -> None:
        """Raises DeclinedError unless the layer can join."""
        result, sources = example_of(node), list(layer.sources.values())
        running = [buffer for buffer, _ in layer.updates.values()]
        parameters = [*filter(None, layer.parameters.values()), *running]
        is_convolution = layer.settings["kind"] == "convolution"
        if not is_convolution and not self._layers.keys() & set(sources):
            raise DeclinedError("it continues no run of layers")
        for operand in (*sources, *parameters, node):
            _require_plain(operand, result.device)
        _format_of(node)
        for source in sources:
            # Autocast converts a convolution's input, which we can do at the region's start.
            converts = is_convolution and source not in self._layers
            if example_of(source).dtype != result.dtype and not converts:
                raise DeclinedError("it mixes types")
            if len(sources) > 1 and not _have_same_extents(example_of(source), result):
                raise DeclinedError("it broadcasts")
        if layer.is_in_place and (sources[0] not in self._layers or len(sources[0].users) > 1):
            raise DeclinedError(f"it overwrites {sources[0]}, which others may read")
        if self._layers:
            self._require_room(result, sources, parameters)
        self._layers[node] = layer
        self._updated |= set(map(storage_of, running))

    def _require_room(self, result: Any, sources: list[Node], parameters: list[Node]) -> None:
        first = example_of(next(iter(self._layers)))
        if (result.device, result.dim()) != (first.device, first.dim()):
            raise DeclinedError("its device or rank differs from that of the layers before it")
        if len(self._layers) == MAX_LAYERS:
            raise DeclinedError(f"{MAX_LAYERS} layers come before it")
        if self._layers.keys() & set(parameters):
            raise DeclinedError("the layers before it compute its parameters")
        if self._updated & set(map(storage_of, (*sources, *parameters))):
            raise DeclinedError("it reads running statistics that the layers before it update")

    def call(self) -> Call:
        tensors: list[dict[str, object]] = []
        inputs: list[Node] = []
        ids: dict[tuple[Node, torch.dtype], int] = {}
        outputs = self.outputs()

        def declare(dtype: torch.dtype, is_output: bool = False) -> int:
            tensors.append({"type": TYPE_NAMES[dtype], "is_output": is_output})
            return len(tensors) - 1

        def declare_input(node: Node, dtype: torch.dtype) -> int:
            inputs.append(node)
            return declare(dtype)

        layers, running, momenta = [], [], []
        for node, layer in self._layers.items():
            dtype, entry = example_of(node).dtype, dict(layer.settings)
            for key, source in layer.sources.items():
                if (source, dtype) not in ids:
                    ids[source, dtype] = declare_input(source, dtype)
                entry[key] = ids[source, dtype]
            for key, parameter in layer.parameters.items():
                if parameter is not None:
                    keeps_type = entry["kind"] != "convolution" or _library_rounds(parameter, node)
                    own_type = example_of(parameter).dtype if keeps_type else dtype
                    entry[key] = declare_input(parameter, own_type)
            entry["y"] = ids[node, dtype] = declare(dtype, node in outputs)
            if entry["kind"] == "convolution":
                entry["expected_pixels"] = expected_pixels(example_of(node))
                entry["expects_tf32"] = allows_tf32()
            wide = torch.promote_types(dtype, torch.float32)
            if entry.get("is_training"):
                entry |= {"mean": declare(wide), "inverse_deviation": declare(wide)}
            for key, (buffer, momentum) in layer.updates.items():
                entry[key] = declare(wide, is_output=True)
                running.append(buffer)
                momenta.append(momentum)
            layers.append(entry)
        description = json.dumps({"tensors": tensors, "layers": layers})
        formats = tuple(map(_format_of, outputs))
        return Call(description, formats, inputs, running, momenta, outputs)


def regions_of(graph: Graph) -> list[Region]:
    regions = [Region()]
    for node in graph.nodes:
        if _is_unrelated(node):
            continue
        reason = _try_to_add(regions[-1], node)
        if reason and regions[-1].nodes:
            log.debug("a run of layers ends at %s: %s", node.name, reason)
            regions.append(Region())
            reason = _try_to_add(regions[-1], node)
        if reason and reason != _NO_LAYER:
            log.debug("left %s to Inductor: %s", node.name, reason)
    return [region for region in regions if region.outputs()]


_NO_LAYER = "it is no layer of ours"


def _try_to_add(region: Region, node: Node) -> str | None:
    """Why the node cannot join, if so."""
    try:
        layer = layer_of(node)
        if layer is None:
            return _NO_LAYER
        region.add(node, layer)
    except DeclinedError as error:
        return str(error)
    return None


def _is_unrelated(node: Node) -> bool:
    """Whether it only names an input, or makes a count or a setting from single numbers."""

    def is_number(each: Node, may_be_real: bool) -> bool:
        value = example_of(each)
        if isinstance(value, torch.Tensor):
            return bool(value.dim() == 0 and (may_be_real or not value.is_floating_point()))
        return isinstance(value, torch.SymInt | torch.SymFloat)

    if node.op in ("placeholder", "get_attr"):
        return True
    operands = node.all_input_nodes
    return is_number(node, False) and all(is_number(each, True) for each in operands)


def _library_rounds(parameter: Node, layer: Node) -> bool:
    """Whether autocast's cast is left to the library, whose launches cost the host less.

    Inductor keeps those that can join one of its kernels, and those that freezing does only once.
    """
    value = example_of(parameter)
    return bool(
        parameter.op == "placeholder"
        and value.dtype == torch.float32
        and example_of(layer).requires_grad
        and value.is_contiguous(memory_format=FORMATS[value.dim()])
    )


def _require_plain(node: Node, device: torch.device) -> None:
    value = example_of(node)
    if type(value) is not FakeTensor or value.layout != torch.strided or value.is_nested:
        raise DeclinedError(f"{node} is no plain tensor")
    if value.dtype not in TYPE_NAMES:
        raise DeclinedError(f"{node} is of {value.dtype}")
    if has_free_unbacked_symbols(value) or value.numel() == 0:
        raise DeclinedError(f"{node} may be empty")
    if value.device != device or device.type != served_device_type():
        raise DeclinedError(f"{node} is on the {value.device} device")


def _format_of(node: Node) -> torch.memory_format:
    """The layout that later nodes expect, which a view may depend on."""
    value = example_of(node)
    memory_format = suggest_memory_format(value)
    if not value.is_contiguous(memory_format=memory_format):
        raise DeclinedError("its result is neither channels-first nor channels-last")
    return memory_format


def expected_pixels(images: Any) -> int:
    return present_value(images.numel() // images.size(1))


def _have_same_extents(first: Any, second: Any) -> bool:
    pairs = zip(first.shape, second.shape, strict=False)
    return first.dim() == second.dim() and all(statically_known_true(a == b) for a, b in pairs)
