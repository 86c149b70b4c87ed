"""Whole ONNX networks, their files and their commands."""

import itertools
import sys
from collections import Counter

import numpy as np
import onnx
import pytest
from glassdnn import GlassdnnError
from harness import GLASSDNN, ROOT, check, run
from onnx.reference import ReferenceEvaluator
from onnx_harness import (
    ON_SIMULATED_H100,
    SHAPES,
    Network,
    assert_agrees,
    engines_on_an_h100,
    kinds_of,
    normal,
    sample_inputs,
    steps_of,
)
from onnx_models import Graph, layer_norm, sample

pytestmark = pytest.mark.usefixtures("on_one_device")

STORED = ROOT / "tests/api/stored/model-1.gdnn"


def test_the_stored_sample_takes_any_extents():
    network = Network(STORED)
    for extents in [(2, 8, 8, 3), (1, 4, 4, 1), (3, 6, 12, 5), (2, 8, 8, 3)]:
        assert_agrees(network, sample(), sample_inputs(*extents))


def test_an_fp16_model_is_right_to_its_rounding(save):
    inputs = sample_inputs(2, 8, 8, 3)
    inputs["image"] = inputs["image"].astype(np.float16)
    [ours] = Network(save(sample(np.float16))).run(inputs).values()
    [theirs] = ReferenceEvaluator(sample(np.float16)).run(None, inputs)
    [exact] = ReferenceEvaluator(sample()).run(
        None, inputs | {"image": np.float32(inputs["image"])}
    )
    assert ours.dtype == np.float16
    assert np.abs(ours - exact).max() <= 1.5 * np.abs(theirs - exact).max()


def test_every_build_gives_the_bytes_of_the_stored_sample(save):
    path = save(sample())
    assert "input image: float32[?x3x?x?]" in check(*GLASSDNN, "build", path)
    assert path.with_suffix(".gdnn").read_bytes() == STORED.read_bytes()


def test_layers_are_fused(save):
    def counts(steps):
        kinds = Counter(kinds_of(steps))
        return [kinds[kind] for kind in ("conv", "norm", "attention", "matmul", "softmax")]

    assert counts(steps_of(save(sample(np.float16)), *SHAPES)) == [2, 1, 1, 1, 0]
    steps = steps_of(save(sample()), *SHAPES)
    assert counts(steps) == [2, 1, 0, 3, 1]
    first = next(step for step in steps if step.startswith("conv"))
    assert "w=fp32:8x3x3x3:nhwc" in first
    assert "f=max_nan(add(sum,x0),0)" in first  # The norm has left only a bias.
    assert "tf32" not in "".join(steps_of(save(sample()), *SHAPES, "--no-tf32"))


@pytest.mark.parametrize("real", [np.float32, np.float16])
def test_the_kernels_compile_for_an_h100(save, real):
    engines = engines_on_an_h100(save(sample(real)), *SHAPES, kernels_above=8)
    assert len(engines) > 8
    assert "general_attention" not in engines


def test_a_norm_is_not_folded_into_a_result_that_others_read(save):
    g = Graph()
    x = g.Conv(g.input("x", [1, 2, 4, 4]), g.weight(3, 2, 3, 3))
    y = g.BatchNormalization(x, g.weight(3), g.weight(3), g.weight(3), g.Exp(g.weight(3)))
    model = g.model(x, y)
    assert_agrees(Network(save(model)), model, {"x": normal(1, 2, 4, 4)})


@pytest.mark.parametrize(("x", "w", "scale"), [(30000, 0.003, 1e-5), (0.001, 300, 1000)])
def test_a_norm_is_not_folded_out_of_the_range_of_fp16(save, x, w, scale):
    g = Graph()
    x, w = np.float16([[[x]]]), np.float16([[[1]], [[w]]])
    scale, zeros = np.float32([1, scale]), np.float32([0, 0])
    sums = g.Conv(g.input("x", x.shape, x.dtype), w)
    y = g.BatchNormalization(sums, scale, zeros, zeros, zeros + 1, epsilon=0.0)
    ours = Network(save(g.model(y, dtype="float16")))(x)[y]
    np.testing.assert_allclose(ours.ravel(), scale * w.ravel() * x.ravel(), 2**-10)


def test_patterns_keep_the_intermediates_that_are_outputs(save):
    g = Graph()
    x = layer_norm(g, g.input("x", [2, 3, 4, 5]), 5, np.float32)
    odds = g.Softmax(g.MatMul(x, g.Transpose("x", perm=[0, 1, 3, 2])))
    model = g.model("t1", "t6", odds, g.MatMul(odds, x), "x")
    assert_agrees(Network(save(model)), model, {"x": normal(2, 3, 4, 5)})


def pytorch_attention(real):
    g = Graph()
    x = g.Transpose(g.input("x", [2, 5, 3, 8], real), perm=[0, 2, 1, 3])
    keys = g.Reshape(g.Transpose(g.Reshape(x, [6, 5, 8]), perm=[0, 2, 1]), [2, 3, 8, 5])
    scores = g.MatMul(g.Mul(x, real(0.5)), g.Mul(keys, real(0.25)))
    mask = np.where(np.tri(5, k=-1), 0, -np.inf).astype(real)  # It hides all of row 0.
    odds = g.Softmax(g.Add(scores, mask))
    return g.model(g.MatMul(g.Where(g.IsNaN(odds), real(0), odds), x), dtype=real)


def test_attention_as_pytorch_writes_it_is_one_step(save, request):
    x, model = normal(2, 5, 3, 8).astype(np.float16), pytorch_attention(np.float32)
    with np.errstate(invalid="ignore"):
        assert_agrees(Network(save(model)), model, {"x": np.float32(x)})
        [exact] = ReferenceEvaluator(model).run(None, {"x": np.float32(x)})
    path = save(pytorch_attention(np.float16))
    [ours] = Network(path)(x).values()
    # Tensor cores take the odds in fp16. They sum to 1, so that adds half a step at most.
    from_odds = 2**-11 * float(abs(x).max()) if request.config.getoption("--gpu") else 0
    np.testing.assert_allclose(ours, exact, 2**-10, 1e-5 + from_odds)
    # The other copies the result to the caller's tensor.
    assert kinds_of(steps_of(path)) == ["attention", "pointwise"]


def test_fp32_attention_is_fused_where_its_scores_would_take_gigabytes(save):
    g = Graph()
    x = g.input("x", [1, 1, "length", 8])
    path = save(g.model(g.MatMul(g.Softmax(g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2]))), x)))
    for length, is_fused in [(1024, False), (32768, True)]:
        steps = steps_of(path, f"--shape=x=1x1x{length}x8", env=ON_SIMULATED_H100)
        assert ("attention" in kinds_of(steps)) == is_fused


def test_old_softmax_spans_the_last_axes(save):
    g = Graph(opset=11)
    [y] = Network(save(g.model(g.Softmax(g.input("x", [2, 3, 4])))))(normal(2, 3, 4)).values()
    np.testing.assert_allclose(y.sum((1, 2)), 1, 1e-6)


@pytest.mark.parametrize(
    ("source", "target"), list(itertools.permutations(["int64", "int8", "uint8", "bool"], 2))
)
def test_casts_wrap(save, source, target):
    g = Graph()
    to = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))
    model = g.model(g.Cast(g.input("x", [6], source), to=to), dtype=target)
    x = np.array([0, -1, 200, -129, 256, 2**62 + 3]).astype(source)
    np.testing.assert_array_equal(Network(save(model))(x)["t0"], x.astype(target), strict=True)


def test_casts_truncate(save):
    g = Graph()
    model = g.model(g.Cast(g.input("x", [4]), to=onnx.TensorProto.INT32), dtype="int32")
    assert Network(save(model))(np.float32([1.9, -1.9, 0.5, 3]))["t0"].tolist() == [1, -1, 0, 3]


def test_scales_may_be_cast_like_the_data(save):
    g = Graph()
    y = g.Resize(g.input("x", [2]), "", g.CastLike([2], "x"))
    assert Network(save(g.model(y)))(np.float32([1, 2]))[y].tolist() == [1, 1, 2, 2]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_empty_batch_is_resized(save, mode):
    g = Graph()
    y = g.Resize(g.input("x", ["batch", 2, 3]), "", np.float32([1, 1, 2]), mode=mode)
    assert Network(save(g.model(y)))(normal(0, 2, 3))[y].shape == (0, 2, 6)


def test_a_bad_index_gives_nan(save):
    g = Graph()
    model = g.model(g.Gather(np.float32([5, 6]), g.input("x", [5], "int64")))
    y = Network(save(model))(np.array([1, -2, 2, -3, 2**63 - 1]))["t0"]
    np.testing.assert_array_equal(y, [6, 5, np.nan, np.nan, np.nan])


def test_the_longest_chain_runs_and_a_longer_one_is_refused(save):
    g = Graph()
    x = g.input("x", [2])
    for _ in range(32768):
        x = g.Neg(x)
    assert Network(save(g.model(x)))(np.float32([1, -2]))[x].tolist() == [1, -2]
    with pytest.raises(GlassdnnError, match="32769 nodes, above the limit of 32768"):
        Network(save(g.model(g.Neg(x))))


def test_one_node_cannot_pass_the_limit(save):
    g = Graph()
    path = save(g.model(g.Sum(*[g.input("x", [2])] * 131072)))
    with pytest.raises(GlassdnnError, match="more than 131072 inputs and outputs"):
        Network(path)


def test_a_window_of_nearly_only_padding_is_refused(save):
    def pooled(side):
        g = Graph()
        y = g.MaxPool(np.float32([[[[3]]]]), kernel_shape=[side] * 2, pads=[side - 1] * 2 + [0, 0])
        return Network(save(g.model(y)))()[y]

    assert pooled(256).item() == 3
    with pytest.raises(GlassdnnError, match="257x257 is nearly all padding"):
        pooled(257)


def test_all_that_is_unsupported_is_named_at_once(save):
    g = Graph()
    x = g.Einsum(g.Einsum(g.NonZero(g.input("x", [2], "uint16"))))
    path = save(g.model(g.Resize(g.Reshape(x, x), "", np.float32([2]), mode="cubic")))
    result = run(*GLASSDNN, "build", path)
    assert result.returncode == 125
    assert [line.strip() for line in result.stderr.splitlines()[1:]] == [
        "Einsum (2 times)",
        "NonZero",
        "Reshape whose input 1 depends on the data",
        "Resize with mode=cubic",
        "the type uint16",
    ]
    assert not path.with_suffix(".gdnn").exists()


def test_bad_inputs_are_named():
    network, inputs = Network(STORED), sample_inputs(1, 8, 8, 2)
    for changes, message in [
        ({"image": normal(1, 4, 8, 8)}, r'"image" is \[1x4x8x8\], but the model takes'),
        ({"image": normal(1, 3, 7, 8)}, r'Concat "t6" of fp32\[1x8x7x8\], fp32\[1x8x6x8\]'),
        ({"tokens": np.int32([[1]])}, '"tokens" is int32, not int64'),
        ({"other": 1}, "needs the tensors"),
    ]:
        with pytest.raises(GlassdnnError, match=message):
            network.run(inputs | changes)


@pytest.mark.parametrize("escape", ["parent", "absolute", "link"])
def test_external_weights_come_only_from_the_folder(save, tmp_path, escape):
    path = save(sample(), save_as_external_data=True, location="data", size_threshold=0)
    assert_agrees(Network(path), sample(), sample_inputs(1, 4, 4, 2))
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link").symlink_to(tmp_path / "data")
    model = onnx.load(path, load_external_data=False)
    location = {"parent": "../data", "absolute": str(tmp_path / "data"), "link": "link"}[escape]
    model.graph.initializer[0].external_data[0].value = location
    (tmp_path / "inner/model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(GlassdnnError, match="outside the model's folder"):
        Network(tmp_path / "inner/model.onnx")


def test_weights_cannot_multiply_their_file(tmp_path):
    np.float32([3]).tofile(tmp_path / "data")

    def total(count):
        g = Graph()
        model = g.model(g.Sum(*[np.float32([0])] * count))
        for weight in model.graph.initializer:
            onnx.external_data_helper.set_external_data(weight, "data")
            weight.ClearField("raw_data")
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return Network(tmp_path / "model.onnx")()["t0"].item()

    assert total(8) == 24
    with pytest.raises(GlassdnnError, match="overlap over 8 times"):
        total(9)


def test_functions_are_inlined_within_a_limit(save):
    def doubling(depth, innermost="Relu"):
        g = Graph()
        model = g.model(g.f0(g.input("x", [2]), domain="own"))
        model.opset_import.add(domain="own", version=1)
        for level in range(depth):
            kind = f"f{level + 1}" if level + 1 < depth else innermost
            domain = "" if kind == "Relu" else "own"
            nodes = [onnx.helper.make_node(kind, [x], [y], domain=domain) for x, y in ["ab", "bc"]]
            model.functions.append(
                onnx.helper.make_function(
                    "own", f"f{level}", ["a"], ["c"], nodes, model.opset_import
                )
            )
        return Network(save(model))

    assert doubling(3)(np.float32([-1, 2]))["t0"].tolist() == [0, 2]
    with pytest.raises(GlassdnnError, match="expand to over 131072 nodes"):
        doubling(18)
    with pytest.raises(GlassdnnError, match="recursive"):
        doubling(2, "f0")


def test_a_constant_cannot_replace_a_weight(save):
    g = Graph()
    g.Constant(value_float=1.0)
    model = g.model(g.Neg(np.float32(2)))
    model.graph.node[0].output[0] = "w0"
    with pytest.raises(GlassdnnError, match='two tensors are named "w0"'):
        Network(save(model))


@pytest.mark.parametrize("contents", [b"", b"not a model", b"\x08\x01"])
def test_a_foreign_file_is_refused(tmp_path, contents):
    (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(GlassdnnError, match="no valid ONNX model or built file"):
        Network(tmp_path / "model.onnx")


def test_infer_checks_and_writes_outputs(tmp_path):
    inputs = sample_inputs(2, 4, 4, 2)
    [y] = ReferenceEvaluator(sample()).run(None, inputs)
    name = sample().graph.output[0].name
    np.savez(tmp_path / "in.npz", **inputs)
    command = (*GLASSDNN, "infer", STORED, "--inputs=in.npz", "--check=y.npz", "--output=out.npz")
    command += ("--no-tf32",)
    for expected, status in [(y, 0), (y * 1.01, 1), (y * np.nan, 1), (y[:1], 1)]:
        np.savez(tmp_path / "y.npz", **{name: expected})
        result = run(*command, cwd=tmp_path)
        assert (result.returncode, "FAIL" in result.stdout) == (status, bool(status)), result.stderr
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")[name], y, 1e-5, 1e-5)


def test_infer_writes_any_name_to_the_path_given(save, tmp_path):
    g = Graph()
    path = save(g.model(g.input("file", [2], "int32"), dtype="int32"))
    check(*GLASSDNN, "infer", path, "--output", tmp_path / "out")
    assert np.load(tmp_path / "out")["file"].tolist() == [1, 1]


def test_a_built_file_loads_without_numpy_or_onnx():
    script = "import sys; sys.modules.update(numpy=None, onnx=None); import glassdnn.command\n"
    script += "print(glassdnn.Network(sys.argv[1]).inputs[1])"
    assert "dtype='int64', shape=(-1, -1)" in check(sys.executable, "-c", script, STORED)
