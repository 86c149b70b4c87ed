"""Compares the networks of onnx_exports.py with ONNX Runtime's CPU results.

Usage: onnx_agreement.py FOLDER [NAME...]. Both scripts need requirements/exporter.txt, and timm,
transformers and onnxruntime. GLASSDNN_DEVICE says where glassdnn computes.
"""

import os
import sys
import time
from pathlib import Path

import glassdnn
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# Of the largest error, as a share of the largest value. Both sides round to fp32.
TOLERANCE = 1e-4


def agrees(model):
    start = time.perf_counter()
    network = glassdnn.Network(model, tf32=False)
    loading = time.perf_counter() - start
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    errors = []
    for file in sorted(model.parent.glob(f"{model.stem.split('-')[0]}.*.npz")):
        inputs = dict(np.load(file))
        for ours, theirs in zip(
            network.run(inputs).values(), session.run(None, inputs), strict=True
        ):
            assert ours.shape == theirs.shape
            errors.append(np.abs(ours - theirs).max() / np.abs(theirs).max())
    print(
        f"{model.stem}: loaded in {loading:.1f} s, errors",
        *(f"{e:.1e}" for e in errors),
        flush=True,
    )
    return np.max(errors) <= TOLERANCE


if __name__ == "__main__":
    patterns = [f"{name}-*.onnx" for name in sys.argv[2:] or ["*"]]
    verdicts = [
        agrees(model) for each in patterns for model in sorted(Path(sys.argv[1]).glob(each))
    ]
    sys.exit(0 if verdicts and all(verdicts) else 1)
