"""`glassdnn run` and programs that open cuDNN themselves, as Paddle does."""

import shutil

import pytest
from compare_headers import our_parts
from harness import API_VERSION, GLASSDNN, ROOT, check, run

pytestmark = pytest.mark.usefixtures("library")
RUN = (*GLASSDNN, "run")
OURS = f"{API_VERSION}\n"

# Prints the version of each library that its arguments name.
OPENER = r"""
#include <dlfcn.h>
#include <stdio.h>
int main(int count, char** names) {
  for (int index = 1; index < count; ++index) {
    void* library = dlopen(names[index], RTLD_LAZY | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    printf("%zu\n", ((size_t (*)(void))dlsym(library, "cudnnGetVersion"))());
    dlclose(library);
  }
}
"""


@pytest.fixture(scope="module")
def built_opener(tmp_path_factory):
    program = tmp_path_factory.mktemp("opener") / "opener"
    runpath = "-Wl,--enable-new-dtags,-rpath,$ORIGIN/own"
    check("cc", "-xc", "-", runpath, "-ldl", "-o", program, input=OPENER)
    return program


@pytest.fixture
def opener(built_opener, tmp_path):
    (tmp_path / "own").mkdir()
    return shutil.copy(built_opener, tmp_path)


def make_library(path, soname, version):
    source = f"unsigned long cudnnGetVersion(void) {{ return {version}; }}"
    check("cc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-xc", "-", "-o", path, input=source)
    return path


def test_every_file_of_cudnn_9_is_redirected(opener, other_cudnn, tmp_path):
    names = ["libcudnn.so.9", "libcudnn.so.9.29.0", "libcudnn-1a2b3c4d.so.9.1.0", "libcudnn.so"]
    names += [f"libcudnn_{part}.so{end}" for part in our_parts() for end in ("", ".9")]
    paths = [shutil.copy(other_cudnn, tmp_path / name) for name in names]
    assert check(opener, *paths) == "90000\n" * len(paths)
    result = run(*RUN, opener, *paths)
    assert (result.stdout, result.stderr) == (OURS * len(paths), "")


def test_a_part_that_was_opened_satisfies_a_library_that_links_it(opener, tmp_path):
    part = make_library(tmp_path / "libcudnn_graph.so.9", "libcudnn_graph.so.9", 90000)
    user = tmp_path / "libuser.so"
    check("cc", "-shared", "-Wl,--no-as-needed", part, "-o", user)
    assert check(*RUN, opener, part, user) == f"{OURS}90000\n"


def test_nvidias_files_need_not_exist(opener):
    names = ("/no/such/libcudnn.so.9", "/no/such/libcudnn.so", "libcudnn_ops.so.9")
    assert check(*RUN, opener, *names) == OURS * 3


@pytest.mark.parametrize(("major", "ours"), [(8, 8907), (7, 7605)])
def test_an_old_version_is_redirected_to_ours_of_that_version(opener, tmp_path, major, ours):
    make_library(tmp_path / "own/libcudnn.so", f"libcudnn.so.{major}", 1)
    names = [f"libcudnn{kind}.so.{major}" for kind in ("", "_ops_infer", "-1a2b")]
    result = run(*RUN, opener, "libcudnn.so", f"/no/such/libcudnn.so.{major}.0.1", *names)
    assert (result.stdout, result.stderr) == (f"{ours}\n" * 5, "")


@pytest.mark.parametrize("name", ["libcudnn.so", "libcudnn.so.6", "own/libcudnn.so"])
def test_cudnn_6_is_left_alone_and_named_once(opener, tmp_path, name):
    make_library(tmp_path / "own" / name.removeprefix("own/"), "libcudnn.so.6", 6021)
    result = run(*RUN, opener, name, name, cwd=tmp_path)
    assert result.stdout == "6021\n6021\n"
    assert result.stderr.count(f"opens {name}, which is libcudnn.so.6.") == 1


@pytest.mark.parametrize("name", ["libother.so.9", "libcudnn_plugin.so", "libcudnn_x.so.90"])
def test_other_libraries_are_still_found_by_the_callers_runpath(opener, tmp_path, name):
    make_library(tmp_path / "own" / name, name, 7)
    result = run(*RUN, opener, name, f"$ORIGIN/own/{name}")
    assert (result.stdout, result.stderr) == ("7\n7\n", "")


@pytest.mark.parametrize("name", ["libnone.so", "/no/such/libcudnn.so.6"])
def test_a_failure_keeps_its_message(opener, name):
    result = run(*RUN, opener, name)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith(f"{name}: cannot open shared object file")


def test_nothing_is_redirected_without_glassdnn(opener, other_cudnn, library):
    alone = {"LD_PRELOAD": library.with_name("libglassdnn_redirect.so")}
    result = run(opener, other_cudnn, env=alone)
    assert (result.stdout, result.stderr) == ("90000\n", "")


def test_run_says_when_it_cannot_redirect(client, library, tmp_path):
    shutil.copytree(ROOT / "python/glassdnn", tmp_path / "glassdnn")
    env = {"PYTHONPATH": tmp_path, "GLASSDNN_LIBRARY": shutil.copy(library, tmp_path)}
    result = run(*RUN, client, env=env)
    assert result.stdout == str(API_VERSION)
    assert "opens cuDNN by its path will not get glassdnn" in result.stderr
