"""Options and fixtures that the Python tests share."""

import pytest
from broken_setups import build_stand_in
from harness import LIBRARY, ROOT, check


def pytest_addoption(parser):
    parser.addoption("--run-slow", action="store_true", help="also run tests that take minutes")
    parser.addoption("--gpu", action="store_true", help="run ONNX networks on the GPU")
    parser.addoption("--shard", default="0/1", metavar="K/N", help="run every Nth test, from K on")


@pytest.hookimpl(trylast=True)  # After -k and -m have chosen.
def pytest_collection_modifyitems(config, items):
    first, count = map(int, config.getoption("--shard").split("/"))
    items[:] = items[first::count]


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--run-slow"):
        pytest.skip("takes minutes: pass --run-slow")


@pytest.fixture(scope="session")
def library():
    """The built library. A missing one is a failure, never a skip."""
    assert LIBRARY.is_file(), f"{LIBRARY} is missing: run `make`"
    return LIBRARY


@pytest.fixture(scope="session")
def other_cudnn(tmp_path_factory):
    """A stand-in for NVIDIA's library, which reports version 90000."""
    folder = tmp_path_factory.mktemp("other")
    (folder / "other.c").write_text("unsigned long cudnnGetVersion(void) { return 90000; }")
    (folder / "other.map").write_text("libcudnn.so.9 { global: *; };")
    linking = "-Wl,-soname,libcudnn.so.9,--version-script,other.map"
    check("cc", "-shared", "-fPIC", "other.c", linking, "-o", "libcudnn.so.9", cwd=folder)
    return folder / "libcudnn.so.9"


@pytest.fixture(scope="session")
def client(other_cudnn, tmp_path_factory):
    """A program that prints cudnnGetVersion(). Like PyTorch's, its RPATH names the other cuDNN."""
    folder = tmp_path_factory.mktemp("client")
    (folder / "client.c").write_text(
        "#include <cudnn.h>\n#include <stdio.h>\n"
        'int main(void) { printf("%zu", cudnnGetVersion()); }'
    )
    rpath = f"-Wl,--disable-new-dtags,-rpath,{other_cudnn.parent}"
    check("cc", f"-I{ROOT}/include", "client.c", other_cudnn, rpath, "-o", "client", cwd=folder)
    return folder / "client"


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return build_stand_in(tmp_path_factory.mktemp("stand_in"))


@pytest.fixture
def logging_to_file(tmp_path):
    log = tmp_path / "glassdnn.log"
    log.touch()
    return {"GLASSDNN_DEVICE": "cuda", "GLASSDNN_LOG": 1, "GLASSDNN_LOG_FILE": log}


@pytest.fixture
def on_one_device(library, monkeypatch, request):
    """For tests that call the library from this process."""
    monkeypatch.setenv("GLASSDNN_DEVICE", "cuda" if request.config.getoption("--gpu") else "cpu")


@pytest.fixture
def save(tmp_path):
    """Writes an ONNX model, and gives its path."""
    import onnx

    def saved(model, **options):
        onnx.save(model, tmp_path / "model.onnx", **options)
        return tmp_path / "model.onnx"

    return saved
