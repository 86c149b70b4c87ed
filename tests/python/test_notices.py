"""What is said as a framework that glassdnn will not serve is imported."""

import shutil
import sys

import pytest
from broken_setups import place
from harness import API_RELEASE, GLASSDNN, ROOT, run

pytestmark = pytest.mark.usefixtures("library")
RUN = (*GLASSDNN, "run")
ACTIVATE = "import glassdnn; glassdnn.activate()"


@pytest.fixture
def install(tmp_path):
    """Returns the environment that has the framework, which prints its name as it is imported."""

    def install(requirement, module="torch", distribution="torch"):
        place(tmp_path / f"{module}.py", f"import sys; print('{module}', file=sys.stderr)")
        metadata = f"Name: {distribution}\nRequires-Dist: nvidia-cudnn-{requirement}\n"
        place(tmp_path / f"{distribution}-1.0.dist-info/METADATA", metadata)
        return {"PYTHONPATH": f"{ROOT / 'python'}:{tmp_path}"}

    return install


def said(code, env, prefix=RUN):
    result = run(*prefix, sys.executable, "-c", code, env=env)
    assert result.returncode == 0, result.stderr
    return result.stderr.splitlines()


@pytest.mark.parametrize(
    ("module", "distribution", "requirement"),
    [
        ("torch", "torch", 'cu13==9.98.1.4; platform_system == "Linux"'),
        ("jax", "jax_cuda13_plugin", 'cu13<10.0,>=9.98; extra == "with-cuda"'),
        ("tensorflow", "tensorflow", 'cu12<10.0,>=9.98.2; extra == "and-cuda"'),
        ("onnxruntime", "onnxruntime_gpu", 'cu13~=9.98; extra == "cudnn"'),
        ("paddle", "paddlepaddle_gpu", "cu12==9.98.1.17"),
    ],
)
def test_a_newer_framework_is_named_before_it_runs(install, module, distribution, requirement):
    notice, imported = said(f"import {module}", install(requirement, module, distribution))
    assert f"{module} is built for cuDNN 9.98, but glassdnn implements {API_RELEASE}." in notice
    assert imported == module


@pytest.mark.parametrize(("prefix", "start"), [(RUN, "pass"), ((), ACTIVATE), (RUN, ACTIVATE)])
def test_workers_do_not_repeat_it(install, prefix, start):
    worker = "subprocess.run([sys.executable, '-c', 'import torch'])"
    lines = said(f"{start}; import subprocess, sys, torch; {worker}", install("cu13==9.98"), prefix)
    assert lines[0].startswith("glassdnn: torch is built for")
    assert lines[1:] == ["torch", "torch"]


def test_nothing_is_said_without_cause(install):
    assert said("import torch", install(f"cu13=={API_RELEASE}.7.1")) == ["torch"]
    newer = install("cu13==9.98")
    assert said("pass", newer) == []
    assert said("import torch", newer, (*RUN, "env", "-u", "LD_PRELOAD")) == ["torch"]


def test_start_up_loads_nothing_for_it(install):
    code = "import sys; print(*{'ctypes', 'torch'} & set(sys.modules), end='', file=sys.stderr)"
    assert said(code, install("cu13==9.98")) == []


@pytest.mark.parametrize(
    ("requirement", "reported", "text"),
    [
        ("cu13==9.98", "9.98", f"glassdnn implements {API_RELEASE}."),
        ("cu13==9.12", "9.10", "may refuse GLASSDNN_REPORT_VERSION=9.10. Unset"),
        ("cu13==10.1", None, f"cuDNN 10.1, but glassdnn implements {API_RELEASE}."),
    ],
)
def test_other_mismatches(install, requirement, reported, text):
    env = {**install(requirement), "GLASSDNN_REPORT_VERSION": reported}
    assert text in said("import torch", env)[0]


def test_a_framework_for_cudnn_8_is_served_in_silence(install):
    assert said("import torch", install("cu12==8.9.2.26")) == ["torch"]


def test_a_lone_library_says_that_it_cannot_serve_cudnn_8(install, library, tmp_path):
    env = {**install("cu12==8.9.2.26"), "GLASSDNN_LIBRARY": shutil.copy(library, tmp_path)}
    assert "libcudnn.so.8 is missing" in said("import torch", env)[0]


def test_activation_says_that_it_cannot_reach_paddle(install):
    env = install("cu12==9.5.1.17", "paddle", "paddlepaddle_gpu")
    assert "only under `glassdnn run`" in said(f"{ACTIVATE}; import paddle", env, ())[0]
    assert said("import paddle", env) == ["paddle"]
