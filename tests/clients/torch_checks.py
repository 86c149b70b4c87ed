"""What PyTorch 2.16 does beyond the checks that it shares with a real GPU."""

from functools import partial

import pytest
import torch
from call_log import served
from compile_patches import skip_inductor
from glassdnn.torch.backend import compile_graph
from pytorch_attention_checks import PASSES, attend, inputs, random
from pytorch_checks import CTC_TOLERANCE
from torch.nn import functional
from torch_reference import BF16_ATTENTION, assert_close, attention, exact, result_and_gradients


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)


def test_the_version_satisfies_pytorch():
    built_for = torch._C._cudnn.getCompileVersion()
    assert built_for[:2] == (9, 28)
    assert torch.backends.cudnn.version() >= 92801


# No backend is forced in this file: cuDNN's attention is PyTorch's own choice.
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "shape", [{}, {"key_heads": 2}, {"queries": 77, "keys": 300}, {"size": 256}], ids=str
)
def test_attention_in_inference(shape, is_causal):
    tensors, options = inputs(**shape), {"is_causal": is_causal, "enable_gqa": "key_heads" in shape}
    with served("attention fwd"):
        y = attend(*tensors, **options)
    assert_close([y], [attention(*exact(*tensors), **options)], BF16_ATTENTION)


def test_biased_attention_in_inference():
    tensors = [*inputs(), random(2, 1, 200, 200)]
    with served("attention fwd"):
        y = attend(*tensors)
    assert_close([y], [attention(*exact(*tensors))], BF16_ATTENTION)


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("mask", ["none", "causal", "bias"])
def test_dropout(mask, is_training):
    q, k, v = inputs(queries=128, keys=128, size=128)
    # With the identity for values, the result is the probabilities, and shows which were dropped.
    tensors = q, k, torch.eye(128, dtype=v.dtype).expand(v.shape).contiguous().cuda()
    options = {"attn_mask": random(2, 4, 128, 128)} if mask == "bias" else {}
    options["is_causal"] = mask == "causal"
    dropping, dy = partial(attend, dropout_p=0.25, **options), random(*q.shape)
    with served(*PASSES[: 1 + is_training]):
        actual = (
            result_and_gradients(dropping, tensors, dy) if is_training else [dropping(*tensors)]
        )
    kept = actual[0].cpu() != 0
    visible = attention(*exact(*tensors), **options) != 0
    assert abs(kept.sum() / visible.sum() - 0.75) < 0.01
    reference = partial(attention, kept=kept / 0.75, **options)
    expected = result_and_gradients(reference, exact(*tensors), *exact(dy))
    assert_close(actual, expected[: len(actual)], BF16_ATTENTION)


def test_the_compile_backend_takes_cuda_tensors(monkeypatch):
    """The mock's memory is the CPU device's. It cannot run Inductor's kernels."""
    skip_inductor(monkeypatch)
    monkeypatch.setattr("glassdnn.torch.regions.served_device_type", lambda: "cuda")
    last = torch.channels_last
    tensors = [torch.randn(8, 8, 5, 5).contiguous(memory_format=last) for _ in range(2)]

    def layers(x, w):
        return functional.conv2d(x, w, padding=2).relu()

    with served("conv fwd") as calls, torch.cuda.stream(torch.cuda.Stream()):
        y = torch.compile(layers, backend=compile_graph)(*(each.cuda() for each in tensors))
    assert all("glassdnnRunNetwork" in call for call in calls)
    assert_close([y], [layers(*exact(*tensors))], 1e-6)


def test_ctc_loss():
    """The backward pass only scales this operator's second result, with a kernel of PyTorch's."""
    scores = torch.randn(30, 4, 11).log_softmax(2)
    labels, *lengths = torch.randint(1, 11, [24], dtype=torch.int32), [30] * 4, [1, 7, 12, 4]
    assert torch._use_cudnn_ctc_loss(scores.cuda(), labels, *lengths, 0)
    with served("ctc"):
        actual = torch._cudnn_ctc_loss(scores.cuda(), labels, *lengths, 0, True, False)

    def loss(scores):
        return functional.ctc_loss(scores, labels, *lengths, reduction="none")

    expected = result_and_gradients(loss, exact(scores), torch.ones(4))
    assert_close(actual, expected, CTC_TOLERANCE)
