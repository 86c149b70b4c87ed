"""A release, built from the source distribution, works away from the source tree on glibc 2.28."""

import json
import platform
import sys
import tarfile
from importlib.metadata import distributions
from zipfile import ZipFile

import pytest
from harness import API_VERSION, BUILD, CREATE, ROOT, SIMULATED, check, run

TOOLCHAIN = ROOT / "build/manylinux"
PACKED = "softmax fwd x=fp32:16x10"

# It reaches the library through our dlopen, and makes it throw and catch.
PROGRAM = r"""
#include <cudnn.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#define CALL(function) ((__typeof__(function)*)dlsym(library, #function))
int main(void) {
  void* library = dlopen("/no/such/libcudnn.so.9", RTLD_NOW);
  printf("%s %zu %d", gnu_get_libc_version(), CALL(cudnnGetVersion)(), CALL(cudnnCreate)(NULL));
}
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    pack = f"from scikit_build_core.build import build_sdist; build_sdist({str(folder)!r})"
    check(sys.executable, "-c", pack, cwd=ROOT)
    check("tar", "-xf", *folder.glob("*.tar.gz"), "--strip-components=1", cwd=folder)
    # Optimizing would only make the test slower.
    unoptimized = "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"
    kernels = folder / "kernels.pack"
    tool = BUILD / "bin/glassdnn-kernels"
    check(tool, "pack", "--any-nvrtc", "--arch", 90, "--output", kernels, PACKED)
    options = (unoptimized, f"--config-settings=cmake.define.GLASSDNN_PACK={kernels}")
    check(ROOT / "scripts/build-release", ".", "build", "dist", *options, cwd=folder, timeout=3600)
    return folder / "dist"


@pytest.fixture(scope="module")
def package(dist, tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install = (sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check")
    check(*install, "--target", site, *dist.glob("*.whl"))
    return site / "glassdnn"


@pytest.mark.slow
def test_the_installed_package_works(package, client, tmp_path):
    command = package.parent / "bin/glassdnn"
    elsewhere = {"env": {"PYTHONPATH": package.parent, "GLASSDNN_LIBRARY": None}, "cwd": tmp_path}
    assert check(command, "--version", **elsewhere).endswith(f"at {package}/lib/libcudnn.so.9\n")
    assert check(command, "run", client, **elsewhere) == str(API_VERSION)
    assert "usage" in check(command, "bench", "--help", **elsewhere).lower()
    (installed,) = distributions(name="glassdnn", path=[str(package.parent)])
    (backend,) = installed.entry_points.select(group="torch_dynamo_backends", name="glassdnn")
    assert (package.parent / f"{backend.module.replace('.', '/')}.py").is_file()
    check("cc", "-fsyntax-only", "-x", "c", package / "include/glassdnn.h")
    layer = (package / "bin/glassdnn-bench", "--peer", "", "softmax fwd x=fp32:2x3")
    check(command, "profile", "--html", "page.html", *layer, **elsewhere)
    assert "softmax fwd" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_what_the_pack_has_is_never_compiled(dist, package, tmp_path):
    command = package.parent / "bin/glassdnn"
    env = {"PYTHONPATH": package.parent, "GLASSDNN_LIBRARY": None, "GLASSDNN_DEVICE": "cuda"}
    env |= {"LD_LIBRARY_PATH": SIMULATED.parent, "GLASSDNN_NVRTC": SIMULATED}
    env |= {"GLASSDNN_CACHE_DIR": tmp_path / "cache", "GLASSDNN_PRELOAD": tmp_path / "layers"}
    (tmp_path / "layers").write_text(PACKED)
    # The simulated driver would refuse the kernel if it were still compressed.
    check(command, "run", sys.executable, "-c", CREATE, env=env)
    key = (dist.parent / "kernels.pack.keys").read_text()[:32]
    assert [path for path in tmp_path.glob("cache/*") if path.name.startswith((key, "warm"))] == []
    both = (PACKED, PACKED.replace("fp32", "fp16"))
    assert "1 of 2 kernels" in run(command, "warm", *both, env=env).stderr


@pytest.mark.slow
def test_the_wheel_is_manylinux_and_keeps_its_cpp_library_private(dist, package):
    (wheel,) = dist.glob("*.whl")
    assert wheel.name.endswith(f"-py3-none-manylinux_2_28_{platform.machine()}.whl")
    with ZipFile(wheel) as archive:
        binaries = {name for name in archive.namelist() if archive.read(name)[:4] == b"\x7fELF"}
        assert any(name.endswith("/LICENSE.third-party") for name in archive.namelist())
    exports = {
        "glassdnn/bin/glassdnn-bench": (),
        "glassdnn/bin/glassdnn-warm": (),
        "glassdnn/lib/libcudnn.so.9": ("cudnn", "glassdnn", "libcudnn.so.9"),
        "glassdnn/lib/libcudnn.so.8": ("cudnn", "glassdnn", "libcudnn.so.8"),
        "glassdnn/lib/libcudnn.so.7": ("cudnn", "glassdnn", "libcudnn.so.7"),
        "glassdnn/lib/libglassdnn_unversioned.so": ("cudnn", "glassdnn"),
        "glassdnn/lib/libglassdnn_redirect.so": ("dlopen",),
    }
    assert binaries == exports.keys()
    for name, prefixes in exports.items():
        dynamic = check("readelf", "--dynamic", package.parent / name)
        assert [word for word in ("libstdc++", "zstd", "RPATH", "RUNPATH") if word in dynamic] == []
        listing = check("nm", "--dynamic", "--defined-only", package.parent / name)
        symbols = [line.split()[-1] for line in listing.splitlines()]
        assert [each for each in symbols if not each.startswith(prefixes)] == []


@pytest.mark.slow
def test_it_runs_on_glibc_2_28(package, tmp_path):
    (system,) = TOOLCHAIN.glob("*/sysroot/lib64")
    (loader,) = system.glob("ld-linux-*")
    old = (loader, "--inhibit-cache", "--library-path", f"{system}:{TOOLCHAIN}/lib")
    library = package / "lib/libcudnn.so.9"
    (compiler,) = TOOLCHAIN.glob("bin/*-gnu-gcc")
    check(compiler, f"-I{package}/include", "-xc", "-", "-ldl", cwd=tmp_path, input=PROGRAM)
    preload = {"LD_PRELOAD": f"{package}/lib/libglassdnn_redirect.so:{library}"}
    assert check(*old, tmp_path / "a.out", env=preload) == f"2.28 {API_VERSION} 2002"

    # The benchmark fails unless the result is right.
    env = {"GLASSDNN_LIBRARY": library, "GLASSDNN_DEVICE": "cpu", "GLASSDNN_THREADS": 2}
    problem = "conv fwd x=fp32:8x16x16x16 w=fp32:16x16x3x3"
    assert problem in check(*old, package / "bin/glassdnn-bench", "--peer", "", problem, env=env)


@pytest.mark.slow
def test_the_archive_has_the_links_that_the_wheel_cannot(dist):
    with tarfile.open(*dist.glob("*.tar.gz")) as archive:
        links = {each.name.rpartition("/")[2] for each in archive if each.issym()}
    assert {"libcudnn.so", "libcudnn_ext.so.9", "libcudnn_ops_infer.so.8"} <= links


@pytest.mark.parametrize(("build_type", "level"), [("", "-O1"), ("Release", "-O3")])
def test_only_a_development_build_optimizes_less(build_type, level, tmp_path):
    """pip's builds have the type Release."""
    options = (f"-DCMAKE_BUILD_TYPE={build_type}", "-DGLASSDNN_TESTS=OFF")
    check("cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *options, env={"CXXFLAGS": None})
    levels = {
        entry["file"]: [word for word in entry["command"].split() if word.startswith("-O")][-1]
        for entry in json.loads((tmp_path / "compile_commands.json").read_text())
    }
    assert levels[f"{ROOT}/src/plan/selection.cpp"] == level
    assert levels[f"{ROOT}/src/api/handle.cpp"] == level
    assert levels[f"{ROOT}/src/cpu/convolution.cpp"] == "-O3"
