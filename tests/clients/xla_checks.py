"""What JAX does beyond the checks that it shares with a real GPU."""

import ctypes
from functools import partial

import jax
import numpy as np
import pytest
from call_log import served
from harness import LIBRARY
from jax_cuda13_plugin import _versions
from numpy_reference import assert_close, random


def test_the_version_is_ours_and_satisfies_jax():
    """JAX's own check is off, since it wants all of CUDA's libraries."""
    ours = ctypes.CDLL(str(LIBRARY)).cudnnGetVersion()
    assert _versions.cudnn_get_version() == ours >= _versions.cudnn_build_version()


@pytest.mark.parametrize(
    "options",
    [{}, {"window_strides": (2, 1), "padding": [(1, 1), (2, 2)]}],
    ids=["plain", "strided"],
)
def test_convolution(options):
    """In this layout, XLA transposes nothing."""
    convolve = partial(
        jax.lax.conv_general_dilated,
        **{"window_strides": (1, 1), "padding": "VALID", **options},
        dimension_numbers=("NHWC", "OHWI", "NHWC"),
    )

    @jax.jit
    def step(x, w, dy):
        y, pull_back = jax.vjp(convolve, x, w)
        return y, *pull_back(dy)

    x, w = random(2, 13, 11, 16, dtype=np.float16), random(8, 3, 3, 16, dtype=np.float16)
    inputs = x, w, random(*jax.eval_shape(convolve, x, w).shape, dtype=np.float16)
    with served("conv fwd", "conv dgrad", "conv wgrad"):
        actual = jax.device_get(step(*inputs))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = step(*(each.astype(np.float32) for each in inputs))
    assert_close(actual, expected, np.float16)
