"""Which cuDNN each framework and program needs, and which it would load.

The answers come from the installed files, so they hold for a framework that fails to import.
"""

import os
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from glassdnn.doctor.binaries import Binary, read_binary
from glassdnn.doctor.host import Host, matching, text_of
from glassdnn.doctor.inventory import cudnn_file, header_version
from glassdnn.doctor.model import Client, Version
from glassdnn.startup.sitecustomize import CUDNN_REQUIREMENT, DISTRIBUTIONS


@dataclass(frozen=True)
class _Framework:
    """Paths are relative to site-packages."""

    name: str
    module: str
    binaries: tuple[str, ...] = ()  # The file that opens cuDNN.
    build_notes: tuple[str, ...] = ()  # Text that may give the CUDA and cuDNN versions.
    headers: str = ""
    opens_wheel: bool = False  # By its full path, before any search.


_FRAMEWORKS = (
    _Framework(
        "PyTorch",
        "torch",
        binaries=("torch/lib/libtorch_cuda.so", "torch/lib/torch_cuda.dll"),
        build_notes=("torch/version.py",),
    ),
    _Framework("JAX", "jax", opens_wheel=True),
    _Framework(
        "TensorFlow",
        "tensorflow",
        binaries=("tensorflow/libtensorflow_framework.so.?",),
        build_notes=(
            "tensorflow/python/platform/build_info.py",
            "tensorflow/include/third_party/gpus/cuda/cuda_config.h",
        ),
        headers="tensorflow/include/third_party/gpus/cudnn/include",
    ),
    _Framework(
        "ONNX Runtime",
        "onnxruntime",
        binaries=("onnxruntime/capi/*onnxruntime_providers_cuda.*",),
        build_notes=("onnxruntime/capi/build_and_package_info.py",),
    ),
)


def find_frameworks(host: Host, preloaded: list[Path], imports: bool) -> list[Client]:
    """`preloaded` has the copies of cuDNN that Python has before any import."""
    paths = [str(path) for path in host.python_paths]
    clients = []
    for framework in _FRAMEWORKS:
        found = (
            distribution
            for name in DISTRIBUTIONS[framework.module]
            for distribution in metadata.distributions(name=name, path=paths)
            if re.search("^Version: ", distribution.read_text("METADATA") or "", re.MULTILINE)
        )
        if distribution := next(found, None):
            client = _from_files(host, framework, distribution)
            _predict(host, client, preloaded)
            if imports:
                _observe(host, framework, client)
            clients.append(client)
    return clients


def examine_program(host: Host, path: Path, preloaded: list[Path]) -> Client:
    """Follows what it links, breadth first as the loader does, to a file that links cuDNN."""
    client = Client(str(path))
    queue: list[tuple[Path, list[Path]]] = [(path, [path.parent] if host.windows else [])]
    names = set()
    for file, inherited in queue:
        binary = read_binary(file) or Binary()
        searches = host.search_order(binary, inherited)
        if needs := _linked_version(binary):
            client.needs, client.searches = needs, searches
            client.searches_first = host.searched_first(binary, inherited)
            break
        for name in binary.needed:
            if name not in names and (found := host.find(name, searches)):
                queue.append((found, [*binary.rpath, *inherited]))
            names.add(name)
    _predict(host, client, preloaded)
    return client


def _from_files(host: Host, framework: _Framework, distribution: metadata.Distribution) -> Client:
    client = Client(framework.name, distribution.version)
    site = Path(str(distribution.locate_file("")))
    notes = "\n".join(text_of(site / name) for name in framework.build_notes)
    if re.search(r"is_cuda_build\W+False|^cuda\b.*= None", notes, re.MULTILINE):
        return client

    files = matching(site, *framework.binaries)[:1]
    binary = (read_binary(files[0]) if files else None) or Binary()
    wheel_cuda, wheel_cudnn = _packaged_versions(distribution)
    client.cuda = _noted("(?:cuda|cuda_version|TF_CUDA_VERSION)", notes) or wheel_cuda
    client.needs = (
        (header_version(site / framework.headers) if framework.headers else None)
        # Wheels for Windows name the Linux wheel's requirements, but bring another release.
        or (None if host.windows else wheel_cudnn)
        or _linked_version(binary)
        or _noted("(?:cudnn_version|TF_CUDNN_VERSION)", notes)
        or (wheel_cudnn and Version(wheel_cudnn[:1]))
    )

    wheel = site / "nvidia/cudnn" / ("bin" if host.windows else "lib")
    beside = [file.parent for file in files]
    client.own_folders = [*beside, wheel]
    first = beside if host.windows else [wheel] if framework.opens_wheel else []
    client.searches = [*first, *host.search_order(binary)]
    client.searches_first = [*first, *host.searched_first(binary)]
    return client


def _packaged_versions(
    distribution: metadata.Distribution,
) -> tuple[Version | None, Version | None]:
    """CUDA's and cuDNN's, from the requirements or a version such as 0.4.20+cuda12.cudnn89."""
    if match := re.search(r"\+cuda(\d+)\.cudnn(\d)(\d+)", distribution.version):
        return Version.parse(match[1]), Version.parse(f"{match[2]}.{match[3]}")
    match = re.search(CUDNN_REQUIREMENT, "\n".join(distribution.requires or []))
    # jaxlib names the wheel in an extra, and is a build for the CPU all the same.
    if match and distribution.name != "jaxlib":
        return Version.parse(match[1]), Version.parse(match[2])
    return None, None


def _noted(key: str, notes: str) -> Version | None:
    """TensorFlow for Windows writes its versions as in DLL names: 64_112 for 11.2, and 64_8."""
    match = re.search(rf"\b{key}(?:: \S+ =)?[ '\":,=]+(64_)?(\d+(?:\.\d+)*)", notes)
    if match and match[1] and re.fullmatch(r"\d{3}", match[2]):
        return Version(divmod(int(match[2]), 10))
    return Version(Version.parse(match[2])[:2]) if match else None


def _linked_version(binary: Binary) -> Version | None:
    return next((Version(file[1:]) for file in map(cudnn_file, binary.needed) if file), None)


def _predict(host: Host, client: Client, preloaded: list[Path]) -> None:
    if client.needs:
        name = host.cudnn_name(client.needs[0])
        first = next((path for path in preloaded if path.name.startswith(name)), None)
        client.loads = first or host.find(name, client.searches)


def _observe(host: Host, framework: _Framework, client: Client) -> None:
    name = host.cudnn_name(client.needs[0] if client.needs else 9)
    answer = host.probe("framework", framework.module, name)
    client.error = answer.get("error")
    if client.needs and "built_for" in answer:
        client.needs = Version(answer["built_for"])
    if client.needs and "loaded" in answer:
        client.loads, client.seen = Path(os.path.abspath(answer["loaded"])), True
