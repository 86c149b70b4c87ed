"""JAX's LSTM on glassdnn against its own reference, which also assumes the weight layout.

test_rnn_clients.py runs this file under `glassdnn run`.
"""

import jax
import numpy as np
import pytest
from call_log import served
from jax.experimental import rnn

TRAINING_STEP = ("rnn train", "rnn dgrad", "rnn wgrad")
BATCH, STEPS, INPUTS, HIDDEN = 4, 7, 5, 12


@pytest.mark.parametrize(
    ("layers", "bidirectional", "lengths"), [(1, False, [7, 7, 7, 7]), (2, True, [3, 7, 1, 6])]
)
def test_lstm(layers, bidirectional, lengths):
    sizes = (INPUTS, HIDDEN, layers)
    random = np.random.default_rng(0)
    state = (layers * (1 + bidirectional), BATCH, HIDDEN)
    x, h, c, dy = (
        random.standard_normal(shape, np.float32)
        for shape in (
            (BATCH, STEPS, INPUTS),
            state,
            state,
            (BATCH, STEPS, state[0] // layers * HIDDEN),
        )
    )
    count = rnn.get_num_params_in_lstm(*sizes, bidirectional)
    weights = random.uniform(-0.3, 0.3, count).astype(np.float32)
    lengths = np.array(lengths, np.int32)

    def ours(x, h, c, weights):
        return rnn.lstm(x, h, c, weights, lengths, *sizes, 0.0, bidirectional, "highest")

    def reference(x, h, c, weights):
        parts = rnn.unpack_lstm_weights(weights, *sizes, bidirectional)
        return rnn.lstm_ref(x, h, c, *parts, jax.numpy.asarray(lengths), *sizes, 0.0, bidirectional)

    def step(function):
        outputs, pull_back = jax.vjp(function, x, h, c, weights)
        return [*outputs, *pull_back((dy, c, h))]

    with served(*TRAINING_STEP):
        actual = jax.device_get(step(ours))
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(lambda: step(reference))()
    for result, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=0, atol=2e-5 * np.abs(wanted).max())
