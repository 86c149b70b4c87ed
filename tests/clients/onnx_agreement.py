"""Compares the networks of onnx_exports.py with ONNX Runtime's CPU results.

Usage: onnx_agreement.py FOLDER [NAME...]. Both scripts need requirements/exporter.txt, and timm,
transformers and onnxruntime. GLASSDNN_DEVICE says where glassdnn computes. The errors with
`--precision fp16` depend too much on the network for one tolerance, so they are only printed.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import glassdnn
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# Of the largest error, as a share of the largest value. Both sides round to fp32.
TOLERANCE = 1e-4


def errors_of(outputs, expected):
    for ours, theirs in zip(outputs.values(), expected, strict=True):
        assert ours.shape == theirs.shape
        yield np.abs(ours - theirs).max() / np.abs(theirs).max()


def agrees(model):
    start = time.perf_counter()
    network = glassdnn.Network(model, tf32=False)
    loading = time.perf_counter() - start
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    build = sys.executable, "-m", "glassdnn", "build", model, "--precision=fp16"
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    in_fp16 = glassdnn.Network(model.with_suffix(".gdnn"), tf32=False)
    errors, fp16_errors = [], []
    for file in sorted(model.parent.glob(f"{model.stem.split('-')[0]}.*.npz")):
        inputs = dict(np.load(file))
        expected = session.run(None, inputs)
        errors += errors_of(network.run(inputs), expected)
        fp16_errors += errors_of(in_fp16.run(inputs), expected)
    print(
        f"{model.stem}: loaded in {loading:.1f} s, errors",
        *(f"{e:.1e}" for e in errors),
        f"and in fp16 {np.max(fp16_errors):.1e}",
        flush=True,
    )
    return np.max(errors) <= TOLERANCE


if __name__ == "__main__":
    patterns = [f"{name}-*.onnx" for name in sys.argv[2:] or ["*"]]
    verdicts = [
        agrees(model) for each in patterns for model in sorted(Path(sys.argv[1]).glob(each))
    ]
    sys.exit(0 if verdicts and all(verdicts) else 1)
