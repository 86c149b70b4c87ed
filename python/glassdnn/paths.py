"""Where glassdnn's files and NVIDIA's wheels are."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

WINDOWS = os.name == "nt"


def name_of_cudnn(major: int) -> str:
    return f"cudnn64_{major}.dll" if WINDOWS else f"libcudnn.so.{major}"


SONAME = name_of_cudnn(9)
# These forward to the file above.
OLD_SONAMES = (name_of_cudnn(8), name_of_cudnn(7))
# It goes ahead of all three: see tools/forwarder/unversioned.cpp.
UNVERSIONED = "libglassdnn_unversioned.so"

_LIBRARIES = "bin" if WINDOWS else "lib"
_DRIVER = "nvcuda.dll" if WINDOWS else "libcuda.so.1"
# Under a wheel's nvidia/ folder, by CUDA version, in order of preference.
_NVRTC_IN_WHEELS = (
    {13: "cu13/bin/x86_64/nvrtc64_130_0.dll", 12: "cuda_nvrtc/bin/nvrtc64_120_0.dll"}
    if WINDOWS
    else {13: "cu13/lib/libnvrtc.so.13", 12: "cuda_nvrtc/lib/libnvrtc.so.12"}
)


class GlassdnnError(RuntimeError):
    """glassdnn cannot be found or put to use."""


def library_path() -> Path:
    """The absolute path of glassdnn's library for cuDNN 9. GLASSDNN_LIBRARY overrides it."""
    override = os.environ.get("GLASSDNN_LIBRARY")
    if not override:
        return _own_file(f"{_LIBRARIES}/{SONAME}")
    if not os.path.isfile(override):
        raise GlassdnnError(f"GLASSDNN_LIBRARY is {override}, which is not a file")
    return Path(os.path.abspath(override))


def old_libraries(library: Path) -> list[Path]:
    """Those that were built with `library`. It may be a lone file, among NVIDIA's."""
    return list(filter(_is_ours, (library.resolve().with_name(name) for name in OLD_SONAMES)))


def in_loading_order(library: Path) -> list[Path]:
    """`library`, and the files that serve old versions through it."""
    first = library.resolve().with_name(UNVERSIONED)
    return [*filter(_is_ours, [first]), library, *old_libraries(library)]


def bench_path() -> Path:
    return companion(library_path(), "bin/glassdnn-bench")


def companion(library: Path, name: str) -> Path:
    """A file that was built with `library`, or else the package's."""
    if WINDOWS:
        raise GlassdnnError(f"{Path(name).name} is only for Linux")
    beside_library = library.parent.parent / name
    return beside_library if beside_library.is_file() else _own_file(name)


def nvrtc_wheels() -> list[Path]:
    """NVRTC in the installed wheels, but none so new that the driver cannot load its output."""
    driver = _driver_major_version()
    names = [name for major, name in _NVRTC_IN_WHEELS.items() if not driver or major <= driver]
    return _nvidia_files(names)


def cudnn_wheel() -> Path | None:
    """NVIDIA's cuDNN in an installed wheel."""
    return next(iter(_nvidia_files([f"cudnn/{_LIBRARIES}/{SONAME}"])), None)


def _is_ours(library: Path) -> bool:
    """Without loading it. Ours are small, and NVIDIA's are not."""
    with contextlib.suppress(OSError), library.open("rb") as file:
        return b"glassdnnGetVersion" in file.read(16 << 20)
    return False


def _own_file(name: str) -> Path:
    """A built file: inside the installed package, or under build/ of a source tree."""
    package = Path(__file__).resolve().parent
    candidates = [package / name]
    if (package.parent.parent / "CMakeLists.txt").is_file():
        candidates.append(package.parent.parent / "build" / name)
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise GlassdnnError(f"{candidates[-1]} is missing: run `make` or `pip install .`")


def _nvidia_files(names: list[str]) -> list[Path]:
    candidates = (Path(folder, "nvidia", name) for folder in sys.path for name in names)
    return list(dict.fromkeys(path.absolute() for path in candidates if os.path.isfile(path)))


def _driver_major_version() -> int:
    """0 without a driver. Asking does not initialize CUDA, so forking stays safe."""
    version = ctypes.c_int()
    with contextlib.suppress(OSError):
        ctypes.CDLL(_DRIVER).cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000
