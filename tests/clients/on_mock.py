"""Usage: on_mock.py CLIENT ARGUMENT...

Runs that client's Python under `glassdnn run`, on the mock GPU.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from environments import HERE, OLD_PYTHONS, ROOT, installed

MOCK = ROOT / "build/mock_gpu"
# With one of these, a pass would not show that the defaults work.
VERSION_VARIABLES = {"GLASSDNN_REPORT_VERSION", "PYTORCH_SKIP_CUDNN_COMPATIBILITY_CHECK"}
SETTINGS = {
    "GLASSDNN_DEVICE": "cpu",
    "LD_PRELOAD": f"{MOCK}/libcuda.so.1",
    "LD_LIBRARY_PATH": str(MOCK),
    "PYTHONPATH": os.pathsep.join(map(str, [ROOT / "python", ROOT / "tests/python", HERE])),
    # ONNX Runtime would otherwise upload telemetry.
    "ORT_DISABLE_TELEMETRY": "1",
    # Every tensor gets new memory, which is zero. No earlier result can then pass for a new one.
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TF_GPU_ALLOCATOR": "cuda_malloc",
    "XLA_PYTHON_CLIENT_ALLOCATOR": "platform",
    # XLA's tuner compares the results of its own kernels, and its command buffers are CUDA graphs.
    "XLA_FLAGS": "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer=",
}
CLIENT_SETTINGS = {
    # It finds PyTorch's runtime too, and this one is the mock.
    "frontend": {"CUDNN_FRONTEND_CUDART_LIB_NAME": "libcudart.so.12"},
    "tensorflow-cudnn7": {"LD_LIBRARY_PATH": f"{MOCK}/cuda10:{MOCK}", "XLA_FLAGS": ""},
    "jax": {"LD_LIBRARY_PATH": f"{MOCK}/cuda13:{MOCK}", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"},
}


def run(client, *arguments, **variables):
    """The exit status."""
    python = installed(client)
    inherited = {name: value for name, value in os.environ.items() if name not in VERSION_VARIABLES}
    return subprocess.call(
        [
            sys.executable if client in OLD_PYTHONS else python,
            "-m",
            "glassdnn",
            "run",
            python,
            *arguments,
        ],
        env={**inherited, **SETTINGS, **CLIENT_SETTINGS.get(client, {}), **variables},
    )


def run_logged(client, *arguments, **variables):
    """What went wrong, and glassdnn's log. The log must hold nothing but calls that it served."""
    with tempfile.NamedTemporaryFile() as log:
        status = run(client, *arguments, GLASSDNN_LOG="1", GLASSDNN_LOG_FILE=log.name, **variables)
        lines = Path(log.name).read_text().splitlines()
    faults = [f"logged: {line}" for line in dict.fromkeys(lines) if " | engine=" not in line]
    if status != 0:
        faults.append(f"exit status {status}")
    if not lines:
        faults.append("no call reached glassdnn")
    return faults, lines


def for_each(names, job):
    """Does the job for the names on the command line, or for all. The result is for sys.exit."""
    if not set(sys.argv[1:]) <= set(names):
        return f"choose among: {' '.join(names)}"
    failures = []
    for name in sys.argv[1:] or names:
        print(f"== {name}", flush=True)
        failures += [f"{name}: {fault}" for fault in job(name)]
    return "\n".join(failures) or 0


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
