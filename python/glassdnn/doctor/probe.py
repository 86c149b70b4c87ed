"""Answers one of the doctor's questions by loading native code. See Host.probe().

usage: probe.py PYTHON_PATHS QUESTION ARGUMENT...
It runs as a script, and uses the standard library alone.
"""

import contextlib
import ctypes
import importlib
import itertools
import json
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from typing import Any

Answer = dict[str, Any]
_WINDOWS = os.name == "nt"
_DRIVER = "nvcuda.dll" if _WINDOWS else "libcuda.so.1"


def _open(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(name, winmode=0)  # On Windows, searches PATH as a program would.


def driver() -> Answer:
    try:
        cuda = _open(_DRIVER)
    except OSError as error:
        # Windows does not tell an absent file from a damaged one.
        return {} if _WINDOWS or str(error).startswith(_DRIVER) else {"error": str(error)}
    version, count, text = c_int(), c_int(), ctypes.create_string_buffer(256)
    cuda.cuDriverGetVersion(byref(version))
    answer: Answer = {"version": version.value, "status": cuda.cuInit(0), "cards": []}
    with contextlib.suppress(OSError, AttributeError):
        nvml = _open("nvml.dll" if _WINDOWS else "libnvidia-ml.so.1")
        if nvml.nvmlInit_v2() == 0 and nvml.nvmlSystemGetDriverVersion(text, len(text)) == 0:
            answer["release"] = text.value.decode()
    if answer["status"] == 0:
        cuda.cuDeviceGetCount(byref(count))
    for card in range(count.value):
        major, minor, memory = c_int(), c_int(), c_size_t()
        cuda.cuDeviceGetName(text, len(text), card)
        cuda.cuDeviceGetAttribute(byref(major), 75, card)
        cuda.cuDeviceGetAttribute(byref(minor), 76, card)
        cuda.cuDeviceTotalMem_v2(byref(memory), card)
        answer["cards"].append([text.value.decode(), major.value, minor.value, memory.value])
    return answer


def nvrtc(path: str) -> Answer:
    library, major, minor, count = _open(path), c_int(), c_int(), c_int()
    library.nvrtcVersion(byref(major), byref(minor))
    if hasattr(library, "nvrtcGetNumSupportedArchs"):  # From CUDA 11.2.
        library.nvrtcGetNumSupportedArchs(byref(count))
    architectures = (c_int * count.value)()
    if count.value:
        library.nvrtcGetSupportedArchs(architectures)
    return {"version": [major.value, minor.value], "architectures": list(architectures)}


def _version(number: int) -> list[int]:
    base = 10000 if number >= 90000 else 1000
    return [number // base, number % base // 100, number % 100]


def cudnn(path: str) -> Answer:
    library = _open(path)
    library.cudnnGetVersion.restype = c_size_t
    answer: Answer = {
        "version": _version(library.cudnnGetVersion()),
        "glassdnn": hasattr(library, "glassdnnGetVersion"),
    }
    if hasattr(library, "glassdnnGetApiVersion"):
        answer["implements"] = _version(library.glassdnnGetApiVersion())
    if not answer["glassdnn"] and hasattr(library, "cudnnGetCudartVersion"):
        library.cudnnGetCudartVersion.restype = c_size_t
        answer["cuda"] = library.cudnnGetCudartVersion() // 1000
    return answer


def framework(module_name: str, soname: str) -> Answer:
    """Imports it, and tells which cuDNN that has loaded, if any."""
    answer: Answer = {}
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        return {"error": f"{type(error).__name__}: {error}"}
    with contextlib.suppress(AttributeError):
        answer["built_for"] = list(module._C._cudnn.getCompileVersion())  # PyTorch's.
    if not _WINDOWS:
        with contextlib.suppress(OSError):
            first = ctypes.CDLL(soname, os.RTLD_NOLOAD)
            # Request 2 gives the link map, which starts with the address and the name.
            link_map = ctypes.POINTER(c_char_p)()
            ctypes.CDLL("libdl.so.2").dlinfo(c_void_p(first._handle), 2, byref(link_map))
            answer["loaded"] = os.fsdecode(link_map[1])
    return answer


class _Calls:
    """A library whose functions raise unless they return 0."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self.library = library

    def __call__(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            message = ctypes.create_string_buffer(2048)
            if hasattr(self.library, "cudnnGetLastErrorString"):
                self.library.cudnnGetLastErrorString(message, c_size_t(len(message)))
            cause = message.value.decode(errors="replace") or f"{function} failed"
            raise RuntimeError(f"{cause} (status {status})")

    def create(self, function: str) -> c_void_p:
        handle = c_void_p()
        self(function, byref(handle))
        return handle


def convolution(path: str) -> Answer:
    """Convolves small integers through the legacy API. The right result is exact."""
    call = _Calls(_open(path))
    handle, on_cpu = call.create("cudnnCreate"), c_int(0)
    if hasattr(call.library, "glassdnnGetDevice"):
        call("glassdnnGetDevice", handle, byref(on_cpu))
    cuda = None if on_cpu.value else _Calls(_open(_DRIVER))
    if cuda:
        context = c_void_p()
        cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
        cuda("cuCtxSetCurrent", context)

    def placed(values: "ctypes.Array[c_float]") -> object:
        if not cuda:
            return values
        data, size = c_void_p(), c_size_t(ctypes.sizeof(values))
        cuda("cuMemAlloc_v2", byref(data), size)
        cuda("cuMemcpy", data, values, size)
        return data

    # x is 1 x 3 x 6 x 6, w is 4 x 3 x 3 x 3, and y is 1 x 4 x 4 x 4.
    x = (c_float * 108)(*(i * i % 7 - 3 for i in range(108)))
    w = (c_float * 108)(*(i * 3 % 5 - 2 for i in range(108)))
    y = (c_float * 64)(*[float("nan")] * 64)
    taps = list(itertools.product(range(3), repeat=3))
    expected = [
        sum(x[36 * c + 6 * (p + r) + q + s] * w[27 * k + 9 * c + 3 * r + s] for c, r, s in taps)
        for k, p, q in itertools.product(range(4), repeat=3)
    ]

    fp32, nchw, cross_correlation, implicit_gemm = 0, 0, 1, 0
    x_layout, y_layout = (call.create("cudnnCreateTensorDescriptor") for _ in range(2))
    w_layout = call.create("cudnnCreateFilterDescriptor")
    window = call.create("cudnnCreateConvolutionDescriptor")
    call("cudnnSetTensor4dDescriptor", x_layout, nchw, fp32, 1, 3, 6, 6)
    call("cudnnSetTensor4dDescriptor", y_layout, nchw, fp32, 1, 4, 4, 4)
    call("cudnnSetFilter4dDescriptor", w_layout, fp32, nchw, 4, 3, 3, 3)
    call("cudnnSetConvolution2dDescriptor", window, 0, 0, 1, 1, 1, 1, cross_correlation, fp32)
    result = placed(y)
    inputs = (byref(c_float(1)), x_layout, placed(x), w_layout, placed(w))
    method = (window, implicit_gemm, None, c_size_t(0))
    call("cudnnConvolutionForward", handle, *inputs, *method, byref(c_float(0)), y_layout, result)
    if cuda:
        cuda("cuCtxSynchronize")
        cuda("cuMemcpy", y, result, c_size_t(ctypes.sizeof(y)))
    answer = {"device": "cuda" if cuda else "cpu"}
    if wrong := sum(value != right for value, right in zip(y, expected, strict=True)):
        answer["error"] = f"{wrong} of {len(y)} results are wrong"
    return answer


_QUESTIONS: list[Callable[..., Answer]] = [driver, nvrtc, cudnn, framework, convolution]


def main(paths: str, question: str, *arguments: str) -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = json.loads(paths) + [folder for folder in sys.path if folder != here]
    try:
        answer = {each.__name__: each for each in _QUESTIONS}[question](*arguments)
    except (OSError, AttributeError, RuntimeError) as error:
        answer = {"error": str(error)}
    print(f"\nglassdnn-probe {json.dumps(answer)}", file=sys.__stdout__, flush=True)
    os._exit(0)  # Frameworks are slow to shut down, and may leave threads behind.


if __name__ == "__main__":
    main(*sys.argv[1:])
