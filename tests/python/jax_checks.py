"""JAX's attention on glassdnn, against its own implementation in float32 on the CPU.

test_jax.py runs this file in one process under `glassdnn run`, with the log going to a file.
"""

from functools import partial

import jax
import numpy
import pytest
from call_log import served
from jax.numpy import bfloat16, float32

# Relative to the largest element. Probabilities, their gradients and the results are all rounded.
TOLERANCE = 2**-6
BATCH, LENGTH, HEADS, SIZE = 2, 256, 4, 64
RANDOM = numpy.random.default_rng(0)
LENGTHS = numpy.array([LENGTH, 100], "int32")


def random(*shape):
    return RANDOM.standard_normal(shape).astype(bfloat16)


def result_and_gradients(options, arrays, dy, *tensors):
    y, pull_back = jax.vjp(partial(jax.nn.dot_product_attention, **options, **arrays), *tensors)
    return y, *pull_back(dy)


def check(key_heads=HEADS, bias=(), **options):
    q, dy = (random(BATCH, LENGTH, HEADS, SIZE) for _ in range(2))
    tensors = [dy, q, *(random(BATCH, LENGTH, key_heads, SIZE) for _ in range(2)), *bias]
    # As constants, these would be part of a module, which the mock GPU does not load.
    names = [name for name, value in options.items() if isinstance(value, numpy.ndarray)]
    arrays = {name: options.pop(name) for name in names}
    with served("attention fwd", "attention bwd"):
        ours = jax.jit(partial(result_and_gradients, {**options, "implementation": "cudnn"}))
        actual = jax.device_get(ours(arrays, *tensors))
    with jax.default_device(jax.devices("cpu")[0]):
        theirs = jax.jit(partial(result_and_gradients, {**options, "implementation": "xla"}))
        expected = jax.device_get(theirs(arrays, *(tensor.astype(float32) for tensor in tensors)))
    for index, (result, exact) in enumerate(zip(actual, expected, strict=True)):
        error = abs(result.astype(float32) - exact).max() / abs(exact).max()
        assert error <= TOLERANCE, f"result {index} is off by {error:.2e}"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True, "key_heads": 2, "scale": 0.2},
        {"is_causal": True, "local_window_size": (37, 0)},
        {"query_seq_lengths": LENGTHS, "key_value_seq_lengths": LENGTHS},
        pytest.param({"mask": random(BATCH, 1, LENGTH, LENGTH) > 0}, marks=pytest.mark.real_gpu),
        {"bias": [random(1, HEADS, LENGTH, LENGTH)]},
    ],
    ids="-".join,
)
def test_values_and_gradients(options):
    check(**options)
