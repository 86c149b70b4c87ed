"""Calls into the library, whose failures become exceptions."""

import ctypes
import os
import weakref
from ctypes import byref, c_size_t, c_void_p
from functools import cache

from glassdnn.loading import nvrtc_environment, open_library
from glassdnn.paths import GlassdnnError, library_path


class RefusedError(GlassdnnError):
    """A call failed, with this message of the library's."""


@cache
def _library() -> ctypes.CDLL:
    """Without `glassdnn run` it is loaded beside NVIDIA's cuDNN, which keeps PyTorch's calls."""
    os.environ.update(nvrtc_environment())
    return open_library(library_path())


def call(function: str, *arguments: object) -> None:
    if getattr(_library(), function)(*arguments) != 0:
        message = ctypes.create_string_buffer(4096)
        _library().cudnnGetLastErrorString(message, c_size_t(len(message)))
        raise RefusedError(message.value.decode(errors="replace"))


class Owner:
    """Holds one of the library's objects."""

    def __init__(self, create: str, destroy: str, *arguments: object) -> None:
        self.pointer = c_void_p()
        call(create, byref(self.pointer), *arguments)
        weakref.finalize(self, call, destroy, self.pointer).atexit = False
