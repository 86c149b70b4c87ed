"""What the tests of ONNX networks share. ONNX's reference evaluator is the judge."""

from functools import partial

import glassdnn
import numpy as np
from harness import BUILD, GLASSDNN, SIMULATED, run
from onnx.reference import ReferenceEvaluator

# The tolerances are those of fp32, on a GPU too.
Network = partial(glassdnn.Network, tf32=False)
SHAPES = ("--shape", "image=2x3x32x32", "--shape", "tokens=2x40")
ON_SIMULATED_H100 = {
    "GLASSDNN_DEVICE": "cuda",
    "LD_LIBRARY_PATH": SIMULATED.parent,
    "GLASSDNN_NVRTC": SIMULATED,
}


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape).astype(np.float32)


def sample_inputs(batch, height, width, length):
    tokens = np.arange(batch * length).reshape(batch, length) * 7 % 20 - 10
    return {"image": normal(batch, 3, height, width), "tokens": tokens}


def assert_agrees(network, model, inputs):
    expected = ReferenceEvaluator(model).run(None, inputs)
    for ours, theirs in zip(network.run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)


def steps_of(path, *options, env=None):
    changes = {"GLASSDNN_LOG": 1, "GLASSDNN_CACHE_DIR": path.parent, **(env or {})}
    result = run(*GLASSDNN, "infer", path, "--repeat=0", *options, env=changes)
    assert result.returncode == 0, result.stderr
    return [line.split(" | ")[1] for line in result.stderr.splitlines() if "FromHost |" in line]


def kinds_of(steps):
    return [step.split()[0] for step in steps]


def engines_on_an_h100(path, *options, kernels_above=0):
    """Compiles each step, and gives the engine that is chosen."""
    steps = steps_of(path, *options, env=ON_SIMULATED_H100)
    kept = path.parent / "kept"
    # Its status also counts spilled registers, which cost only time.
    result = run(BUILD / "bin/glassdnn-kernels", "compile", "--keep", kept, *steps)
    lines = result.stdout.splitlines()
    needed = [line for line in lines if line.startswith("#")]
    assert len(list(kept.glob("*.cubin"))) == len(needed) > kernels_above, (
        result.stdout + result.stderr
    )
    return [lines[lines.index(step) + 1].split()[1] for step in steps]
