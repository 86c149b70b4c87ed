"""Usage: keras_step.py resnet50|lstm

One training step of a Keras model, without XLA, which would keep all but convolutions to itself.
"""

import sys

import keras
import numpy as np


def resnet50():
    keras.mixed_precision.set_global_policy("mixed_float16")
    return keras.applications.ResNet50(weights=None), np.zeros((32, 224, 224, 3), np.float32)


def lstm():
    """A classifier of texts of 200 words."""
    layers = [
        keras.layers.Embedding(20000, 128),
        keras.layers.Bidirectional(keras.layers.LSTM(256, return_sequences=True)),
        keras.layers.LSTM(256),
        keras.layers.Dense(2, activation="softmax"),
    ]
    return keras.Sequential(layers), np.ones((64, 200), np.int32)


model, x = {"resnet50": resnet50, "lstm": lstm}[sys.argv[1]]()
model.compile(optimizer="sgd", loss="sparse_categorical_crossentropy", jit_compile=False)
model.train_on_batch(x, np.zeros(len(x), np.int32))
