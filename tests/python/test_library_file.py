"""The shared object looks like cuDNN to the dynamic linker, and every export answers."""

import itertools
import re
import sys

import pytest
from api_probe import declared_names
from harness import ROOT, check

PARTS = ("graph", "ops", "cnn", "adv", "heuristic", "engines_precompiled")


@pytest.fixture(scope="module")
def public_functions():
    return declared_names(ROOT / "include/glassdnn.h").functions


def dynamic_entries(library, tag):
    listing = check("readelf", "--dynamic", library, env={"LC_ALL": "C"})
    return re.findall(rf"\({tag}\).*\[(.*)\]", listing)


def test_exports_exactly_the_public_functions_under_cudnns_symbol_version(
    library, public_functions
):
    listing = check("nm", "--dynamic", "--defined-only", "--with-symbol-versions", library)
    # The version's own name is an absolute symbol.
    exported = {name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"}
    assert exported == {f"{name}@@libcudnn.so.9" for name in public_functions}


def test_soname_is_cudnns(library):
    assert dynamic_entries(library, "SONAME") == ["libcudnn.so.9"]


def test_links_no_cuda_library(library):
    needed = dynamic_entries(library, "NEEDED")
    assert "libc.so.6" in needed
    assert [name for name in needed if name.startswith(("libcu", "libnv"))] == []


def test_parts_of_other_versions_on_the_search_path_stay_unloaded(library, other_cudnn, tmp_path):
    (tmp_path / "part.c").write_text("__attribute__((constructor)) void f() { __builtin_trap(); }")
    check("cc", "-shared", "-fPIC", "part.c", "-o", "part.so", cwd=tmp_path)
    for part, version in itertools.product(PARTS, ("9", "9.1.0", "9.19.0")):
        (tmp_path / f"libcudnn_{part}.so.{version}").symlink_to("part.so")
    program = f"""
import ctypes
ctypes.CDLL("{library}", ctypes.RTLD_GLOBAL)
from op_tensor import *
print(cudnn.cudnnGetVersion(), op_tensor(SQRT, floats(9))[0])
"""
    env = {"LD_LIBRARY_PATH": f"{tmp_path}:{other_cudnn.parent}", "GLASSDNN_DEVICE": "cpu"}
    output = check(sys.executable, "-c", program, env=env, cwd=ROOT / "tests/python")
    assert output == "92900 3.0\n"


def documented_names():
    """The functions in the second column of docs/api.md's table of them."""
    section = (ROOT / "docs/api.md").read_text().split("## Functions\n")[1].split("\n#")[0]
    cells = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    names = []
    for pattern in re.findall(r"`([^`]+)`", " ".join(cells)):
        choices = [part.split(",") for part in re.split("[{}]", pattern)]
        names += ["cudnn" + "".join(parts) for parts in itertools.product(*choices)]
    return sorted(names)


def test_the_manual_lists_each_function_once(public_functions):
    assert documented_names() == sorted(n for n in public_functions if n.startswith("cudnn"))
