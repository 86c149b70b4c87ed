"""Usage: record.py [NETWORK...]

Runs each network, by default all, on the mock GPU, and writes its calls to bench/networks.
"""

import subprocess
import sys
from collections import Counter
from typing import NamedTuple

from environments import FOLDER, HERE, ROOT, installed
from on_mock import for_each, run_logged

SCRIPTS = HERE / "networks"
MODEL = FOLDER / "model.onnx"


class Network(NamedTuple):
    title: str
    client: str
    command: tuple
    # Frameworks fall back to their own kernels silently, so the log must show this kind.
    problem: str
    export: tuple = ()


def onnx_network(title, *export):
    return Network(title, "onnxruntime", ("run_onnx.py", MODEL), "conv fwd", export)


NETWORKS = {
    "keras-resnet50": Network(
        "A training step of Keras's ResNet-50 in mixed precision",
        "tensorflow",
        ("keras_step.py", "resnet50"),
        "conv wgrad",
    ),
    "keras-lstm": Network(
        "A training step of a Keras text classifier with three LSTMs",
        "tensorflow",
        ("keras_step.py", "lstm"),
        "rnn wgrad",
    ),
    "onnx-mobilenet": onnx_network(
        "An inference of MobileNetV3-Large", "mobilenet_v3_large", "float32", "32", "224"
    ),
    "onnx-inception": onnx_network(
        "An inference of Inception v3", "inception_v3", "float16", "16", "299"
    ),
    "torch-transformer": Network(
        "A training step of an encoder-decoder transformer",
        "torch",
        ("torch_transformer.py",),
        "attention bwd",
    ),
}


def record(name):
    """What went wrong. The file is written only if nothing did."""
    title, client, (script, *arguments), problem, export = NETWORKS[name]
    if export:
        exporter = installed("exporter"), SCRIPTS / "export_onnx.py"
        subprocess.run([*exporter, MODEL, *export], check=True)
    # A tuner's trials would count as calls.
    faults, log = run_logged(client, SCRIPTS / script, *arguments, TF_CUDNN_USE_AUTOTUNE="0")
    if faults:
        return faults
    calls = Counter(line.split(" | ")[1] for line in log)
    if not any(line.startswith(problem) for line in calls):
        return [f"no {problem} reached glassdnn"]
    lines = [f"# {title}, on {client}. `make record-networks` writes this file."]
    lines += [f"{count} {line}" for line, count in sorted(calls.items())]
    (ROOT / f"bench/networks/{name}.txt").write_text("\n".join([*lines, ""]))
    return []


if __name__ == "__main__":
    sys.exit(for_each(NETWORKS, record))
