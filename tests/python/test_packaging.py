"""`cmake --install` gives a folder that C programs can use, wherever it is moved."""

import pytest
from compare_headers import our_parts
from harness import LIBRARY, check

PARTS = sorted(our_parts())
PROGRAM = """#include <glassdnn.h>
#include <stdio.h>
int main(void) { printf("%zu %d", cudnnGetVersion(), glassdnnGetVersion() != NULL); }
"""
OLD_PROGRAM = """#include <cudnn.h>
#include <stdio.h>
int main(void) { printf("%zu", cudnnGetVersion()); return cudnnGetVersion() != CUDNN_VERSION; }
"""
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(app C)
find_package(glassdnn 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app glassdnn::cudnn)
"""


@pytest.fixture(scope="module")
def prefix(library, tmp_path_factory):
    build = LIBRARY.parent.parent
    if not (build / "cmake_install.cmake").is_file():
        pytest.skip("the library is not in a build folder")
    folder = tmp_path_factory.mktemp("installed")
    check("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_cmake_package(prefix, tmp_path):
    (tmp_path / "app.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    check("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    check("cmake", "--build", "build", cwd=tmp_path)
    assert check(tmp_path / "build/app") == "92900 1"


def test_pkg_config_and_the_names_of_nvidias_parts(prefix, tmp_path):
    search = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = check("pkg-config", "--cflags", "--libs", "glassdnn", env=search).split()
    parts = [f"-lcudnn_{part}" for part in PARTS]
    check("cc", "-xc", "-", *parts, *flags, "-o", tmp_path / "app", input=PROGRAM)
    assert check(tmp_path / "app", env={"LD_LIBRARY_PATH": prefix / "lib"}) == "92900 1"
    for part in PARTS:
        assert (prefix / f"lib/libcudnn_{part}.so.9").resolve() == prefix / "lib/libcudnn.so.9"


@pytest.mark.parametrize(("major", "output"), [(8, "8907"), (7, "7605")])
def test_an_old_version_has_a_target_and_folders_of_its_own(prefix, tmp_path, major, output):
    (tmp_path / "app.c").write_text(OLD_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.replace("::cudnn", f"::cudnn{major}"))
    check("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    check("cmake", "--build", "build", cwd=tmp_path)
    assert check(tmp_path / "build/app") == output
    folders = f"-I{prefix}/include/cudnn{major}", f"-L{prefix}/lib/cudnn{major}"
    check("cc", "app.c", *folders, "-lcudnn", cwd=tmp_path)
    assert check(tmp_path / "a.out", env={"LD_LIBRARY_PATH": prefix / "lib"}) == output


def test_the_installed_benchmark_finds_its_library(prefix):
    env = {"GLASSDNN_LIBRARY": None, "GLASSDNN_DEVICE": "cpu"}
    output = check(prefix / "bin/glassdnn-bench", "softmax fwd x=fp32:2x3", env=env)
    assert f"at {prefix}/lib/libcudnn.so.9" in output
