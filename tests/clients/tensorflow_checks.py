"""TensorFlow's cuDNN kernels against its CPU kernels.

It uses a kernel of its own to transpose images unless they are fp16 with channels last, or fp32
with channels first. The checks therefore keep to those two.
"""

import os
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from call_log import served
from numpy_reference import assert_close, random

# Without this, it transposes fp16 images for batch norm.
os.environ["TF_USE_CUDNN_BATCHNORM_SPATIAL_PERSISTENT"] = "1"
tf.config.set_soft_device_placement(False)
LAYOUTS = pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
TYPES = {"NHWC": np.float16, "NCHW": np.float32}


def results_and_gradients(device, function, inputs, dy):
    """Only the first result has a gradient."""
    with tf.device(device):
        leaves = list(map(tf.constant, inputs))
        with tf.GradientTape() as tape:
            tape.watch(leaves)
            results = tf.nest.flatten(function(*leaves))
        gradients = tape.gradient(results[0], leaves, tf.constant(dy))
    return [each.numpy() for each in (*results, *gradients)]


def check_images(problems, function, layout, x, *weights):
    """The CPU's kernels take only NHWC, which is how x comes."""
    order = ["NHWC".index(axis) for axis in layout]
    with tf.device("CPU"):
        exact = [each.astype(np.float32) for each in (x, *weights)]
        reference = partial(function, data_format="NHWC")
        dy = random(*tf.nest.flatten(reference(*exact))[0].shape, dtype=x.dtype)
    expected = results_and_gradients("CPU", reference, exact, dy.astype(np.float32))
    for index in 0, -len(exact):
        expected[index] = expected[index].transpose(order)
    with served(*problems):
        ours = partial(function, data_format=layout)
        inputs = x.transpose(order), *weights
        actual = results_and_gradients("GPU", ours, inputs, dy.transpose(order))
    assert_close(actual, expected, x.dtype.type)


def images(layout):
    return random(2, 13, 11, 16, dtype=TYPES[layout])


@LAYOUTS
@pytest.mark.parametrize(
    ("taps", "strides", "padding"), [((3, 2), 1, "VALID"), ((3, 3), 1, "SAME"), ((5, 5), 2, "SAME")]
)
def test_convolution(layout, taps, strides, padding):
    function = partial(tf.nn.conv2d, strides=strides, padding=padding)
    w = random(*taps, 16, 8, dtype=TYPES[layout])
    check_images(["conv fwd", "conv dgrad", "conv wgrad"], function, layout, images(layout), w)


@LAYOUTS
@pytest.mark.parametrize("pool", [tf.nn.max_pool2d, tf.nn.avg_pool2d])
def test_pooling(layout, pool):
    function = partial(pool, ksize=3, strides=2, padding="SAME")
    check_images(["pooling fwd", "pooling bwd"], function, layout, images(layout))


@LAYOUTS
def test_batch_norm(layout):
    passes = ["batch_norm train", "batch_norm bwd"]
    check_images(passes, tf.compat.v1.nn.fused_batch_norm, layout, images(layout), *random(2, 16))


def test_ctc_loss():
    labels, frames = [[1, 2, 2], [4], [3, 1, 4, 1, 5]], [12, 9, 12]
    logits = random(12, 3, 6)
    with tf.device("CPU"):
        sparse = tf.ragged.constant(labels).to_sparse()
        loss = partial(tf.nn.ctc_loss, sparse, label_length=None, logit_length=frames)
    expected = results_and_gradients("CPU", partial(loss, blank_index=0), [logits], np.ones(3, "f"))
    # Its backward pass only scales the second result, with a kernel of its own.
    with served("ctc"), tf.device("GPU"):
        actual = tf.raw_ops.CTCLossV2(
            inputs=logits,
            labels_indices=sparse.indices,
            labels_values=sparse.values,
            sequence_length=frames,
        )
    assert_close(actual, expected)


def test_lstm():
    """The operations behind Keras's layer, which prepares their inputs with kernels of its own."""
    steps, batch, size, hidden = 7, 3, 5, 8
    x, h, c = random(steps, batch, size), *random(2, 1, batch, hidden)
    # Keras takes the layout of the weights for granted.
    parts = [4 * hidden * columns for columns in (size, hidden, 1, 1)]
    params = random(sum(parts)) / 2
    dy = random(steps, batch, hidden)

    def formula(x, h, c, params):
        h, c, ys = h[0], c[0], []
        w, r, b, d = (tf.reshape(part, [4 * hidden, -1]) for part in tf.split(params, parts))
        for frame in x:
            i, f, g, o = tf.split(
                tf.transpose(w @ tf.transpose(frame) + r @ tf.transpose(h) + b + d), 4, 1
            )
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            h = tf.sigmoid(o) * tf.tanh(c)
            ys.append(h)
        return tf.stack(ys), h[None], c[None]

    expected = results_and_gradients("CPU", formula, [x, h, c, params], dy)
    with served("rnn train", "rnn dgrad", "rnn wgrad"), tf.device("GPU"):
        inputs = {"input": x, "input_h": h, "input_c": c, "params": params}
        inputs["sequence_lengths"] = [steps] * batch
        forward = tf.raw_ops.CudnnRNNV3(**inputs)
        gradients = tf.raw_ops.CudnnRNNBackpropV3(
            **inputs,
            **forward._asdict(),
            output_backprop=dy,
            output_h_backprop=np.zeros_like(h),
            output_c_backprop=np.zeros_like(c),
        )
    assert_close([*forward[:3], *gradients], expected)
