"""The calls of network.h and problem.h in include/glassdnn."""

import ctypes
import json
import os
import threading
from array import array
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import addressof, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import torch

from glassdnn.calls import Owner, call
from glassdnn.calls import RefusedError as RefusedError

ALIGNMENT = 16  # In bytes. No kernel gains from more.
TYPE_NAMES = {
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float32: "fp32",
    torch.float64: "fp64",
}

Extents = ctypes.Array[ctypes.Array[c_int64]]


class DeclinedError(Exception):
    """The message says why a layer stays with PyTorch."""


class _Pass(ctypes.Structure):
    _fields_ = (
        ("isBackward", c_int),
        ("allowsTf32", c_int),
        ("tensorCount", c_int),
        ("rank", c_int),
        ("extents", c_void_p),
    )

    @classmethod
    def of(cls, extents: Extents, is_backward: bool) -> "_Pass":
        return cls(is_backward, allows_tf32(), len(extents), len(extents[0]), addressof(extents))


class _Handles(threading.local):
    """A handle has a stream, so threads cannot share one."""

    def __init__(self) -> None:
        self._by_device: dict[torch.device, Owner] = {}

    def current(self, device: torch.device) -> c_void_p:
        is_cuda = device.type == "cuda"
        if device not in self._by_device:
            if is_cuda:  # A new thread has no CUDA context until this call.
                torch.cuda.set_device(device)
            self._by_device[device] = Owner("cudnnCreate", "cudnnDestroy")
        handle = self._by_device[device].pointer
        if is_cuda:
            stream = torch._C._cuda_getCurrentRawStream(device.index)
            call("cudnnSetStream", handle, c_void_p(stream))
        return handle


handle_of = _Handles().current


def entered(device: torch.device) -> AbstractContextManager[object]:
    is_current = device.type != "cuda" or device.index == torch._C._cuda_getDevice()
    return nullcontext() if is_current else torch.cuda.device(device)


def _pointer_to(values: "array[Any]") -> c_void_p:
    """Python's arrays are far quicker to fill than those of ctypes."""
    return c_void_p(values.buffer_info()[0])


def served_device_type() -> str | None:
    """The CPU device states what layers mean, and is no rival to PyTorch's own kernels there."""
    if os.environ.get("GLASSDNN_DEVICE") == "cpu":
        return "cpu"
    return None if torch.version.hip else "cuda"


def allows_tf32() -> bool:
    """As PyTorch's own convolutions, each run looks at this."""
    return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")


def extents_of(shapes: Sequence[tuple[int, ...]], rank: int) -> Extents:
    """As a pass takes them."""
    ones = (1,) * (rank - 2)
    full = [shape if len(shape) == rank else (1, *shape, *ones) for shape in shapes]
    row = c_int64 * rank
    return (row * len(full))(*(row(*shape) for shape in full))


class NetworkHandle(Owner):
    def __init__(self, description: str) -> None:
        text = c_char_p(description.encode())
        super().__init__("glassdnnCreateNetwork", "glassdnnDestroyNetwork", text)

    def roles(self) -> Any:
        text = c_char_p()
        call("glassdnnGetNetworkRoles", self.pointer, byref(text))
        return json.loads(text.value or b"")

    def plan(self, extents: Extents, is_backward: bool, device: torch.device) -> None:
        """Compiles a pass's kernels, which its first run would otherwise do."""
        with entered(device):
            self._workspace_size(handle_of(device), _Pass.of(extents, is_backward))

    def run(
        self, extents: Extents, is_backward: bool, pointers: Sequence[int], device: torch.device
    ) -> None:
        buffer = array("Q", pointers)
        data, wanted = _pointer_to(buffer), _Pass.of(extents, is_backward)
        with entered(device):
            handle = handle_of(device)
            size = self._workspace_size(handle, wanted)
            workspace = torch.empty(size.value, dtype=torch.uint8, device=device)
            room = c_void_p(workspace.data_ptr())
            call("glassdnnRunNetwork", handle, self.pointer, byref(wanted), data, room, size)

    def _workspace_size(self, handle: c_void_p, wanted: _Pass) -> c_size_t:
        size = c_size_t()
        call("glassdnnGetNetworkWorkspaceSize", handle, self.pointer, byref(wanted), byref(size))
        return size


class ProblemHandle(Owner):
    def __init__(self, line: str) -> None:
        super().__init__("glassdnnCreateProblem", "glassdnnDestroyProblem", c_char_p(line.encode()))
        text = c_char_p()
        call("glassdnnGetProblemOperands", self.pointer, byref(text))
        self.operand_names = (text.value or b"").decode().replace(" ", "_").split(",")

    def choice(self, device: torch.device) -> tuple[bool, int]:
        """Whether only the general engine takes it, and the workspace's size."""
        is_last_resort, size = c_int(), c_size_t()
        with entered(device):
            results = byref(is_last_resort), byref(size)
            call("glassdnnGetProblemChoice", handle_of(device), self.pointer, *results)
        return bool(is_last_resort), size.value

    def run(
        self,
        handle: c_void_p,
        addresses: Sequence[int],
        scalars: Sequence[float],
        workspace: int,
        workspace_bytes: int,
    ) -> None:
        """The addresses are in the order of `operand_names`."""
        data, numbers = array("Q", addresses), array("d", scalars)
        operands = _pointer_to(data), _pointer_to(numbers), len(numbers)
        room = c_void_p(workspace), c_size_t(workspace_bytes)
        call("glassdnnRunProblem", handle, self.pointer, *operands, *room)
