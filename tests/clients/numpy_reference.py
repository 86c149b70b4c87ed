"""Inputs and comparisons for the clients that work with NumPy's arrays."""

import numpy as np

# Relative to the largest element: two roundings of a 16-bit result, or a long sum in float32.
TOLERANCE = {np.float16: 2**-10, np.float32: 2e-5}
_generator = np.random.default_rng(0)


def random(*shape, dtype=np.float32):
    return _generator.standard_normal(shape).astype(dtype)


def assert_close(actual, expected, dtype=np.float32):
    assert len(actual) == len(expected)
    for ours, reference in zip(actual, expected):  # noqa: B905, for Python 3.8
        ours, reference = np.asarray(ours, np.float64), np.asarray(reference, np.float64)
        bound = TOLERANCE[dtype] * np.abs(reference).max()
        assert ours.shape == reference.shape
        assert bound > 0
        np.testing.assert_allclose(ours, reference, rtol=0, atol=bound)
