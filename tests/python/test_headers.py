"""include/ declares exactly what NVIDIA's headers do, in C and C++, with or without CUDA's."""

import os
import shutil
from pathlib import Path

import pytest
from api_probe import declared_names, describe, differences, headers_in
from compare_headers import PACKAGE, download, unpack_headers
from glassdnn.doctor.inventory import header_version
from harness import ROOT, check

INCLUDE = ROOT / "include"
NO_CUDA = ("-DGLASSDNN_NO_CUDA_HEADERS",)
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{INCLUDE}")
CUDA_INCLUDE = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "include")
WITH_CUDA = ("-isystem", CUDA_INCLUDE)


@pytest.fixture(scope="module")
def nvidia_include(pytestconfig, tmp_path_factory):
    version = header_version(INCLUDE)
    for folder in (CUDA_INCLUDE, Path("/usr/include"), *Path("/usr/include").glob("*-linux-gnu")):
        if header_version(folder) == version and not (folder / "glassdnn.h").exists():
            return folder
    if not pytestconfig.getoption("--run-slow"):
        pytest.skip(f"NVIDIA's cuDNN {version} is not installed: pass --run-slow to download it")
    folder = tmp_path_factory.mktemp("nvidia")
    wheel = download(f"{PACKAGE}=={version}.*", folder)
    headers = unpack_headers(wheel, folder / "include")
    wheel.unlink()
    return headers


@pytest.fixture(scope="module")
def ours():
    return describe(INCLUDE)


def test_values_layouts_and_signatures_are_nvidias(ours, nvidia_include):
    assert differences(ours, describe(nvidia_include)) == {}


@pytest.mark.parametrize("header", [path.name for path in headers_in(INCLUDE)])
def test_each_header_declares_the_same_names_as_nvidias(nvidia_include, header):
    assert declared_names(INCLUDE / header) == declared_names(nvidia_include / header)


def test_the_comparison_sees_each_kind_of_change(ours, tmp_path):
    edits = {
        "CUDNN_DATA_HALF = 2": "CUDNN_DATA_HALF = 22",
        "CUDNN_DIM_MAX 8": "CUDNN_DIM_MAX 8U",
        "% 1000": "% 2000",
        "int reserved[15]": "int reserved[14]",
        "cudnnAddTensor(cudnnHandle_t handle, const": "cudnnAddTensor(cudnnHandle_t handle,",
        "cudnnStatus_t cudnnOpsVersionCheck(void);": "",
        "size_t cudnnGetVersion": "CUDNN_DEPRECATED size_t cudnnGetVersion",
    }
    changed = shutil.copytree(INCLUDE, tmp_path / "include")
    for header in changed.rglob("*.h"):
        for old, new in edits.items():
            header.write_text(header.read_text().replace(old, new))
    assert differences(ours, describe(changed)).keys() == {
        ("enumerator", "CUDNN_DATA_HALF"),
        ("macro", "CUDNN_DIM_MAX"),
        ("macro", "CUDNN_STATUS_SPECIFIC_ERROR(3007)"),
        ("field", "cudnnDebug_t.reserved"),
        ("function", "cudnnAddTensor"),
        ("function", "cudnnOpsVersionCheck"),
        ("deprecation", "cudnnGetVersion"),
    }


@pytest.mark.parametrize("compiler", ["cc -x c -std=c99", "c++ -x c++ -std=c++11"])
def test_each_header_compiles_alone_without_cuda(compiler, tmp_path):
    sources = []
    for number, header in enumerate(INCLUDE.rglob("*.h")):
        sources.append(tmp_path / f"{number}.c")
        sources[-1].write_text(f'#include "{header}"\ntypedef int not_empty;\n')
    check(*compiler.split(), *STRICT, *NO_CUDA, *sources)


def test_cudnn_h_brings_in_the_cuda_runtime_where_it_exists():
    if not (CUDA_INCLUDE / "cuda_runtime_api.h").is_file():
        pytest.skip("no CUDA toolkit")
    source = "#include <glassdnn.h>\ncudaError_t wait(void) { return cudaDeviceSynchronize(); }\n"
    check("cc", "-x", "c", *STRICT, *WITH_CUDA, "-", input=source)
