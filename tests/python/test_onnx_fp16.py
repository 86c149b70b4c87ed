"""`glassdnn build --precision fp16`."""

import numpy as np
import pytest
from harness import GLASSDNN, ROOT, check, run
from onnx.reference import ReferenceEvaluator
from onnx_harness import (
    SHAPES,
    Network,
    engines_on_an_h100,
    kinds_of,
    normal,
    sample_inputs,
    steps_of,
)
from onnx_models import Graph, layer_norm, sample

pytestmark = pytest.mark.usefixtures("on_one_device")

STORED = ROOT / "tests/api/stored/model-1-fp16.gdnn"
real = np.float32


def built(path, *options):
    check(*GLASSDNN, "build", path, "--precision=fp16", *options)
    return path.with_suffix(".gdnn")


def assert_close(file, model, inputs):
    """Within four roundings to fp16 of the largest value."""
    expected = ReferenceEvaluator(model).run(None, inputs)
    for ours, theirs in zip(Network(file).run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 0, 2**-9 * np.abs(theirs).max(), strict=True)


def factor_types(file):
    return [step.split("=")[1][:4] for step in steps_of(file) if step.startswith("matmul")]


def dense(g, x, gain=1.0):
    return g.MatMul(x, normal(16, 16) * real(gain / 4))


def test_every_build_gives_the_stored_sample_which_takes_any_extents(save):
    assert built(save(sample())).read_bytes() == STORED.read_bytes()
    for extents in [(2, 8, 8, 3), (3, 6, 12, 5)]:
        assert_close(STORED, sample(), sample_inputs(*extents))


def test_the_sample_runs_in_fp16_on_tuned_engines(save):
    file = built(save(sample()))
    steps = steps_of(file, *SHAPES)
    products = [step for step in steps if step.startswith(("conv", "matmul", "attention"))]
    assert kinds_of(products) == ["conv", "conv", "attention", "matmul"]
    assert all(step.split("=")[1].startswith("fp16") for step in products)
    assert "general_attention" not in engines_on_an_h100(file, *SHAPES)


@pytest.mark.parametrize("gain", [1000, 1 / 1000])
def test_activations_that_leave_the_range_stay_in_fp32(save, gain):
    g = Graph()
    x = g.input("x", [3, 16])
    for each in (gain * 3, gain * 3, 1, 1 / gain, 1 / gain, 1):
        x = g.Reshape(dense(g, x, each), [1, 3, 16] if each == gain * 3 else [3, 16])
    model = g.model(x)
    file = built(save(model))
    assert_close(file, model, {"x": normal(3, 16)})
    types = factor_types(file)
    assert (types[2], types[-1]) == ("fp32", "fp16")


@pytest.mark.parametrize("gain", [1e6, 1e-8])
def test_weights_that_leave_the_range_stay_in_fp32(save, gain):
    g = Graph()
    y = g.Gemm(dense(g, g.input("x", [3, 16])), normal(16, 16) * real(gain), transB=1)
    file = built(save(g.model(y)))
    assert_close(file, g.model(y), {"x": normal(3, 16)})
    assert factor_types(file) == ["fp16", "fp32"]


def test_given_samples_show_what_made_up_ones_do_not(save, tmp_path):
    g = Graph()
    model, x = g.model(dense(g, dense(g, g.input("x", [3, 16])))), normal(3, 16) * real(1e5)
    np.savez(tmp_path / "in.npz", x=x)
    assert_close(built(save(model), "--inputs", tmp_path / "in.npz"), model, {"x": x})


def test_squares_and_sums_may_outgrow_the_samples(save):
    g = Graph()
    x = dense(g, g.input("x", ["rows", 16]))
    model = g.model(g.Transpose(g.ReduceSum(g.Mul(x, x), [0])))
    assert_close(built(save(model)), model, {"x": normal(500, 16) * real(200)})


def test_angles_keep_their_bits(save):
    g = Graph()
    positions = g.input("positions", [5, 1])
    rates = np.linspace(0.3, 1, 8, dtype=real)[None]
    looked_up = g.Gather(real(1000) + normal(4, 8), g.input("rows", [5], "int64"))
    model = g.model(g.Cos(g.Concat(g.MatMul(positions, rates), looked_up, axis=1)))
    inputs = {"positions": real(3000) + normal(5, 1), "rows": np.arange(5) % 4}
    assert_close(built(save(model)), model, inputs)


def test_a_mask_of_the_least_fp32_number_leaves_attention_fused(save):
    g = Graph()
    x = layer_norm(g, dense(g, g.input("x", [1, 2, 6, 16])), 16, real)
    mask = g.Mul(g.Cast(g.input("hidden", [1, 1, 6, 6], "int64"), to=1), np.finfo(real).min)
    scores = g.Div(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])), real(4))
    model = g.model(g.MatMul(g.Softmax(g.Add(scores, mask)), x))
    file = built(save(model))
    hidden = np.triu(np.ones((1, 1, 6, 6), np.int64))
    assert_close(file, model, {"x": normal(1, 2, 6, 16), "hidden": hidden})
    assert "attention fwd q=fp16" in "".join(steps_of(file))


def test_misuse_is_named_and_writes_nothing(save, tmp_path):
    path = save(sample())
    for arguments, message in [
        ((path, "--shape=tokens=1x2"), "samples for --precision"),
        ((STORED, "--precision=fp16"), "is a built file"),
        ((path, "--precision=fp16", "--shape=image=1x3x1x1"), "gives other samples"),
    ]:
        result = run(*GLASSDNN, "build", *arguments, "-o", tmp_path / "out")
        assert result.returncode != 0
        assert message in result.stderr
        assert not (tmp_path / "out").exists()


def test_sums_before_alpha_are_not_rounded(save, tmp_path):
    g, x = Graph(), normal(3, 16) * real(500)
    name = g.input("x", x.shape)
    model = g.model(
        g.Add(*(g.Gemm(name, normal(16, 16) * real(by), alpha=0.002) for by in (90, 99)))
    )
    np.savez(tmp_path / "in.npz", x=x)
    assert_close(built(save(model), "--inputs", tmp_path / "in.npz"), model, {"x": x})


@pytest.mark.parametrize(
    "function",
    [
        lambda g, x: g.Log(x),
        lambda g, x: g.Log(g.Reciprocal(x)),
        lambda g, x: g.Sqrt(g.Sqrt(g.Sqrt(x))),
        lambda g, x: g.Pow(x, real(0.1)),
        lambda g, x: g.Div(real(1e-9), x),
        lambda g, x: g.Cast(g.Equal(x, real(2251)), to=1),
    ],
)
def test_what_magnifies_a_rounding_reads_fp32(save, function):
    g = Graph()
    x = g.Gather(real([1e-9, 0.5, 2251]), g.input("x", [3], "int64"))
    model = g.model(function(g, g.Reshape(x, [1, 3])))
    assert_close(built(save(model)), model, {"x": np.arange(3)})


def test_a_norm_is_not_folded_into_a_filter_that_would_vanish(save):
    g, zeros = Graph(), real([0, 0])
    sums = g.Conv(g.input("x", [1, 8, 5]), g.weight(2, 8, 1))
    y = g.BatchNormalization(sums, real([1, 1e-7]), zeros, zeros, zeros + 1)
    model = g.model(g.Slice(y, [1], [2], [1]))
    assert_close(built(save(model)), model, {"x": normal(1, 8, 5)})
