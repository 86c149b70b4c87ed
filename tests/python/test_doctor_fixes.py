"""Each of the doctor's recommendations makes its finding go, and brings no new error."""

import os
import re

import pytest
from broken_setups import Setup, place, windows_binary
from doctor_remedies import follow, understand
from glassdnn import paths
from glassdnn.doctor.fixes import ALTERNATIVE, Fix
from harness import ROOT, check

pytestmark = pytest.mark.usefixtures("library")
CASES = []


def case(code, *fixes, windows=False):
    """Registers a function that breaks a machine, and returns any program to examine."""

    def register(damage):
        for index, fix in enumerate(fixes):
            name = f"{damage.__name__}-{fix.name}"
            CASES.append(pytest.param(damage, code, fixes, index, windows, id=name))
        return damage

    return register


def sound(setup, **torch):
    setup.torch(**torch)
    return setup.wheel()


def with_card(setup, driver, capability=75, cuda="12.8"):
    setup.driver(driver, capability)
    sound(setup, cuda=cuda)


def program_for(setup, copy):
    """It links `copy`, and has no search path of its own."""
    linking = ("-Wl,--no-as-needed", f"-L{copy.parent}", f"-l:{copy.name}")
    check("cc", "-xc", "-", *linking, "-o", setup.root / "app", input="int main() {}")
    return setup.root / "app"


@case("no-driver", Fix.INSTALL_DRIVER)
def no_driver(setup):
    setup.driver(0, status=100)


@case("driver-broken", Fix.REINSTALL_DRIVER)
def mismatched_driver(setup):
    setup.driver(12080, status=803)


@case("driver-broken", Fix.REINSTALL_DRIVER)
def damaged_driver(setup):
    place(setup.root / "driver/libcuda.so.1", "damaged")


@case("driver-stub", Fix.TAKE_OUT_STUBS)
def stub(setup):
    setup.driver(12080)
    setup.library(setup.root / "stubs/libcuda.so.1", 0, 34)
    setup.host.environ["LD_LIBRARY_PATH"] = f"{setup.root}/stubs:{setup.root}/driver"


@case("no-gpu", Fix.UNSET)
def hidden_card(setup):
    setup.driver(12080)
    setup.host.environ["CUDA_VISIBLE_DEVICES"] = ""


@case("driver-too-old", Fix.UPDATE_DRIVER)
def driver_for_cuda_11(setup):
    setup.driver(11040)


@case("driver-too-old", Fix.UPDATE_DRIVER, Fix.BUILD_FOR_CUDA)
def framework_for_cuda_13(setup):
    with_card(setup, 12040, cuda="13.0")


@case("toolkit-too-new", Fix.UPDATE_DRIVER)
def new_toolkit(setup):
    setup.driver(12040)
    place(setup.root / "usr/local/cuda-13.0/bin/nvcc")


@case("card-too-old", Fix.BUILD_FOR_CUDA)
def pascal(setup):
    with_card(setup, 13000, 61, "13.0")


@case("card-too-new", Fix.BUILD_FOR_CUDA)
def blackwell(setup):
    with_card(setup, 12080, 120, "12.4")


@case("cpu-build", Fix.BUILD_WITH_CUDA)
def build_for_the_cpu(setup):
    with_card(setup, 12080)
    place(setup.site / "torch/version.py", "cuda = None")


@case("no-nvrtc", Fix.INSTALL_NVRTC)
def compiler_is_too_old(setup):
    setup.driver(13000)
    setup.library(setup.system / "libnvrtc.so.12", 12, 50, 0)


@case("no-nvrtc", Fix.INSTALL_NVRTC)
def chosen_compiler_lacks_the_card(setup):
    setup.driver(13000, 61)
    setup.host.environ["GLASSDNN_NVRTC"] = str(setup.library(setup.root / "nvrtc.so", 13, 75))


@case("bad-setting", Fix.UNSET)
def missing_compiler(setup):
    setup.host.environ["GLASSDNN_NVRTC"] = "/no/such"


@case("bad-setting", Fix.UNSET)
def bad_value(setup):
    setup.host.environ["GLASSDNN_TIER"] = "fast"


@case("bad-setting", Fix.UNSET)
def library_is_not_glassdnn(setup):
    setup.host.environ["GLASSDNN_LIBRARY"] = str(setup.cudnn(setup.root / "other", 91000))


@case("unknown-setting", Fix.RENAME)
def misspelt_setting(setup):
    setup.host.environ["GLASSDNN_THREAD"] = "1"


@case("unknown-setting", Fix.UNSET)
def meaningless_setting(setup):
    setup.host.environ["GLASSDNN_WXYZ"] = "1"


@case("cache-unwritable", Fix.SET_CACHE)
def cache_in_a_file(setup):
    setup.host.environ["GLASSDNN_CACHE_DIR"] = str(place(setup.root / "file") / "cache")


@case("cache-unsafe", Fix.PROTECT, Fix.SET_CACHE)
def shared_cache(setup):
    folder = place(setup.root / "cache/kernel").parent
    folder.chmod(0o777)
    setup.host.environ["GLASSDNN_CACHE_DIR"] = str(folder)
    return folder


@case("cache-unsafe", Fix.SET_CACHE)
def another_users_cache(setup):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    os.chown(shared_cache(setup), 12345, -1)


@case("no-glassdnn", Fix.INSTALL_GLASSDNN)
def unbuilt(setup):
    setup.installed_glassdnn.unlink()


@case("no-glassdnn", Fix.UNSET)
def missing_library(setup):
    setup.host.environ["GLASSDNN_LIBRARY"] = "/no/such"


@case("cudnn-broken", Fix.INSTALL_GLASSDNN)
def damaged_glassdnn(setup):
    unbuilt(setup)
    place(setup.installed_glassdnn, "damaged")


@case("newer-than-glassdnn", Fix.BUILD_FOR_CUDNN)
def newer_framework(setup):
    setup.torch(needs="9.98.0.1")
    setup.host.environ["LD_PRELOAD"] = str(setup.installed_glassdnn)


@case("newer-than-glassdnn", Fix.BUILD_FOR_CUDNN)
def newer_framework_and_overstated_version(setup):
    newer_framework(setup)
    overstated_version(setup)


@case("newer-than-glassdnn", Fix.UNSET)
def understated_version(setup):
    sound(setup)
    setup.host.environ["GLASSDNN_REPORT_VERSION"] = "9.1"


@case("overstated-version", Fix.UNSET)
def overstated_version(setup):
    setup.host.environ["GLASSDNN_REPORT_VERSION"] = "9.98"


@case("old-cudnn", Fix.BUILD_FOR_CUDNN)
def framework_for_cudnn_6(setup):
    setup.torch(needs="6.0.21")
    setup.cudnn(setup.system, 6021)
    setup.cudnn(setup.system, 99800)


@case("cudnn-not-found", Fix.INSTALL_WHEEL, Fix.RUN)
def no_wheel(setup):
    setup.torch()


@case("cudnn-not-found", Fix.INSTALL_WHEEL)
def no_wheel_and_too_new_for_glassdnn(setup):
    setup.torch(needs="9.98.0.1")


@case("cudnn-not-found", Fix.INSTALL_WHEEL_IN_PATH, Fix.RUN)
def program_without_cudnn(setup):
    return program_for(setup, setup.cudnn(setup.root / "gone", 91000))


@case("cudnn-not-found", Fix.PUT_FIRST, Fix.RUN)
def program_beside_a_wheel(setup):
    return program_for(setup, setup.wheel())


@case("cudnn-not-found", Fix.RUN, Fix.INSTALL_WHEEL)
def framework_for_cudnn_8(setup):
    setup.torch(needs="8.9.2.26")


@case("cudnn-not-found", Fix.RUN, Fix.INSTALL_ARCHIVE)
def program_for_cudnn_7(setup):
    return program_for(setup, setup.cudnn(setup.root / "gone", 7605))


@case("cudnn-too-old", Fix.SWAP_WHEELS, Fix.RUN)
def old_wheel_in_the_rpath(setup):
    setup.torch(tags="--disable-new-dtags")
    setup.wheel(90100)
    setup.cudnn(setup.root / "opt/cuda/lib", 91200)


@case("cudnn-too-old", Fix.REPLACE_COPY, Fix.RUN)
def old_copy_in_the_rpath(setup):
    old_wheel_in_the_rpath(setup)
    setup.uninstall("nvidia-cudnn-cu12")


@case("cudnn-too-old", Fix.TAKE_OUT)
def old_copy_hides_the_wheel(setup):
    sound(setup)
    setup.add_to_path(setup.cudnn(setup.root / "module", 90100).parent)


@case("cudnn-too-old", Fix.INSTALL_WHEEL_IN_PATH, Fix.RUN)
def old_copy_hides_an_old_wheel(setup):
    old_copy_hides_the_wheel(setup)
    setup.wheel(90200)


@case("cudnn-too-old", Fix.TAKE_OUT)
def old_copy_is_preloaded(setup):
    sound(setup)
    setup.host.environ["LD_PRELOAD"] = str(setup.cudnn(setup.root / "module", 90100))


@case("cudnn-other-cuda", Fix.SWAP_WHEELS, Fix.RUN)
def wheel_for_cuda_13(setup):
    setup.torch()
    setup.wheel(91002, 13)


@case("shadowed", Fix.TAKE_OUT)
def new_copy_hides_the_wheel(setup):
    sound(setup)
    setup.add_to_path(setup.cudnn(setup.root / "module", 91200).parent)


@case("shadowed", Fix.DELETE_COPY)
def two_system_copies(setup):
    setup.cudnn(setup.system, 90100)
    setup.host.system_folders.append(setup.cudnn(setup.root / "lib", 91200).parent)


@case("mixed", Fix.REINSTALL_WHEEL)
def two_wheels(setup):
    setup.wheel(91900, 13)
    sound(setup)


@case("mixed", Fix.PUT_FIRST)
def stray_part(setup):
    sound(setup)
    setup.add_to_path(place(setup.root / "module/libcudnn_ops.so.9").parent)


@case("incomplete", Fix.REINSTALL_COPY)
def missing_part(setup):
    setup.cudnn(setup.system, 91200).with_name("libcudnn_adv.so.9").unlink()


@case("cudnn-broken", Fix.REINSTALL_WHEEL)
def damaged_wheel(setup):
    place(sound(setup), "damaged")


@case("cudnn-not-found", Fix.PUT_FIRST, windows=True)
def installer_not_in_path(setup):
    setup.cudnn(setup.root / "Program Files/NVIDIA/CUDNN/v9.5/bin/12.6", 90500)
    return place(setup.root / "app/app.exe", windows_binary("cudnn64_9.dll"))


@case("mixed", Fix.DELETE_COPY, windows=True)
def part_in_system32(setup):
    setup.cudnn(setup.root / "app", 90500)
    place(setup.system / "cudnn_ops64_9.dll")
    setup.add_to_path(setup.root / "app")
    return place(setup.root / "app/app.exe", windows_binary("cudnn64_9.dll"))


@pytest.mark.parametrize(("damage", "code", "fixes", "choice", "windows"), CASES)
def test_the_fix_works(damage, code, fixes, choice, windows, stand_in, tmp_path, monkeypatch):
    setup = Setup(tmp_path, stand_in, windows)
    monkeypatch.setattr(paths, "__file__", str(setup.install_glassdnn() / "paths.py"))
    program = damage(setup)
    programs = [program] if program and program.is_file() else []

    def examine():
        with monkeypatch.context() as patch:
            patch.setenv("GLASSDNN_LIBRARY", setup.host.environ.get("GLASSDNN_LIBRARY", ""))
            # The stand-ins cannot compute.
            return [f for f in setup.examine(*programs).findings if f.code != "convolution-fails"]

    before = examine()
    advice = next(each for each in before if each.code == code).fix.split(ALTERNATIVE)
    assert tuple(understand(each)[0] for each in advice) == fixes
    follow(advice[choice], setup)
    after = examine()
    assert [each for each in after if each.code == code] == []
    assert [each for each in after if each.severity == "error" and each not in before] == []


def test_every_fix_has_a_case():
    assert {fix for each in CASES for fix in each.values[2]} == set(Fix)


def test_every_finding_has_a_case_or_no_fix():
    manual = (ROOT / "docs/troubleshooting.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| [EWN].*\| (.*) \|$", manual, re.MULTILINE)
    assert {each.values[1] for each in CASES} == {code for code, fix in rows if fix != "None"}
