"""libcudnn.so.8 and libcudnn.so.7 as files, and the ways in which programs reach them."""

import ctypes
import re
import shutil
import sys

import pytest
from api_probe import declared_names, describe, differences, headers_in
from compare_headers import download, unpack_headers
from harness import API_VERSION, GLASSDNN, ROOT, check, run

VERSIONS = {8: 8907, 7: 7605}
EACH_VERSION = pytest.mark.parametrize("major", VERSIONS)
TENSORFLOW = "libtensorflow_framework.so.2"
ACTIVATE = "import glassdnn; glassdnn.activate()"
EACH_WAY = pytest.mark.parametrize(
    ("prefix", "first"), [((*GLASSDNN, "run"), "pass"), ((), ACTIVATE)], ids=["run", "activate"]
)


def old(library, major):
    return library.with_name(f"libcudnn.so.{major}")


def shared(path, source, *flags):
    check("cc", "-shared", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", path, input=source)
    return path


def nvidias(folder, major):
    """A stand-in, which reports version 1."""
    name = f"libcudnn.so.{major}"
    (folder / "map").write_text(f"{name} {{ global: *; }};")
    source = "long cudnnGetVersion(void) { return 1; } int cudnnSetStream(void) { return -1; }"
    return shared(folder / name, source, f"-Wl,-soname,{name},--version-script,{folder}/map")


@EACH_VERSION
def test_it_exports_what_its_header_declares_and_each_is_served(library, major):
    declared = declared_names(ROOT / f"include/cudnn{major}/cudnn.h").functions
    assert len(declared) == {8: 264, 7: 231}[major]
    listing = check("nm", "-D", "--defined-only", "--with-symbol-versions", old(library, major))
    exported = {name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"}
    ours = {"glassdnnGetVersion", "glassdnnGetApiVersion"}
    assert exported == {f"{name}@@libcudnn.so.{major}" for name in declared | ours}
    assert f"[libcudnn.so.{major}]" in check("readelf", "--dynamic", old(library, major))
    assert old(library, major).stat().st_size < library.stat().st_size / 5

    main = ctypes.CDLL(str(library))
    find = main.glassdnnFindOldFunction
    assert [n for n in declared if not find(major, n.encode()) and not hasattr(main, n)] == []


def test_old_clients_find_their_functions(library):
    text = (ROOT / "tests/python/old_clients_functions.txt").read_text()
    names, cudnn = text.partition("\n")[2].split(), ctypes.CDLL(str(old(library, 7)))
    assert len(names) > 80
    assert [name for name in names if not hasattr(cudnn, f"cudnn{name}")] == []


@pytest.mark.slow
def test_the_headers_of_8_have_all_that_nvidias_do(tmp_path):
    theirs = unpack_headers(download("nvidia-cudnn-cu12==8.9.7.29", tmp_path), tmp_path / "include")
    ours = ROOT / "include/cudnn8"
    assert [path.name for path in headers_in(ours)] == [path.name for path in headers_in(theirs)]
    changes = differences(describe(ours), describe(theirs))
    lacking = {name for (kind, name), (_, their) in changes.items() if their}
    # Ours share the enumerations of cuDNN 9, which are longer.
    assert {name for name in lacking if not re.search("_TYPE_COUNTS?$", name)} == set()


@EACH_WAY
def test_three_versions_in_one_process_keep_their_own_statuses(library, tmp_path, prefix, first):
    source = """long cudnnGetVersion(void); int cudnnSetStream(void*, void*);
        long ask(void) { return cudnnGetVersion() * 10000 + cudnnSetStream(0, 0); }"""
    rpath = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    users = [
        str(shared(tmp_path / f"user{major}.so", source, nvidias(tmp_path, major), rpath))
        for major in (7, 9, 8)
    ]
    code = f"import ctypes; print(*(divmod(ctypes.CDLL(u).ask(), 10000) for u in {users}))"
    assert check(sys.executable, "-c", code) == "(0, 9999) (0, 9999) (0, 9999)\n"
    output = check(*prefix, sys.executable, "-c", f"{first}; {code}")
    assert output == f"(7605, 3) ({API_VERSION}, 2002) (8907, 3)\n"


@EACH_WAY
@EACH_VERSION
def test_tensorflows_stubs_get_their_version(library, tmp_path, major, prefix, first):
    """They are exported without a version, so ours take their calls."""
    source = f"""#include <dlfcn.h>
        long cudnnGetVersion(void) {{
          void* cudnn = dlopen("libcudnn.so.{major}", RTLD_LAZY);
          return ((long (*)(void))dlsym(cudnn, "cudnnGetVersion"))();
        }}
        long ask(void) {{ return cudnnGetVersion(); }}"""
    client = shared(tmp_path / "client.so", source, "-ldl", f"-Wl,-soname,{TENSORFLOW}")
    code = f"{first}; import ctypes; print(ctypes.CDLL('{client}').ask())"
    assert check(*prefix, sys.executable, "-c", code) == f"{VERSIONS[major]}\n"


def test_another_librarys_own_definitions_stay_unused(library, tmp_path):
    source = "long cudnnGetVersion(void) { return 1; } long ask(void) { return cudnnGetVersion(); }"
    code = f"import ctypes; print(ctypes.CDLL('{shared(tmp_path / 'client.so', source)}').ask())"
    assert check(*GLASSDNN, "run", sys.executable, "-c", code) == f"{API_VERSION}\n"


def test_a_preloaded_wrapper_is_called_once_and_reaches_cudnn_9(library, tmp_path):
    source = """#define _GNU_SOURCE
        #include <dlfcn.h>
        long cudnnGetVersion(void) {
          return 1 + ((long (*)(void))dlsym(RTLD_NEXT, "cudnnGetVersion"))();
        }"""
    env = {"LD_PRELOAD": shared(tmp_path / "wrapper.so", source, "-ldl")}
    code = "import ctypes; print(ctypes.CDLL(None).cudnnGetVersion())"
    assert check(*GLASSDNN, "run", sys.executable, "-c", code, env=env) == f"{API_VERSION + 1}\n"


def test_activating_after_an_old_cudnn_was_loaded_is_too_late(library, tmp_path):
    code = f"import ctypes; ctypes.CDLL('{nvidias(tmp_path, 8)}'); {ACTIVATE}"
    assert "came too late" in run(sys.executable, "-c", code).stderr


def test_a_link_leads_to_the_main_library_and_a_lone_copy_says_what_it_lacks(library, tmp_path):
    code = "import ctypes as c, os; d = c.CDLL('./libcudnn.so.8'); os.chdir('/'); "
    code += "print(d.cudnnSetStream(0, 0), d.cudnnGetStream(0, 0))"
    nvidias(tmp_path, 9)
    (tmp_path / "libcudnn.so.8").symlink_to(old(library, 8))
    assert check(sys.executable, "-c", code, cwd=tmp_path) == "3 3\n"
    (tmp_path / "libcudnn.so.8").unlink()
    shutil.copy(old(library, 8), tmp_path)
    result = run(sys.executable, "-c", code, cwd=tmp_path)
    assert result.stdout == "1 1\n"
    assert result.stderr.count("cuDNN 8 needs the libcudnn.so.9 of the same release") == 1


# Prints the workspace of the fastest algorithm, and of those within that and a byte less, and
# then a filter gradient's within 64, 8 and 1 MiB. It first convolves under each math type.
CONVOLUTION = r"""
#include <cudnn.h>
#include <stdio.h>
int main(void) {
  cudnnHandle_t h; cudnnTensorDescriptor_t x; cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t c; cudnnConvolutionFwdAlgo_t algo = 0;
  cudnnCreate(&h); cudnnCreateTensorDescriptor(&x); cudnnCreateFilterDescriptor(&w);
  cudnnCreateConvolutionDescriptor(&c);
  cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 32, 128, 28, 28);
  cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 128, 128, 3, 3);
  cudnnSetConvolution2dDescriptor(c, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  float one = 1;
  for (int math = 0; math < 3; ++math) {
    cudnnSetConvolutionMathType(c, math);
    cudnnConvolutionForward(h, &one, x, (void*)(1L << 32), w, (void*)(2L << 32), c, algo, 0, 0,
                            &one, x, (void*)(3L << 32));
  }
#if CUDNN_MAJOR == 7
  size_t most = 0, bytes = 0;
  for (int step = 0; step < 4; ++step) {
    int preference = step == 0 ? 1 : step == 3 ? 0 : 2;
    cudnnGetConvolutionForwardAlgorithm(h, x, w, c, x, preference, most + 1 - step, &algo);
    cudnnGetConvolutionForwardWorkspaceSize(h, x, w, c, x, algo, step == 0 ? &most : &bytes);
    printf("%zu ", step == 0 ? most : bytes);
  }
  cudnnConvolutionBwdFilterAlgo_t to_filter;
  cudnnSetConvolutionMathType(c, 0);
  for (size_t limit = 64 << 20; limit >= 1 << 20; limit /= 8) {
    cudnnGetConvolutionBackwardFilterAlgorithm(h, x, x, c, w, 2, limit, &to_filter);
    cudnnGetConvolutionBackwardFilterWorkspaceSize(h, x, x, c, w, to_filter, &bytes);
    printf("%zu ", bytes);
  }
#endif
}
"""


@pytest.mark.parametrize(("major", "rounds"), [(8, [1, 1, 1]), (7, [0, 0, 1])])
def test_convolutions_keep_their_versions_precision_and_limits(library, tmp_path, major, rounds):
    """On the simulated driver, whose engines have workspaces and use TF32."""
    flags = f"-I{ROOT}/include/cudnn{major}", f"-L{library.parent}/cudnn{major}", "-lcudnn"
    check("cc", "-xc", "-", *flags, cwd=tmp_path, input=CONVOLUTION)
    driver = ROOT / "build/tests/simulated_cuda"
    env = {
        "LD_LIBRARY_PATH": f"{driver}:{library.parent}",
        "GLASSDNN_NVRTC": driver / "libcuda.so.1",
        "GLASSDNN_CACHE_DIR": tmp_path,
        "GLASSDNN_DEVICE": "cuda",
        "GLASSDNN_LOG": 1,
    }
    result = run(tmp_path / "a.out", env=env)
    calls = [line for line in result.stderr.splitlines() if "engine=" in line]
    assert ["tf32" in call.split("|")[1] for call in calls] == rounds, result.stderr
    if major == 7:
        most, *others, ample, modest, none = map(int, result.stdout.split())
        assert ample > 8 << 20 >= modest > none == 0
        assert most > 0
        assert others == [most, 0, 0]
