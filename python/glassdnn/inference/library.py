"""The calls of include/glassdnn/model.h."""

import json
import os
from collections.abc import Sequence
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from typing import Any, NamedTuple

from glassdnn.calls import Owner, call

MAGIC = b"\x89GDNN"
_HEADER_SIZE = 64
_DEVICE_CUDA, _DEVICE_CPU = 0, 1
# By cudnnDataType_t, with the names that NumPy and PyTorch share.
_TYPES = {
    0: "float32", 1: "float64", 2: "float16", 3: "int8", 4: "int32", 6: "uint8", 9: "bfloat16",
    10: "int64", 22: "bool",
}  # fmt: skip
_NUMBERS = {name: number for number, name in _TYPES.items()}


class Port(NamedTuple):
    """An input or an output. An extent of -1 may vary."""

    name: str
    dtype: str
    shape: tuple[int, ...]


class _Tensor(Structure):
    _fields_ = (("name", c_char_p), ("type", c_int), ("rank", c_int), ("extents", c_int64 * 8))


def _in_place(file: bytearray) -> tuple[object, c_size_t]:
    return (c_char * len(file)).from_buffer(file), c_size_t(len(file))


class Contents(NamedTuple):
    """The parts of src/api/model/file.h."""

    description: dict[str, Any]
    elements: Sequence[bytes]

    def sealed(self, **changes: Any) -> bytearray:
        """A built file, with `changes` to its description."""
        text = json.dumps(self.description | changes, separators=(",", ":")).encode()
        file = bytearray().join([bytes(_HEADER_SIZE), text, *self.elements])
        call("glassdnnSealModelFile", *_in_place(file), c_size_t(len(text)))
        return file


def _ports(function: str, owner: Owner) -> tuple[Port, ...]:
    count, first = c_int(), POINTER(_Tensor)()
    call(function, owner.pointer, byref(count), byref(first))
    return tuple(
        Port(each.name.decode(), _TYPES[each.type], tuple(each.extents[: each.rank]))
        for each in (first[index] for index in range(count.value))
    )


def _current_gpu() -> int:
    """That of the thread's context, which a new handle takes too."""
    number = c_int()
    CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1").cuCtxGetDevice(byref(number))
    return number.value


class Handle(Owner):
    """On the default device, or else on the CPU."""

    def __init__(self, on_cpu: bool = False) -> None:
        if on_cpu:
            super().__init__("glassdnnCreateOnDevice", "cudnnDestroy", _DEVICE_CPU)
        else:
            super().__init__("cudnnCreate", "cudnnDestroy")
        device = c_int()
        call("glassdnnGetDevice", self.pointer, byref(device))
        self.gpu = _current_gpu() if device.value == _DEVICE_CUDA else None

    def set_stream(self, stream: int) -> None:
        call("cudnnSetStream", self.pointer, c_void_p(stream))


class Model(Owner):
    def __init__(self, file: bytearray) -> None:
        super().__init__("glassdnnCreateModel", "glassdnnDestroyModel", *_in_place(file))
        self.inputs = _ports("glassdnnGetModelInputs", self)


def _pointers(addresses: Sequence[int]) -> object:
    return (c_void_p * len(addresses))(*addresses)


class Plan(Owner):
    def __init__(self, handle: Handle, model: Model, inputs: Sequence[Port], tf32: bool) -> None:
        tensors = (_Tensor * len(inputs))()
        for tensor, port in zip(tensors, inputs, strict=True):
            tensor.type, tensor.rank = _NUMBERS[port.dtype], len(port.shape)
            tensor.extents = port.shape[:8]
        arguments = handle.pointer, model.pointer, len(inputs), tensors, tf32
        super().__init__("glassdnnCreateModelPlan", "glassdnnDestroyModelPlan", *arguments)
        self.outputs = _ports("glassdnnGetModelPlanOutputs", self)

    def run(self, handle: Handle, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        tensors = _pointers(inputs), _pointers(outputs)
        call("glassdnnRunModelPlan", handle.pointer, self.pointer, *tensors, None, c_size_t(0))

    def run_from_host(self, handle: Handle, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        tensors = _pointers(inputs), _pointers(outputs)
        call("glassdnnRunModelPlanFromHost", handle.pointer, self.pointer, *tensors)
