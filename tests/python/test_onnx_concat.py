"""Concatenations whose parts are computed in place."""

import random

import numpy as np
import pytest
from onnx_harness import Network, assert_agrees, engines_on_an_h100, kinds_of, normal, steps_of
from onnx_models import Graph

pytestmark = pytest.mark.usefixtures("on_one_device")

SHAPE = (2, 8, 4, 4)


def unit(g, x, inputs, outputs=8):
    return g.Tanh(g.Conv(x, g.Mul(g.weight(outputs, inputs, 1, 1), np.float32(0.25))))


def skip_connection(g, x):
    return g.Concat(x, unit(g, unit(g, x, 8), 8), axis=1), 16


def split_block(g, x):
    a, b = g.Split(unit(g, x, 8, 16), axis=1, parts=2)
    return g.Concat(a, b, g.Add(b, unit(g, b, 8)), axis=1), 24


def dense_block(g, x):
    features = [x]
    for count in (1, 2, 3):
        features.append(unit(g, g.Concat(*features, axis=1), 8 * count))
    return g.Concat(*features, axis=1), 32


def nested_block(g, x):
    for count in (1, 2, 3):
        x = g.Concat(x, unit(g, x, 8 * count), axis=1)
    return x, 32


def network_around(block):
    g = Graph()
    return g.model(unit(g, *block(g, unit(g, g.input("x", SHAPE), 8))))


@pytest.mark.parametrize("block", [skip_connection, split_block, dense_block, nested_block])
def test_nothing_is_copied(save, block):
    model = network_around(block)
    assert_agrees(Network(save(model)), model, {"x": normal(*SHAPE)})
    # The first step makes the input channels-last.
    assert set(kinds_of(steps_of(save(model)))[1:]) == {"conv"}


def test_pooling_keeps_its_tuned_engine(save):
    def pyramid(g, x):
        return g.Concat(x, g.MaxPool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]), axis=1), 16

    assert "patch_pooling" in engines_on_an_h100(save(network_around(pyramid)))


@pytest.mark.parametrize("seed", range(200))
def test_parts_that_are_shared_repeated_and_reordered(save, seed):
    dice, g = random.Random(seed), Graph()
    shape = dice.choice([SHAPE, (1, 8, 1, 1), (1, 8, 1, 3)])
    widths = {g.input("x", shape): 8}

    def pick():
        return dice.choice(list(widths)[-5:])

    for _ in range(12):
        x, choice = pick(), dice.random()
        if choice < 0.4 or widths[x] > 40:
            width = dice.choice([1, 3, 4, 4, 8, 8])
            widths[unit(g, x, widths[x], width)] = width
        elif choice < 0.55 and widths[x] % 2 == 0:
            widths |= dict.fromkeys(g.Split(x, axis=1, parts=2), widths[x] // 2)
        elif choice < 0.65:
            widths[g.Neg(x)] = widths[x]
        else:
            parts = list(widths)[-dice.randint(1, 4) :] if choice < 0.85 else [x, pick(), pick()]
            widths[g.Concat(*parts, axis=1)] = sum(widths[part] for part in parts)
    last = pick()
    model = g.model(
        g.Concat(last, g.Neg(last), axis=dice.randrange(4)), *dice.sample(list(widths), 2)
    )
    assert_agrees(Network(save(model)), model, {"x": normal(*shape)})
