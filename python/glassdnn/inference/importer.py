"""Translates ONNX into the form of src/api/model/file.h. The library judges what it can run."""

import os
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from glassdnn.inference.library import Contents
from glassdnn.paths import GlassdnnError

_OWN_DOMAINS = ("", "ai.onnx")
_RENAMED_TYPES = {"FLOAT": "fp32", "DOUBLE": "fp64", "FLOAT16": "fp16", "BFLOAT16": "bf16"}
# Four times the library's limit, which leaves out constants.
_MOST_INLINED_NODES = 131072
# A node counts once more for each so many bytes, which keeps the total within protobuf's 2 GiB.
_NODE_BYTES = 16384
# Tied weights may share their bytes in a file, but each becomes a copy.
_MOST_READINGS = 8


def translate(path: Path) -> Contents:
    try:
        model = onnx.load(os.fspath(path), format="protobuf", load_external_data=False)
        opsets = [each.version for each in model.opset_import if each.domain in _OWN_DOMAINS]
        if not model.graph.output or not model.opset_import:
            raise ValueError("it has no outputs, or no opset")
        if model.functions:
            _require_few_nodes(model)
            model = onnx.inliner.inline_local_functions(model)
        return _Translator(path.parent.resolve()).contents_of(model.graph, max(opsets, default=1))
    except (DecodeError, ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
        raise GlassdnnError(f"{path} is no valid ONNX model or built file: {error}") from error
    except OSError as error:
        raise GlassdnnError(f"cannot read {error.filename}: {error.strerror}") from error


def _require_few_nodes(model: Any) -> None:
    """Forty functions that each call the next twice would be inlined to 2^40 nodes."""
    bodies = {(each.domain, each.name, each.overload): each.node for each in model.functions}

    @cache
    def size_of_call(key: tuple[str, str, str]) -> int:
        body = bodies.get(key, ())
        return size_of(body) + sum(node.ByteSize() // _NODE_BYTES for node in body)

    def size_of(nodes: Any) -> int:
        return sum(
            max(1, size_of_call((node.domain, node.op_type, node.overload)))
            + sum(
                size_of(graph.node) for each in node.attribute for graph in (each.g, *each.graphs)
            )
            for node in nodes
        )

    try:
        size = size_of(model.graph.node)
    except RecursionError as error:
        raise ValueError("its functions are recursive, or nested too deeply") from error
    if size > _MOST_INLINED_NODES:
        raise GlassdnnError(f"the model's functions expand to over {_MOST_INLINED_NODES} nodes")


def _type_name(number: int) -> str:
    name: str = TensorProto.DataType.Name(number)
    return _RENAMED_TYPES.get(name, name.lower())


def _port(value: Any) -> dict[str, Any]:
    kind = value.type.WhichOneof("value")
    is_tensor = kind == "tensor_type"
    return {
        "name": value.name,
        "type": _type_name(value.type.tensor_type.elem_type) if is_tensor else str(kind),
    }


def _input(value: Any) -> dict[str, Any]:
    tensor = value.type.tensor_type
    if value.type.HasField("tensor_type") and not tensor.HasField("shape"):
        raise GlassdnnError(f'the input "{value.name}" does not say how many axes it has')
    dims = [
        max(axis.dim_value, -1) if axis.HasField("dim_value") else -1 for axis in tensor.shape.dim
    ]
    return _port(value) | {"dims": dims}


def _as_tensor(attribute: Any) -> Any:
    """None unless the attribute is numbers."""
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.TENSOR:
            return value
        case AttributeProto.FLOAT | AttributeProto.FLOATS:
            type_ = TensorProto.FLOAT
        case AttributeProto.INT | AttributeProto.INTS:
            type_ = TensorProto.INT64
        case _:
            return None
    if isinstance(value, list):
        return helper.make_tensor("", type_, [len(value)], value)
    return helper.make_tensor("", type_, [], [value])


class _Translator:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._weights: dict[str, int] = {}
        self._arrays: list[dict[str, Any]] = []
        self._elements: list[bytes] = []
        self._bytes_read: Counter[Path] = Counter()

    def contents_of(self, graph: Any, opset: int) -> Contents:
        if graph.sparse_initializer:
            raise GlassdnnError("sparse weights are not supported")
        for tensor in graph.initializer:
            self._add_weight(tensor.name, tensor)
        # Old exporters list the weights among the inputs.
        inputs = [_input(value) for value in graph.input if value.name not in self._weights]
        layers = []
        for node in graph.node:
            is_constant = node.op_type == "Constant" and node.domain in _OWN_DOMAINS
            is_single = len(node.attribute) == len(node.output) == 1
            if is_constant and is_single and (tensor := _as_tensor(node.attribute[0])) is not None:
                self._add_weight(node.output[0], tensor)
            else:
                layers.append(self._layer(node))
        description = {
            "opset": opset,
            "inputs": inputs,
            "outputs": [_port(value) for value in graph.output],
            "arrays": self._arrays,
            "weights": self._weights,
            "layers": layers,
        }
        return Contents(description, self._elements)

    def _add_weight(self, name: str, tensor: Any) -> None:
        if name in self._weights:
            raise ValueError(f'two tensors are named "{name}"')
        self._weights[name] = self._array(tensor)

    def _layer(self, node: Any) -> dict[str, Any]:
        return {
            "kind": node.op_type
            if node.domain in _OWN_DOMAINS
            else f"{node.domain}.{node.op_type}",
            "name": node.name,
            "inputs": list(node.input),
            "outputs": list(node.output),
            "attributes": {each.name: self._attribute(each) for each in node.attribute},
        }

    def _attribute(self, attribute: Any) -> object:
        match attribute.type:
            case AttributeProto.INT:
                return [attribute.i]
            case AttributeProto.INTS:
                return list(attribute.ints)
            case AttributeProto.STRING:
                return attribute.s.decode(errors="replace")
        if (tensor := _as_tensor(attribute)) is not None:
            return self._array(tensor)
        # No supported operator takes a subgraph or the like, so its kind is enough.
        return AttributeProto.AttributeType.Name(attribute.type)

    def _array(self, tensor: Any) -> int:
        if tensor.data_location == TensorProto.EXTERNAL:
            elements = self._external_elements(tensor)
        elif tensor.data_type == TensorProto.STRING:
            elements = b""
        else:
            elements = numpy_helper.to_array(tensor).tobytes()
        self._elements.append(elements)
        self._arrays.append(
            {
                "type": _type_name(tensor.data_type),
                "dims": list(tensor.dims),
                "bytes": len(elements),
            }
        )
        return len(self._arrays) - 1

    def _external_elements(self, tensor: Any) -> bytes:
        """A model from a stranger must not read other files into its weights."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        path = Path(os.path.realpath(self._folder / entries["location"]))
        where = f'the weight "{tensor.name}" is in {path}'
        if not path.is_relative_to(self._folder):
            raise GlassdnnError(f"{where}, outside the model's folder")
        if not path.is_file():
            raise GlassdnnError(f"{where}, which is not a file")
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise GlassdnnError(f"{where}, which lacks {length} bytes from {offset} on")
        self._bytes_read[path] += length
        if self._bytes_read[path] > _MOST_READINGS * size:
            raise GlassdnnError(f"{where}, whose weights overlap over {_MOST_READINGS} times")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
