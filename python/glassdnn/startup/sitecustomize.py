"""Watches for frameworks: warns of one that glassdnn will not serve, and applies `--torch`.

This file runs in any Python that `glassdnn run` starts, where the glassdnn package may not be
installed, so it uses the standard library alone. It reads nothing until a framework is imported.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

# By module, the distributions that may say which cuDNN it needs. The builds for CUDA come first.
DISTRIBUTIONS = {
    "torch": ("torch",),
    "jax": ("jax-cuda13-plugin", "jax-cuda12-plugin", "jaxlib"),
    "tensorflow": ("tensorflow-gpu", "tensorflow", "tf-nightly", "tensorflow-cpu"),
    "onnxruntime": ("onnxruntime-gpu", "onnxruntime"),
    "paddle": ("paddlepaddle-gpu",),
}
# It captures CUDA's major version and the oldest cuDNN that will do.
CUDNN_REQUIREMENT = r"nvidia[-_]cudnn[-_]cu(\d+)[^;\n]*?[=>~]= ?(\d+(?:\.\d+)*)"
REDIRECT = "libglassdnn_redirect.so"
# `--torch` sets it.
TAKES_TORCH = "_GLASSDNN_TORCH"
# Windows has no LD_PRELOAD, so `run` lists the libraries here.
LOADS_FIRST = "_GLASSDNN_LOADS_FIRST"

# As the process started: activate() sets it for children alone.
_PRELOADED = os.environ.get("LD_PRELOAD", "")
# The frameworks that have been spoken of. Workers inherit it, and so stay quiet.
_TOLD = "_GLASSDNN_TOLD"


def _metadata(module: str) -> str:
    from glob import escape, glob

    for name in DISTRIBUTIONS[module]:
        pattern = f"{name.replace('-', '_')}-*.dist-info/METADATA"
        for folder in map(str, sys.path):
            for path in filter(_is_readable, glob(os.path.join(escape(folder), pattern))):
                with open(path, encoding="utf-8", errors="replace") as file:
                    return file.read()
    return ""


def _is_readable(path: str) -> bool:
    return os.access(path, os.R_OK)


def _obstacle(module: str) -> str | None:
    import ctypes
    import re

    if os.name == "nt":
        return None  # Its wheels name the requirements of those for Linux.
    process, metadata = ctypes.CDLL(None), _metadata(module)
    # A child may have dropped LD_PRELOAD, in order to run on NVIDIA's library.
    if not metadata or not hasattr(process, "glassdnnGetApiVersion"):
        return None
    if module == "paddle" and REDIRECT not in _PRELOADED:
        return "opens cuDNN by its path, and so gets glassdnn only under `glassdnn run`."
    match = re.search(f"^Requires-Dist: {CUDNN_REQUIREMENT}", metadata, re.MULTILINE)
    if not match:
        return None
    needs = tuple(map(int, match[2].split(".")[:2]))
    said = f"is built for cuDNN {'.'.join(map(str, needs))}"
    if needs[0] < 9:
        # NVIDIA's wheels start at 8, whose last release glassdnn implements.
        lacking = f"{said}, and will not use glassdnn, whose libcudnn.so.8 is missing."
        return None if hasattr(process, "cudnnOpsInferVersionCheck") else lacking
    major, minor = divmod(process.glassdnnGetApiVersion() // 100, 100)
    if needs > (major, minor):
        return (
            f"{said}, but glassdnn implements {major}.{minor}. It may refuse that version, or ask "
            f"for what glassdnn lacks. Install a release built for cuDNN {major}.{minor} or older."
        )
    # Asking fixes the reported version, and the program may be about to set it.
    reported = os.environ.get("GLASSDNN_REPORT_VERSION")
    if reported and needs > divmod(ctypes.CDLL("libcudnn.so.9").cudnnGetVersion() // 100, 100):
        return f"{said}, and may refuse GLASSDNN_REPORT_VERSION={reported}. Unset that variable."
    return None


class _FrameworkWatcher:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name not in DISTRIBUTIONS:
            return
        told = os.environ.get(_TOLD, "").split()
        obstacle = name not in told and _obstacle(name)
        if obstacle:
            os.environ[_TOLD] = " ".join([*told, name])
            print(f"glassdnn: {name} {obstacle}", file=sys.stderr, flush=True)


class _TorchWatcher:
    """Makes an import of PyTorch end with `glassdnn.torch.enable()`."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch":
            return None
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_enable(module: ModuleType) -> None:
                execute(module)
                _enable_torch()

            spec.loader.exec_module = execute_and_enable  # type: ignore[method-assign]
        return spec


def _enable_torch() -> None:
    try:
        if "glassdnn" not in sys.modules:
            # This Python may lack our package, whose neighbours must stay off its path.
            folder = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
            _execute(PathFinder.find_spec("glassdnn", [folder]))
        sys.modules["glassdnn"].torch.enable()
    except Exception as error:  # It would break the program's own import.
        print(f"glassdnn: PyTorch keeps its own operations: {error!r}", file=sys.stderr)


def _execute(spec: ModuleSpec | None) -> None:
    if spec and spec.loader:
        sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


def watch_frameworks() -> None:
    if _FrameworkWatcher not in sys.meta_path:
        sys.meta_path.insert(0, _FrameworkWatcher)


def _load_first(paths: str) -> None:
    import ctypes

    for path in paths.split(os.pathsep):
        ctypes.CDLL(path)


def _run_hidden_sitecustomize() -> None:
    """Python runs only the first such file on its path, and this one must not displace another."""
    here = os.path.dirname(__file__)
    later = sys.path[sys.path.index(here) + 1 :] if here in sys.path else []
    _execute(PathFinder.find_spec(__name__, [folder for folder in later if folder != here]))


if __name__ == "sitecustomize":
    if os.environ.get(LOADS_FIRST):
        _load_first(os.environ[LOADS_FIRST])
    if os.environ.get(TAKES_TORCH):
        sys.meta_path.insert(0, _TorchWatcher)
    watch_frameworks()
    _run_hidden_sitecustomize()
