"""Makes the Python module of NVIDIA's cudnn-frontend call glassdnn in a process already running.

That module opens the cuDNN wheel's library by its full path and looks functions up there. Only a
process that starts with our dlopen preloaded needs no help with that.
"""

import ctypes
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType

from glassdnn.paths import SONAME


class _FrontendLoader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        use_library = getattr(module, "_set_dlhandle_cudnn", None)
        ours = ctypes.CDLL(SONAME)
        if use_library:
            vars(module)["_set_dlhandle_cudnn"] = lambda _theirs: use_library(ours._handle)


class _FrontendFinder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "cudnn._compiled_module" else None
        if spec and isinstance(spec.loader, ExtensionFileLoader):
            spec.loader = _FrontendLoader(name, spec.loader.path)
        return spec


def redirect_frontend() -> None:
    """Takes effect when `cudnn` is imported."""
    if _FrontendFinder not in sys.meta_path:
        sys.meta_path.insert(0, _FrontendFinder)
