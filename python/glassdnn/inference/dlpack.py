"""Borrows the memory of other libraries' GPU tensors."""

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from glassdnn.paths import GlassdnnError

_CUDA = 2
_LEGACY_STREAM = 1
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_BOOLEAN_CODE = 6


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


def gpu_of(tensor: Any) -> int | None:
    """The number of the GPU that holds it, if any does."""
    kind, number = tensor.__dlpack_device__() if hasattr(tensor, "__dlpack__") else (None, None)
    return number if kind == _CUDA else None


class Borrowed:
    """The owner makes `stream` wait for the tensor's contents."""

    def __init__(self, tensor: Any, stream: int) -> None:
        # The capsule is never renamed, so its own destructor gives the tensor back.
        self._capsule = tensor.__dlpack__(stream=stream or _LEGACY_STREAM)
        prototype = ctypes.PYFUNCTYPE(POINTER(_Tensor), ctypes.py_object, c_char_p)
        own = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(self._capsule, b"dltensor")[0]
        self.address: int = (own.data or 0) + own.byte_offset
        self.shape = tuple(own.shape[axis] for axis in range(own.ndim))
        family = _TYPE_CODES.get(own.code, "other") if own.lanes == 1 else "vector"
        self.dtype = "bool" if own.code == _BOOLEAN_CODE else f"{family}{own.bits}"
        dense = 1
        for axis in reversed(range(own.ndim if own.strides and all(self.shape) else 0)):
            if self.shape[axis] > 1 and own.strides[axis] != dense:
                raise GlassdnnError("a GPU tensor must be contiguous")
            dense *= self.shape[axis]
