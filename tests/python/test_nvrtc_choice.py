"""Which of several NVRTCs the library takes. They are stand-ins whose every compilation fails."""

import re

import pytest
from harness import ROOT, check, run

TOOL = ROOT / "build/bin/glassdnn-kernels"
UNUSED = ("CreateProgram", "DestroyProgram", "GetProgramLogSize", "GetProgramLog")
UNUSED += ("GetCUBINSize", "GetCUBIN", "GetPTXSize", "GetPTX")
SOURCE = """
int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = 2; return 0; }
int nvrtcGetSupportedArchs(int* list) { list[0] = OLDEST; list[1] = NEWEST; return 0; }
int nvrtcCompileProgram() { return 6; }
""" + "".join(f"int nvrtc{name}() {{ return 0; }}\n" for name in UNUSED)
ARCHITECTURES = {"12.0": (61, 90), "12.1": (61, 90), "12.8": (61, 120), "13.0": (90, 120)}


def compiler(folder, version):
    major, minor = version.split(".")
    oldest, newest = ARCHITECTURES[version]
    path = folder / version / f"libnvrtc.so.{major}"
    path.parent.mkdir()
    macros = f"-DMAJOR={major}", f"-DMINOR={minor}", f"-DOLDEST={oldest}", f"-DNEWEST={newest}"
    check("cc", "-shared", "-fPIC", "-xc", "-", *macros, "-o", path, input=SOURCE)
    return path


@pytest.mark.parametrize(
    ("named", "other", "architecture", "chosen"),
    [
        ("13.0", "12.1", 90, "13.0"),
        ("13.0", "12.1", 61, "12.1"),
        ("12.1", "13.0", 90, "12.1"),
        ("12.1", "12.8", 120, "12.8"),
        ("12.0", "12.1", 90, "12.1"),
    ],
)
def test_one_that_is_too_old_or_lacks_the_card_gives_way(
    named, other, architecture, chosen, tmp_path
):
    # A driver for CUDA 12 keeps the search from any NVRTC 13 that this machine has.
    driver = "int cuDriverGetVersion(int* version) { *version = 12080; return 0; }"
    check("cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1", input=driver)
    env = {
        "GLASSDNN_NVRTC": compiler(tmp_path, named),
        "GLASSDNN_NVRTC_PATH": f"/no/such:{compiler(tmp_path, other).parent}",
        "LD_LIBRARY_PATH": tmp_path,
    }
    result = run(TOOL, "compile", "--arch", architecture, "softmax fwd x=fp32:8x100", env=env)
    assert re.findall(r"NVRTC (\S+) could not compile", result.stdout) == [chosen], result.stderr
