"""`glassdnn cache`: the folder of compiled kernels."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from glassdnn.paths import WINDOWS, GlassdnnError

# The folder may be the user's own. These rules are those of the library's disk_cache.cpp.
_KERNEL = re.compile("[0-9a-f]{32}-nvrtc")
_DEFAULT_LIMIT_MIB = 1024
_LARGEST_LIMIT_MIB = 1 << 30


def cache_folder(environ: Mapping[str, str] = os.environ) -> Path | None:
    """Where the library keeps kernels, if anywhere."""
    if own := environ.get("GLASSDNN_CACHE_DIR"):
        return Path(own).absolute()
    if WINDOWS:
        return Path(local, "glassdnn") if (local := environ.get("LOCALAPPDATA")) else None
    if (shared := environ.get("XDG_CACHE_HOME", "")).startswith("/"):
        return Path(shared, "glassdnn")
    return Path(environ["HOME"], ".cache/glassdnn") if environ.get("HOME") else None


def show() -> str:
    folder, limit = _required_folder(), _limit_mib()
    sizes = _kernels(folder).values()
    return f"{folder}: {_amount(len(sizes), sum(sizes))} of at most {limit} MiB"


def clear() -> str:
    """Safe while programs run: they compile again what they miss."""
    folder = _required_folder()
    kernels = _kernels(folder)
    for path in kernels:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise GlassdnnError(f"cannot delete {path}: {error.strerror}") from error
    return f"{folder}: deleted {_amount(len(kernels), sum(kernels.values()))}"


def _required_folder() -> Path:
    if folder := cache_folder():
        return folder
    raise GlassdnnError("there is no cache, because HOME is unset: set GLASSDNN_CACHE_DIR")


def _limit_mib() -> int:
    text = os.environ.get("GLASSDNN_CACHE_LIMIT_MIB") or str(_DEFAULT_LIMIT_MIB)
    if not re.fullmatch("[0-9]{1,10}", text) or not 1 <= int(text) <= _LARGEST_LIMIT_MIB:
        raise GlassdnnError(
            f"environment variable GLASSDNN_CACHE_LIMIT_MIB: '{text}' is not an integer "
            f"between 1 and {_LARGEST_LIMIT_MIB}"
        )
    return int(text)


def _kernels(folder: Path) -> dict[Path, int]:
    """With their sizes. Files that a killed writer left half written count too."""
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise GlassdnnError(f"cannot read the cache {folder}: {error.strerror}") from error
    sizes = {}
    for name in filter(_KERNEL.match, names):
        with contextlib.suppress(FileNotFoundError):
            sizes[folder / name] = (folder / name).lstat().st_size
    return sizes


def _amount(count: int, size: int) -> str:
    return f"{count} kernel{'' if count == 1 else 's'}, {size / 2**20:.1f} MiB"
