"""Usage: check.py [CLIENT...]

Installs each client, by default all, and runs its checks on the mock GPU.
"""

import sys

from environments import HERE, ROOT
from on_mock import for_each, run_logged

# These run on a real GPU too. Those of their tests that are marked `real_gpu` run only there.
SHARED = ROOT / "tests/python"
FUNCTIONS = SHARED / "test_client_functions.py"
CHECKS = {
    "torch": [
        SHARED / "pytorch_checks.py",
        SHARED / "pytorch_attention_checks.py",
        SHARED / "pytorch_compile_checks.py",
        SHARED / "pytorch_eager_checks.py",
        SHARED / "pytorch_onnx_checks.py",
        SHARED / "rnn_pytorch_checks.py",
        HERE / "torch_checks.py",
        HERE / "torch_varlen_checks.py",
    ],
    "frontend": [
        HERE / "frontend_attention_checks.py",
        HERE / "frontend_operation_checks.py",
        HERE / "frontend_causal_checks.py",
    ],
    "frontend-cpp": [HERE / "frontend_cpp_checks.py"],
    "tensorflow": [HERE / "tensorflow_checks.py", f"{FUNCTIONS}::test_tensorflow"],
    "onnxruntime": [HERE / "onnxruntime_checks.py", f"{FUNCTIONS}::test_onnx_runtime"],
    "torch-cudnn8": [SHARED / "pytorch_checks.py", SHARED / "rnn_pytorch_checks.py"],
    "tensorflow-cudnn8": [HERE / "tensorflow_checks.py"],
    # Its convolutions need a kernel of its own, which it launches past the mock.
    "tensorflow-cudnn7": [HERE / "tensorflow_checks.py", "-k", "not convolution"],
    "jax": [
        "-pjax_on_mock",
        SHARED / "jax_checks.py",
        SHARED / "rnn_jax_checks.py",
        HERE / "xla_checks.py",
    ],
}
PYTEST = ("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-m", "not real_gpu")
# OpenMP's threads spin, which makes small references many times slower on a busy machine.
SETTINGS = {"MOCK_GPU_LOG": "1", "OMP_NUM_THREADS": "1"}


def check(client):
    faults, _ = run_logged(client, *PYTEST, *CHECKS[client], **SETTINGS)
    return faults


if __name__ == "__main__":
    sys.exit(for_each(CHECKS, check))
