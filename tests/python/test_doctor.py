"""`glassdnn doctor`, on broken set-ups in temporary folders."""

import json
import re

import pytest
from broken_setups import Setup, place, windows_binary
from glassdnn.doctor.binaries import read_binary
from glassdnn.doctor.output import as_text
from harness import GLASSDNN, ROOT, check, run

pytestmark = pytest.mark.usefixtures("library")


@pytest.fixture
def linux(tmp_path, stand_in):
    return Setup(tmp_path, stand_in)


@pytest.fixture
def windows(tmp_path, stand_in, monkeypatch):
    monkeypatch.setenv("GLASSDNN_LIBRARY", str(tmp_path / "none"))
    return Setup(tmp_path, stand_in, windows=True)


def findings(report):
    """By severity and code, without those of every machine that lacks a GPU or glassdnn."""
    found = {}
    for each in report.findings:
        if each.code not in ("no-driver", "no-glassdnn"):
            key = f"{each.severity} {each.code}"
            found[key] = found.get(key, "") + f"{each.message} {each.fix}\n"
    return found


def test_a_sound_setup_has_no_findings(linux, library):
    wheel = linux.wheel()
    linux.torch()
    report = linux.examine(imports=True)
    assert findings(report) == {}
    text = as_text(report)
    assert f"for CUDA 12.8 needs cuDNN 9.10.2, and would load 9.10.2 for CUDA 12 at {wheel}" in text
    assert f"right on cpu with {library}" in text


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_library_path_shadows_a_runpath_but_not_an_rpath(linux, tags):
    wheel = linux.wheel()
    linux.torch(tags=tags)
    old = linux.cudnn(linux.root / "module", 90100)
    linux.add_to_path(old.parent)
    report = linux.examine()
    found = findings(report)
    if tags == "--enable-new-dtags":
        assert (report.clients[0].loads, list(found)) == (old, ["error cudnn-too-old"])
        assert (
            f"needs 9.10.2. Take {old.parent} out of LD_LIBRARY_PATH"
            in found["error cudnn-too-old"]
        )
    else:
        assert (report.clients[0].loads, list(found)) == (wheel, ["error mixed"])
        assert f"would open {old.parent}/libcudnn_graph.so.9" in found["error mixed"]


def test_an_import_shows_what_really_loads(linux, other_cudnn):
    linux.wheel()
    linux.torch(code=f"import ctypes; ctypes.CDLL('{other_cudnn}')")
    report = linux.examine(imports=True)
    assert (report.clients[0].loads, report.clients[0].seen) == (other_cudnn, True)
    assert "which is cuDNN 9.0.0" in findings(report)["error cudnn-too-old"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise OSError('no libfoo')", "OSError: no libfoo"),
        ("import os, sys; print('dying', file=sys.stderr); os._exit(7)", "status 7. dying"),
        ("import time; time.sleep(60)", "no answer in 1 seconds"),
    ],
)
def test_a_framework_that_fails_to_import_is_still_described(linux, code, cause):
    linux.torch(code=code)
    linux.host.probe_seconds = 1 if "sleep" in code else 60
    found = findings(linux.examine(imports=True))
    assert cause in found["error import-fails"]
    assert 'pip install "nvidia-cudnn-cu12>=9.10.2,<10"' in found["error cudnn-not-found"]


def test_each_framework_has_its_own_way_to_a_library(linux):
    wheel, system = linux.wheel(), linux.cudnn(linux.system, 91200)
    linux.package(
        "jax-cuda12-plugin", "0.7.0", 'nvidia-cudnn-cu12<10.0,>=9.8; extra == "with-cuda"'
    )
    linux.package("onnxruntime-gpu", "1.22.0", 'nvidia-cudnn-cu12~=9.0; extra == "cudnn"')
    linux.package("tensorflow", "2.15.0")
    notes = "[('cuda_version', '12.2'), ('cudnn_version', '8'), ('is_cuda_build', True)]"
    place(linux.site / "tensorflow/python/platform/build_info.py", notes)
    report = linux.examine()
    assert [
        (each.name, str(each.cuda), str(each.needs), each.loads) for each in report.clients
    ] == [
        ("JAX", "12", "9.8", wheel),
        ("TensorFlow", "12.2", "8", None),
        ("ONNX Runtime", "12", "9.0", system),
    ]
    found = findings(report)
    assert list(found) == ["error cudnn-not-found"]
    assert "libcudnn.so.8. Start it with `glassdnn run`." in found["error cudnn-not-found"]


def test_a_framework_newer_than_glassdnn(linux, library):
    linux.torch(needs="9.98.0.1")
    report = linux.examine(enabled=True)
    assert report.clients[0].loads == library
    assert "GLASSDNN_REPORT_VERSION" not in findings(report)["error newer-than-glassdnn"]


def test_two_wheels_in_one_folder(linux):
    linux.wheel(91002, 12)
    linux.wheel(91900, 13)
    linux.torch()
    found = findings(linux.examine())
    assert list(found) == ["error mixed", "warning cudnn-other-cuda"]
    assert "pip uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13" in found["error mixed"]


def test_copies_made_by_hand(linux):
    mixed = linux.cudnn(linux.root / "usr/local/cuda-12.4/lib64", 90100).parent
    for part, version in (("ops", "9.1.0"), ("cnn", "9.5.1")):
        link = mixed / f"libcudnn_{part}.so.9"
        link.unlink()
        link.symlink_to(place(mixed / f"libcudnn_{part}.so.{version}"))
    headers = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 5\n#define CUDNN_PATCHLEVEL 1\n"
    place(mixed.parent / "include/cudnn_version.h", headers)
    linux.add_to_path(mixed)
    (linux.cudnn(linux.system, 91200).parent / "libcudnn_adv.so.9").unlink()
    cut = linux.cudnn(linux.root / "opt/cuda/lib", 8907)
    cut.write_bytes(cut.read_bytes()[:600])
    report = linux.examine()
    found = findings(report)
    assert [str(toolkit.version) for toolkit in report.toolkits] == ["12.4", "None"]
    assert "mixes files of cuDNN 9.1.0 and 9.5.1" in found["warning mixed"]
    assert "is cuDNN 9.1.0, but the headers beside it are 9.5.1" in found["warning mixed"]
    assert "lacks libcudnn_adv.so.9." in found["warning incomplete"]
    assert f"{cut} does not load" in found["warning cudnn-broken"]
    assert f"(9.1.0) hides {linux.system}" in found["warning shadowed"]
    assert not report.has_errors


@pytest.mark.parametrize(
    ("driver", "capability", "status", "cuda", "finding", "text"),
    [
        (12040, 75, 0, "13.0", "error driver-too-old", "driver 580 or later"),
        (11040, 75, 0, "11.8", "warning driver-too-old", "glassdnn needs 12"),
        (13000, 61, 0, "13.0", "error card-too-old", "lacks the Test Card"),
        (13000, 61, 0, "12.6", "warning no-nvrtc", "nvidia-cuda-nvrtc-cu12>=12.1"),
        (12080, 120, 0, "12.4", "warning card-too-new", "CUDA 12.8 or later"),
        (12080, 75, 0, "12.4", "warning toolkit-too-new", "cuda-13.0 is CUDA 13.0"),
        (12080, 75, 100, "12.4", "warning no-gpu", "nvidia-smi"),
        (12080, 75, 803, "12.4", "error driver-broken", "kernel module"),
        (0, 75, 34, "12.4", "error driver-stub", "stubs folder"),
    ],
)
def test_driver_and_card(linux, driver, capability, status, cuda, finding, text):
    linux.driver(driver, capability, status)
    linux.library(linux.root / "usr/local/cuda-13.0/lib64/libnvrtc.so.13", 13, 75)
    linux.package("torch", "2.8.0")
    place(linux.site / "torch/version.py", f"cuda = '{cuda}'")
    report = linux.examine()
    assert text in findings(report)[finding]
    card = f"Test Card, compute capability {capability / 10}, 6144 MiB"
    assert (card in as_text(report)) == (status == 0)


@pytest.mark.parametrize("capability", [61, 70, 75, 90, 100, 103, 120])
def test_cards_on_which_we_expect_to_be_slower(linux, capability):
    linux.driver(13000, capability)
    found = findings(linux.examine())
    assert ("note slower-card" in found) == (capability in (61, 70, 100, 103))


def test_another_compiler_serves_a_card_that_the_chosen_one_lacks(linux):
    linux.driver(13000, 70)
    linux.host.environ["GLASSDNN_NVRTC"] = str(linux.library(linux.root / "nvrtc.so", 13, 75))
    assert "warning no-nvrtc" in findings(linux.examine())
    linux.library(linux.root / "wheel/libnvrtc.so.12", 12, 50, 1)
    linux.host.environ["GLASSDNN_NVRTC_PATH"] = str(linux.root / "wheel")
    assert "warning no-nvrtc" not in findings(linux.examine())


def test_a_program_that_needs_cudnn_8_through_a_library(linux):
    folder = linux.root / "app"
    cudnn = linux.cudnn(folder, 8907)
    linking = ("-Wl,--no-as-needed,--disable-new-dtags", f"-L{folder}")
    check(
        "cc",
        "-shared",
        "-xc",
        "/dev/null",
        *linking,
        "-l:libcudnn.so.8",
        "-o",
        folder / "libdnn.so",
    )
    program = (*linking, "-ldnn", "-Wl,-rpath,$ORIGIN", "-o", folder / "app")
    check("cc", "-xc", "-", *program, input="int main() {}")
    report = linux.examine(folder / "app")
    assert (report.clients[0].loads, list(findings(report))) == (cudnn, [])


def test_windows_installer_that_is_not_in_path(windows):
    files = windows.root / "Program Files"
    place(files / "NVIDIA GPU Computing Toolkit/CUDA/v12.6/bin/nvrtc64_120_0.dll")
    dll = windows.cudnn(files / "NVIDIA/CUDNN/v9.5/bin/12.6", 90500)
    program = place(windows.root / "app/app.exe", windows_binary("KERNEL32.dll", "CUDNN64_9.DLL"))
    report = windows.examine(program)
    assert [str(each.version) for each in report.toolkits + report.cudnn] == ["12.6", "9.5"]
    assert len(report.nvrtc) == 1
    assert findings(report) == {
        "error cudnn-not-found": f"{program} would not find cudnn64_9.dll. "
        f"Put {dll.parent} first in PATH.\n"
    }
    windows.add_to_path(f'"{dll.parent}"')
    assert findings(windows.examine(program)) == {}
    place(windows.system / "cudnn_ops64_9.dll")
    assert (
        f"Delete the cuDNN files in {windows.system}"
        in findings(windows.examine(program))["error mixed"]
    )


def test_windows_frameworks(windows):
    windows.torch()
    bundled = windows.cudnn(windows.site / "torch/lib", 90100)
    windows.add_to_path(windows.cudnn(windows.root / "tools/cuda/bin", 90500).parent)
    windows.package("tensorflow", "2.10.1")
    notes = "[('cuda_version', '64_112'), ('cudnn_version', '64_8'), ('is_cuda_build', True)]"
    place(windows.site / "tensorflow/python/platform/build_info.py", notes)
    report = windows.examine()
    torch, tensorflow = report.clients
    assert (torch.needs, torch.loads, tensorflow.cuda) == ((9,), bundled, (11, 2))
    found = findings(report)
    assert list(found) == ["error cudnn-not-found"]
    assert "TensorFlow would not find cudnn64_8.dll" in found["error cudnn-not-found"]


def test_a_file_that_is_cut_short_is_no_binary(stand_in, tmp_path):
    for whole in (stand_in.read_bytes(), windows_binary("cudnn64_9.dll")):
        assert read_binary(place(tmp_path / "file", whole)).needed
        for size in range(0, 600, 7):
            assert read_binary(place(tmp_path / "file", whole[:size])) is None


def test_a_wrong_convolution_is_an_error(linux, library, monkeypatch):
    source = "int cudnnConvolutionForward(void) { return 0; }"
    lazy = linux.root / "lazy.so"
    linking = ("-Wl,--no-as-needed", library, f"-Wl,-rpath,{library.parent}")
    check("cc", "-shared", "-xc", "-", "-xnone", *linking, "-o", lazy, input=source)
    monkeypatch.setenv("GLASSDNN_LIBRARY", str(lazy))
    assert "64 of 64 results are wrong" in findings(linux.examine())["error convolution-fails"]


def test_the_command_prints_json_and_fails_on_an_error(client, other_cudnn):
    env = {
        "GLASSDNN_TIER": "fast",
        "GLASSDNN_CACHE_DIR": ROOT / "LICENSE/x",
        "GLASSDNN_LOGFILE": "x",
    }
    result = run(*GLASSDNN, "doctor", client, "--json", "--no-import", env=env)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert (report["clients"][-1]["needs"], report["clients"][-1]["loads"]) == (
        "9",
        str(other_cudnn),
    )
    found = {each["code"]: each["message"] + each["fix"] for each in report["findings"]}
    assert "GLASSDNN_TIER: 'fast' is not one of" in found["bad-setting"]
    assert "Rename GLASSDNN_LOGFILE to GLASSDNN_LOG_FILE." in found["unknown-setting"]
    assert "LICENSE/x cannot be written" in found["cache-unwritable"]


@pytest.mark.parametrize(("mode", "is_unsafe"), [(0o755, False), (0o775, True), (0o757, True)])
def test_a_cache_that_others_can_write(tmp_path, mode, is_unsafe):
    tmp_path.chmod(mode)
    result = run(*GLASSDNN, "doctor", "--json", "--no-import", env={"GLASSDNN_CACHE_DIR": tmp_path})
    codes = {each["code"] for each in json.loads(result.stdout)["findings"]}
    assert ("cache-unsafe" in codes) == is_unsafe


def test_the_manual_explains_every_finding():
    sources = "".join(path.read_text() for path in (ROOT / "python/glassdnn/doctor").glob("*.py"))
    codes = set(re.findall(r'Finding\(\s*[^,]+,\s*"([a-z-]+)"', sources))
    manual = (ROOT / "docs/troubleshooting.md").read_text()
    assert codes == set(re.findall(r"^\| `([a-z-]+)` \| [EWN]", manual, re.MULTILINE))
