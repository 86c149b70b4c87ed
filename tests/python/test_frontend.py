"""The redirection of cudnn-frontend's Python module, with a stand-in for that package."""

import sys
import sysconfig

import pytest
from harness import GLASSDNN, ROOT, check

pytestmark = pytest.mark.usefixtures("library")

# Like the real module, it looks cuDNN's functions up in the library that it is handed.
COMPILED_MODULE = """
#include <Python.h>
#include <dlfcn.h>
static void* library;
static PyObject* use(PyObject* module, PyObject* handle) {
  library = PyLong_AsVoidPtr(handle);
  Py_RETURN_NONE;
}
static PyObject* version(PyObject* module, PyObject* none) {
  return PyLong_FromSize_t(((size_t (*)(void))dlsym(library, "cudnnGetVersion"))());
}
static PyMethodDef methods[] = {
    {"_set_dlhandle_cudnn", use, METH_O}, {"backend_version", version, METH_NOARGS}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_compiled_module", 0, -1, methods};
PyMODINIT_FUNC PyInit__compiled_module(void) { return PyModule_Create(&definition); }
"""
PRINT_VERSION = "import cudnn; print(cudnn._compiled_module.backend_version())"


@pytest.fixture(scope="module")
def frontend(other_cudnn, tmp_path_factory):
    """An environment in which `import cudnn` opens the other library by its full path."""
    headers = sysconfig.get_path("include")
    if not (ROOT / headers / "Python.h").is_file():
        pytest.skip("Python's headers are not installed")
    package = tmp_path_factory.mktemp("site") / "cudnn"
    package.mkdir()
    (package / "__init__.py").write_text(
        "import ctypes\nfrom . import _compiled_module\n"
        f"_compiled_module._set_dlhandle_cudnn(ctypes.CDLL('{other_cudnn}')._handle)"
    )
    module = package / "_compiled_module.so"
    check("cc", "-shared", "-fPIC", f"-I{headers}", "-o", module, "-xc", "-", input=COMPILED_MODULE)
    return {"PYTHONPATH": f"{ROOT / 'python'}:{package.parent}"}


@pytest.mark.parametrize(
    ("prefix", "statement", "version"),
    [
        ((), "pass", 90000),
        ((*GLASSDNN, "run"), "pass", 92900),
        ((), "import glassdnn; glassdnn.activate()", 92900),
        ((*GLASSDNN, "run", "env", "-u", "LD_PRELOAD"), "pass", 90000),
    ],
)
def test_the_frontend_calls_the_library_in_use(frontend, prefix, statement, version):
    output = check(*prefix, sys.executable, "-c", f"{statement}; {PRINT_VERSION}", env=frontend)
    assert output == f"{version}\n"


def test_another_sitecustomize_still_runs_once(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("name = 'theirs'; print('started')")
    code = "import sitecustomize; print(sitecustomize.name)"
    env = {"PYTHONPATH": f"{ROOT / 'python'}:{tmp_path}"}
    # Once for the glassdnn command, and once for the program.
    output = check(*GLASSDNN, "run", sys.executable, "-c", code, env={**env, "PYTHONUNBUFFERED": 1})
    assert output.split() == ["started", "started", "theirs"]
