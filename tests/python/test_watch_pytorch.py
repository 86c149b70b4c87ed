"""The doctor, the profile, the NaN check and torchrun, with PyTorch on a GPU."""

import json
import re
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from glassdnn.doctor.host import Host
from harness import GLASSDNN, check, run

HERE = Path(__file__).parent
QUIET = {"GLASSDNN_LOG": None, "GLASSDNN_LOG_FILE": None, "GLASSDNN_DEVICE": "cuda"}


@pytest.fixture(scope="module", autouse=True)
def _gpu(library):
    if find_spec("torch") is None or not Host.current().probe("driver").get("cards"):
        pytest.skip("needs PyTorch and a GPU")


def test_doctor_sees_the_gpu_and_convolves_on_both_libraries(library):
    report = json.loads(check(*GLASSDNN, "doctor", "--json", env=QUIET))
    torch = next(client for client in report["clients"] if client["name"] == "PyTorch")
    assert torch["seen"]
    runs = {each["library"]: (each["device"], each["error"]) for each in report["convolutions"]}
    assert runs[str(library)] == runs[torch["loads"]] == ("cuda", None)


def test_profile_and_nan_check():
    program = (sys.executable, HERE / "watched_pytorch.py")
    result = run(*GLASSDNN, "profile", *program, env={**QUIET, "GLASSDNN_CHECK": "nan"})
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    (finding,) = re.findall("^glassdnn: (?!waiting for GPU kernels).*", result.stderr, re.MULTILINE)
    assert "turns finite inputs into infinity in y | conv fwd x=fp16:2x8x5x5:nhwc" in finding

    rows = re.findall(r"^ +(\d.*) \| (.*)$", result.stdout, re.MULTILINE)
    assert {problem.split()[0] for _, problem in rows} >= {"conv", "rnn", "attention"}
    assert all("-" not in figures for figures, _ in rows)
    large = next(figures.split() for figures, problem in rows if "64x256x28x28" in problem)
    assert large[0] == "52"
    assert float(large[5]) >= 1
    assert "captured in CUDA graphs: 1." in result.stdout


def test_two_ranks_share_one_gpu_and_an_empty_cache(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2")
    meeting = ("--master-addr=127.0.0.1", f"--master-port={port}")
    cache, log = tmp_path / "cache", tmp_path / "log"
    env = {"GLASSDNN_CACHE_DIR": cache, "GLASSDNN_LOG": 2, "GLASSDNN_LOG_FILE": log}
    env |= {"GLASSDNN_DEVICE": "cuda", "GLOO_SOCKET_IFNAME": "lo"}
    output = check(*GLASSDNN, "run", *torchrun, *meeting, HERE / "gloo_ranks.py", env=env)
    assert sorted(re.findall(r"rank (\d) is right", output)) == ["0", "1"]
    served = re.findall(r"^glassdnn: cudnn\w+ \| conv (\w+) ", log.read_text(), re.MULTILINE)
    assert sorted(served) == ["dgrad"] * 2 + ["fwd"] * 4 + ["wgrad"] * 4
    compiled = set(re.findall("compiled (.*)", log.read_text()))
    assert len(list(cache.glob("*"))) == len(compiled)
