"""Finds the driver, the toolkits, and the copies of NVRTC and cuDNN."""

import os
import re
from pathlib import Path

from glassdnn.doctor.host import Host, distinct, matching, names_in, text_of
from glassdnn.doctor.model import Card, Cudnn, Driver, Nvrtc, Toolkit, Version

# The part (as in "ops", or None for the main file) and the major version.
_CUDNN_SO = re.compile(r"libcudnn(?:_(\w+))?\.so\.(\d+)")
_CUDNN_DLL = re.compile(r"cudnn(?:_(\w+?))?64_(\d+)\.dll", re.IGNORECASE)
_NVRTC = re.compile(r"libnvrtc\.so\.\d+(\.\d+)?|nvrtc64_\d+_0\.dll", re.IGNORECASE)
_WHEEL = re.compile(r"(nvidia_cudnn_cu\d+)-(\d+\.\d+\.\d+).*\.dist-info")


def find_driver(host: Host) -> tuple[Driver, list[Card]]:
    answer = host.probe("driver")
    driver = Driver(
        cuda=_cuda_version(answer["version"]) if answer.get("version") else None,
        release=answer.get("release"),
        status=answer.get("status", 0),
        error=answer.get("error"),
    )
    cards = [
        Card(name, Version((major, minor)), memory >> 20)
        for name, major, minor, memory in answer.get("cards", [])
    ]
    return driver, cards


def find_toolkits(host: Host) -> list[Toolkit]:
    roots = [
        Path(value)
        for name, value in sorted(host.environ.items())
        if re.fullmatch(r"CUDA_(HOME|ROOT|PATH|PATH_V\w+)", name) and value
    ]
    if nvcc := host.find("nvcc.exe" if host.windows else "nvcc", host.folders_in("PATH")):
        roots.append(nvcc.resolve().parent.parent)
    if host.windows:
        roots += matching(_program_files(host), "NVIDIA GPU Computing Toolkit/CUDA/v*")
    else:
        roots += matching(host.root, "usr/local/cuda*", "opt/cuda*")
    return [
        Toolkit(root, _toolkit_version(root))
        for root in distinct(roots)
        if {"bin", "lib", "lib64"} & set(names_in(root))
    ]


def library_folders(host: Host, toolkits: list[Toolkit]) -> list[Path]:
    """Wherever NVIDIA's libraries are installed or copied to, in or out of the loader's reach."""
    folders = host.search_order()
    for site in host.python_paths:
        folders += matching(site, "nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*/", "torch/lib")
    roots = [toolkit.path for toolkit in toolkits]
    for name in ("CUDNN_PATH", "CUDNN_HOME", "CUDNN_ROOT", "CONDA_PREFIX"):
        roots += host.folders_in(name)
    if host.windows:
        roots += matching(_program_files(host), "NVIDIA/CUDNN/v*")
    # cuDNN 9's installer has a folder for each CUDA version, and CUDA 13 one for the processor.
    inside = ("bin", "bin/*/", "bin/*/*/", "Library/bin") if host.windows else ("lib64", "lib")
    for root in roots:
        folders += [root, *matching(root, *inside)]
    return folders


def find_nvrtc(host: Host, folders: list[Path]) -> list[Nvrtc]:
    """The one that GLASSDNN_NVRTC names comes first."""
    paths = [each / name for each in folders for name in filter(_NVRTC.fullmatch, names_in(each))]
    if chosen := host.environ.get("GLASSDNN_NVRTC"):
        paths.insert(0, Path(chosen))
    copies = []
    for path in distinct(paths):
        answer = host.probe("nvrtc", path)
        version = Version(answer.get("version", ())) or None
        copies.append(Nvrtc(path, version, answer.get("architectures", []), answer.get("error")))
    return copies


def cudnn_file(name: str) -> tuple[str | None, int] | None:
    """The part and the major version, if that is a name by which programs ask for cuDNN."""
    match = _CUDNN_SO.fullmatch(name) or _CUDNN_DLL.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def main_files(folder: Path) -> list[Path]:
    return [
        folder / name for name in names_in(folder) if (file := cudnn_file(name)) and not file[0]
    ]


def examine_cudnn(host: Host, path: Path) -> Cudnn:
    answer = host.probe("cudnn", path)
    _, major = cudnn_file(path.name) or (None, 9)
    label = labelled_version(path)
    version = answer.get("version") or (label if label and label[0] == major else [major])
    is_glassdnn = answer.get("glassdnn", False)
    cuda, implements = answer.get("cuda") or None, Version(answer.get("implements", ())) or None
    return Cudnn(path, Version(version), cuda, is_glassdnn, answer.get("error"), implements)


def labelled_version(path: Path) -> Version | None:
    """What a file's name, its wheel, its headers or its folder say."""
    wheels = list(cudnn_wheels(path.parent).values())
    folder = re.search(r"CUDNN[/\\]v(\d+\.\d+)", str(path))
    return (
        version_in_name(path)
        or (wheels[0] if len(wheels) == 1 else None)
        or header_version(path.parent.parent / "include")
        or (Version.parse(folder[1]) if folder else None)
    )


def version_in_name(path: Path) -> Version | None:
    match = re.search(r"\.so\.(\d+\.\d+\.\d+)$", os.path.realpath(path))
    return Version.parse(match[1]) if match else None


def header_version(folder: Path) -> Version | None:
    text = text_of(folder / "cudnn_version.h") or text_of(folder / "cudnn.h")
    numbers = re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d+)", text)
    return Version(map(int, numbers)) if len(numbers) == 3 else None


def cudnn_wheels(folder: Path) -> dict[str, Version]:
    """The installed wheels that write to this folder."""
    if folder.parts[-3:-1] != ("nvidia", "cudnn"):
        return {}
    matches = filter(None, map(_WHEEL.fullmatch, names_in(folder.parents[2])))
    return {match[1].replace("_", "-"): Version.parse(match[2]) for match in matches}


def _cuda_version(number: int) -> Version:
    return Version((number // 1000, number % 1000 // 10))


def _toolkit_version(root: Path) -> Version | None:
    if match := re.search(r"#define CUDA_VERSION +(\d+)", text_of(root / "include/cuda.h")):
        return _cuda_version(int(match[1]))
    match = re.fullmatch(r"(?:v|cuda-)(\d+\.\d+)", root.resolve().name)
    return Version.parse(match[1]) if match else None


def _program_files(host: Host) -> Path:
    return Path(host.environ.get("PROGRAMFILES", "C:/Program Files"))
