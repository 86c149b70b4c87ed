"""A network's description, with what the library says about it. Tensors go by their IDs."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

from glassdnn.torch import library

MAX_LAYERS = 512  # The library's limit.
_TYPES = {name: dtype for dtype, name in library.TYPE_NAMES.items()} | {"bool": torch.uint8}
_SOURCES = ("x", "a", "b")
_RUNNING = ("running_mean", "running_variance")
_SIDE_RESULTS = ("mean", "inverse_deviation", "batch_mean", "batch_variance")
_PER_CHANNEL = ("scale", "bias", *_RUNNING, *_SIDE_RESULTS)

# Extents are symbols while PyTorch traces with changing sizes.
Shape = tuple[Any, ...]


class Network:
    """Every list of IDs is in ascending order.

    Each tensor costs PyTorch's host microseconds. So small results of one type share a flat tensor,
    their holder, which has the ID of the first of them. Any other tensor is its own holder.
    """

    def __init__(self, description: str) -> None:
        self.description = description
        document = json.loads(description)
        self._tensors, self._layers = document["tensors"], document["layers"]
        self.handle = library.NetworkHandle(description)
        roles = self.handle.roles()
        self._added, differentiable = roles["added"], set(roles["differentiable"])
        self.types = [_TYPES[tensor["type"]] for tensor in (*self._tensors, *self._added)]
        self.rank = len(self._layers[0]["filter"])

        written = self._ids("y", *_SIDE_RESULTS)
        given = {id_ for id_ in written if self._tensors[id_]["is_output"]}
        brought = {id_ for id_ in given if self._tensors[id_].get("has_gradient")}
        self.inputs = sorted(set(range(len(self._tensors))) - written)
        self.sources = sorted(self._ids(*_SOURCES) - written)
        self.outputs = sorted(given & self._ids("y"))
        self.batch_statistics = sorted(given - self._ids("y"))
        self.frozen_statistics = self._ids(*_RUNNING)
        self.holders = self._choose_holders(given)
        self.saved = sorted({self.holders[id_] for id_ in roles["saved"]})
        # All that the forward pass writes.
        self.results = sorted(
            {self.holders[id_] for id_ in given}.union(self.saved) - {*self.inputs}
        )
        self.differentiable_inputs = sorted(differentiable - written)
        self.differentiable_outputs = sorted(differentiable & brought)

    def _ids(self, *keys: str) -> set[int]:
        return {layer[key] for layer in self._layers for key in keys if key in layer}

    def _choose_holders(self, outputs: set[int]) -> list[int]:
        """They do not depend on which gradients are wanted, as the backward pass may want fewer."""
        small, filters = self._ids(*_SIDE_RESULTS), self._ids("w")
        for id_, tensor in enumerate(self._added, len(self._tensors)):
            if tensor["form"] == "per_channel" or tensor["model"] in filters:
                small.add(id_)
        firsts: dict[object, int] = {}
        return [
            firsts.setdefault((dtype, id_ in outputs), id_) if id_ in small else id_
            for id_, dtype in enumerate(self.types)
        ]

    def with_gradients(self, ids: Collection[int]) -> "Network":
        """The same layers, where just these inputs want a gradient, and these outputs bring one."""
        tensors = [{**old, "has_gradient": id_ in ids} for id_, old in enumerate(self._tensors)]
        return network_of(json.dumps({"tensors": tensors, "layers": self._layers}))

    def shapes(self, source_extents: Sequence[Any]) -> list[Shape]:
        """Each tensor's, from the extents of all sources in a row."""
        shapes = {
            id_: tuple(source_extents[index * self.rank : (index + 1) * self.rank])
            for index, id_ in enumerate(self.sources)
        }
        for layer in self._layers:
            shape = shapes[layer["x"] if "x" in layer else layer["a"]]
            if layer["kind"] == "convolution":
                shapes[layer["w"]] = tuple(layer["filter"])
                filters, _, *taps = layer["filter"]
                shape = (shape[0], filters, *_positions(shape, taps, layer))
            elif layer["kind"] == "max_pooling":
                shape = (*shape[:2], *_positions(shape, layer["window"], layer))
            shapes[layer["y"]] = shape
            shapes |= {layer[key]: (shape[1],) for key in _PER_CHANNEL if key in layer}
        for id_, tensor in enumerate(self._added, len(self._tensors)):
            model = shapes[tensor["model"]]
            shapes[id_] = (model[1],) if tensor["form"] == "per_channel" else model
        return [shapes[id_] for id_ in range(len(self.types))]

    def lay_out(self, shapes: Sequence[Shape]) -> tuple[list[int], list[Shape]]:
        """Each tensor's offset in its holder, in elements, and each holder's shape."""
        offsets, held = [0] * len(shapes), list(shapes)
        for id_, holder in enumerate(self.holders):
            if self.types[id_] == torch.uint8:  # A mask's byte has eight channels.
                batch, channels, *image = shapes[id_]
                held[id_] = (batch, channels // 8, *image)
            elif holder != id_:
                unit = library.ALIGNMENT // self.types[id_].itemsize
                offsets[id_] = -(-int(math.prod(held[holder])) // unit) * unit
                held[holder] = (offsets[id_] + int(math.prod(shapes[id_])),)
        return offsets, held

    def source_extents(self, inputs: Mapping[int, torch.Tensor]) -> list[Any]:
        return [extent for id_ in self.sources for extent in inputs[id_].shape]


@lru_cache(maxsize=4096)
def network_of(description: str) -> Network:
    return Network(description)


def _positions(x: Shape, window: Sequence[int], layer: Mapping[str, Any]) -> list[Any]:
    dilations = layer.get("dilation", [1] * len(window))
    axes = zip(x[2:], window, layer["stride"], layer["pad"], dilations, strict=True)
    return [
        (extent + 2 * pad - (taps - 1) * dilation - 1) // stride + 1
        for extent, taps, stride, pad, dilation in axes
    ]
