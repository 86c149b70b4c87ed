"""ONNX's own node tests, for every operator that docs/onnx.md lists."""

import re
import warnings

import numpy as np
import onnx
import pytest
from glassdnn import GlassdnnError
from harness import ROOT
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_harness import Network

pytestmark = pytest.mark.usefixtures("on_one_device")

TABLE = (ROOT / "docs/onnx.md").read_text().split("## Operators")[1].split("\n## ")[0]
CLAIMED = {
    name for row in re.findall(r"^\| .*", TABLE, re.M) for name in re.findall(r"`(\w+)`", row)
}
# The tests pass these as inputs, where exporters write constants.
FIRST_KNOWN_INPUT = {
    "ConstantOfShape": 0, "Range": 0, "Dropout": 1, "Expand": 1, "Pad": 1, "Reshape": 1,
    "Resize": 1, "Slice": 1, "Split": 1, "Squeeze": 1, "Tile": 1, "Unsqueeze": 1,
    **{name: 1 for name in CLAIMED if name.startswith("Reduce")},
}  # fmt: skip
# The tests of what the manual says is refused, and the reason that each must be given.
REFUSED = {
    r"int16|uint(32|64)|U?INT[24]|FLOAT[468]|string|STRING": "the type|Cast with to=",
    r"identity_(opt|sequence)": "the type",
    r"training_dropout": "training is not",
    r"batchnorm.*training_mode": "training_mode=1",
    r"pool.*dilations": "dilations=",
    r"maxpool_with_argmax": "2 outputs",
    r"convtranspose_(output_shape|kernel_shape|autopad_same)": "output_shape|auto_pad=SAME",
    r"resize.*(cubic|antialias|tf_crop|not_larger|not_smaller|_symmetric)": "Resize with",
    r"resize_downsample_scales_linear_align_corners": "runtimes disagree",
    r"quantizelinear.*(e4m3|e5m2|float4|int[24]$)": "the type",
    r"quantizelinear_blocked": "block_size=",
    r"pow_types_int": "floating-point",
}


def node_tests():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    singles = [case for case in cases if len(case.model.graph.node) == 1]
    return {
        case.name: case
        for case in singles
        if case.model.graph.node[0].op_type in CLAIMED and "expanded" not in case.name
    }


CASES = node_tests()


def as_array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def run_case(case, path):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    node, (values, _) = model.graph.node[0], case.data_sets[0]
    inputs = dict(zip((each.name for each in model.graph.input), values, strict=True))
    for name in filter(None, node.input[FIRST_KNOWN_INPUT.get(node.op_type, len(node.input)) :]):
        model.graph.initializer.append(numpy_helper.from_array(as_array(inputs.pop(name)), name))
    onnx.save(model, path)
    network = Network(path)
    return list(network.run({name: as_array(value) for name, value in inputs.items()}).values())


def reason_to_refuse(name):
    return "|".join(reason for pattern, reason in REFUSED.items() if re.search(pattern, name))


@pytest.mark.parametrize("name", [name for name in CASES if not reason_to_refuse(name)])
def test_passes(name, tmp_path):
    case = CASES[name]
    outputs = run_case(case, tmp_path / "node.onnx")
    for ours, theirs in zip(outputs, map(as_array, case.data_sets[0][1]), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if "float" not in str(ours.dtype):
            np.testing.assert_array_equal(ours, theirs)
        else:
            np.testing.assert_allclose(
                ours.astype(float), theirs.astype(float), case.rtol, case.atol
            )


@pytest.mark.parametrize("name", list(filter(reason_to_refuse, CASES)))
def test_is_refused(name, tmp_path):
    with pytest.raises(GlassdnnError, match=reason_to_refuse(name)):
        run_case(CASES[name], tmp_path / "node.onnx")


def test_the_manual_lists_the_rules_and_each_passes_a_test():
    sources = "".join(path.read_text() for path in ROOT.glob("src/graph/model/*_rules.cpp"))
    passing = {
        CASES[name].model.graph.node[0].op_type for name in CASES if not reason_to_refuse(name)
    }
    assert {"Constant", *re.findall(r'^    \{"(\w+)",\s+\d+,', sources, re.M)} == CLAIMED == passing
