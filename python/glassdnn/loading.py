"""Making this process and its children use glassdnn.

The dynamic linker binds a cuDNN call to the first library in the global scope that defines it.
Being there first is therefore enough, even for a framework whose RPATH names NVIDIA's library.
Symbol versions tell the calls of cuDNN 9, 8 and 7 apart.
A client that looks functions up in a file that it opens also needs our dlopen: see tools/redirect.

Windows binds an import to the first loaded DLL of its name, so being there first is enough there
too, even for PyTorch, which loads its own copy by its path.
"""

import ctypes
import hashlib
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from glassdnn.frontend import redirect_frontend
from glassdnn.paths import (
    OLD_SONAMES,
    SONAME,
    UNVERSIONED,
    WINDOWS,
    GlassdnnError,
    companion,
    in_loading_order,
    library_path,
    nvrtc_wheels,
)
from glassdnn.startup import sitecustomize
from glassdnn.startup.sitecustomize import LOADS_FIRST, REDIRECT

# LD_PRELOAD is split at these characters and has no way to quote them.
_PRELOAD_SEPARATOR = re.compile("[ :]")


class ActivatedTooLateError(GlassdnnError):
    """Another cuDNN library was loaded before `activate()`."""


def activate() -> None:
    """Send the cuDNN calls of this process, and of children it starts later, to glassdnn.

    Call it before importing a framework. It is harmless when glassdnn is already active, and
    raises ActivatedTooLateError when another cuDNN got there first.
    """
    _require_no_other_cudnn()
    library = library_path()
    changes = environment_for(library)
    load_first(library)
    os.environ.update(changes)


def load_first(library: Path) -> None:
    """Send this process's cuDNN calls to `library`."""
    _require_no_other_cudnn()
    open_library(library)
    for path in in_loading_order(library):
        open_library(path, ctypes.RTLD_GLOBAL)
    redirect_frontend()
    sitecustomize.watch_frameworks()


def open_library(library: Path, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    """Load `library`, once it has proved to be glassdnn."""
    try:
        if not _is_glassdnn(ctypes.CDLL(str(library), ctypes.RTLD_LOCAL)):
            raise GlassdnnError(f"{library} is not glassdnn: it lacks glassdnnGetVersion")
        return ctypes.CDLL(str(library), mode)
    except OSError as error:
        raise GlassdnnError(f"cannot load the library: {error}") from error


def environment_for(library: Path) -> dict[str, str]:
    """The variables to set so that a child process runs on `library`."""
    preloading = _preloading_on_windows(library) if WINDOWS else _preloading(library)
    return {**preloading, **_startup_environment(), **nvrtc_environment()}


def _preloading_on_windows(library: Path) -> dict[str, str]:
    """Only Python can be made to load a DLL. Other programs search PATH, after their own folder."""
    return {
        "PATH": os.pathsep.join([str(library.parent), os.environ.get("PATH", "")]),
        LOADS_FIRST: os.pathsep.join(map(str, in_loading_order(library))),
    }


def _preloading(library: Path) -> dict[str, str]:
    files = *_redirect_for(library), *in_loading_order(library)
    ours = [_preloadable_name(path) for path in files]
    inherited = _PRELOAD_SEPARATOR.split(os.environ.get("LD_PRELOAD", ""))
    # A sanitizer's runtime insists on being first, so ours go last. Another cuDNN would win.
    kept = [
        name
        for name in inherited
        if name
        and name not in ours
        and not _is_cudnn(name)
        and not name.endswith((REDIRECT, UNVERSIONED))
    ]
    return {"LD_PRELOAD": ":".join(kept + ours)}


def _redirect_for(library: Path) -> list[Path]:
    """Our dlopen. GLASSDNN_LIBRARY may name a lone file, which still serves most clients."""
    try:
        return [companion(library, f"lib/{REDIRECT}")]
    except GlassdnnError as error:
        print(
            f"glassdnn: a program that opens cuDNN by its path will not get glassdnn: {error}",
            file=sys.stderr,
        )
        return []


def nvrtc_environment(environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Names the wheels' NVRTCs, unless the user has named one: the loader does not search wheels.

    Only the library knows the card, so it gets the others too, in case the first lacks that.
    """
    wheels = [] if environ.get("GLASSDNN_NVRTC") else nvrtc_wheels()
    changes = {"GLASSDNN_NVRTC": str(wheels[0])} if wheels else {}
    if wheels[1:]:
        folders = [environ.get("GLASSDNN_NVRTC_PATH"), *(str(each.parent) for each in wheels[1:])]
        changes["GLASSDNN_NVRTC_PATH"] = os.pathsep.join(filter(None, folders))
    return changes


def _startup_environment() -> dict[str, str]:
    """PYTHONPATH with the folder of our sitecustomize.py first."""
    startup = os.path.dirname(os.path.abspath(sitecustomize.__file__))
    inherited = os.environ.get("PYTHONPATH")
    kept = [name for name in inherited.split(os.pathsep) if name != startup] if inherited else []
    return {"PYTHONPATH": os.pathsep.join([startup, *kept])}


def _preloadable_name(library: Path) -> str:
    """The library's path, or a link to it in the cache folder if LD_PRELOAD cannot hold that."""
    if not _PRELOAD_SEPARATOR.search(str(library)):
        return str(library)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    name = library.name if library.name in (REDIRECT, UNVERSIONED, *OLD_SONAMES) else SONAME
    link = cache / "glassdnn/links" / hashlib.sha256(bytes(library)).hexdigest()[:16] / name
    problem = f"LD_PRELOAD cannot name {library}, which has a space or a colon"
    if _PRELOAD_SEPARATOR.search(str(link)):
        raise GlassdnnError(f"{problem}: set XDG_CACHE_HOME to a folder with neither")
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(library)
    except OSError as error:
        if link.resolve() != library.resolve():
            raise GlassdnnError(f"{problem}, and a link to it failed: {error}") from error
    return str(link)


def _require_no_other_cudnn() -> None:
    for name in filter(_another_cudnn_came_first, (SONAME, *OLD_SONAMES)):
        raise ActivatedTooLateError(
            f"glassdnn.activate() came too late: {_mapped(name)} is already loaded, and calls "
            "are bound to it. Restart the process and call glassdnn.activate() before importing "
            "torch or any other framework, or start it with `glassdnn run`."
        )


def _another_cudnn_came_first(soname: str) -> bool:
    """Frameworks map NVIDIA's library even under glassdnn, so only the order of loading tells."""
    if sys.platform == "win32":
        find = ctypes.WinDLL("kernel32").GetModuleHandleW
        find.restype = ctypes.c_void_p
        return bool(find(soname)) and not _is_glassdnn(ctypes.CDLL(soname))
    try:
        first = ctypes.CDLL(soname, os.RTLD_NOLOAD)
    except OSError:
        return False
    return not _is_glassdnn(first)


def _mapped(soname: str) -> str:
    """The path of a loaded library where the system tells it, for messages."""
    lines = [] if WINDOWS else os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    paths = (line.split(maxsplit=5)[-1] for line in lines)
    return next((path for path in paths if os.path.basename(path).startswith(soname)), soname)


def _is_glassdnn(library: ctypes.CDLL) -> bool:
    return hasattr(library, "glassdnnGetVersion")


def _is_cudnn(path: str) -> bool:
    return os.path.basename(path).startswith("libcudnn.so")
