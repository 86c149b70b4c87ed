"""PyTorch's scaled_dot_product_attention on glassdnn, against the formula in float64.

test_pytorch.py runs this file like pytorch_checks.py.
"""

import os
import time
from functools import partial

import pytest
import torch
from call_log import served
from torch import bfloat16, float16
from torch.nested import nested_tensor_from_jagged
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_reference import (
    ATTENTION_TOLERANCE,
    assert_close,
    attention,
    exact,
    result_and_gradients,
)

PASSES = ("attention fwd", "attention bwd")
attend = functional.scaled_dot_product_attention
os.environ["TORCH_CUDNN_SDPA_NESTED_TENSOR_ENABLED"] = "1"


@pytest.fixture(autouse=True)
def _repeatable_and_on_cudnn():
    torch.manual_seed(0)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        yield


def random(*shape, dtype=bfloat16):
    return torch.randn(shape).to(dtype).cuda()


def inputs(queries=200, keys=200, size=64, v_size=None, key_heads=4, dtype=bfloat16):
    shapes = (4, queries, size), (key_heads, keys, size), (key_heads, keys, v_size or size)
    return [random(2, *shape, dtype=dtype) for shape in shapes]


def compare(function, reference, tensors, dy=None, slack=1):
    q, _, v = tensors
    dy = random(*q.shape[:3], v.size(3), dtype=q.dtype) if dy is None else dy
    with served(*PASSES):
        actual = result_and_gradients(function, tensors, dy)
    expected = result_and_gradients(reference, exact(*tensors), *exact(dy))
    assert_close(actual, expected, slack * ATTENTION_TOLERANCE[q.dtype])


def check(tensors, dy=None, **options):
    compare(partial(attend, **options), partial(attention, **options), tensors, dy)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"dtype": float16, "size": 128, "queries": 513, "keys": 513},
        {"size": 40, "queries": 77, "keys": 300},
        {"size": 256},
        {"size": 192, "v_size": 128},
        {"queries": 300, "keys": 65},
    ],
    ids=str,
)
def test_shapes(shape, is_causal):
    check(inputs(**shape), is_causal=is_causal)


def test_one_query():
    check(inputs(queries=1, keys=3000))


@pytest.mark.parametrize("key_heads", [1, 2])
def test_grouped_heads_and_a_scale(key_heads):
    check(inputs(key_heads=key_heads), enable_gqa=True, is_causal=True, scale=0.3)


@pytest.mark.parametrize("shape", [(200, 200), (2, 1, 200, 200), (2, 4, 200, 200), (2, 1, 1, 200)])
def test_bias(shape):
    check(inputs(), attn_mask=random(*shape))


def test_a_bias_with_inner_heads():
    check(inputs(), attn_mask=random(2, 200, 4, 200).transpose(1, 2))


def test_keys_and_values_that_are_expanded_over_heads():
    q, k, v = inputs(key_heads=1)
    check([q, k.expand_as(q), v.expand_as(q)], is_causal=True)


@pytest.mark.real_gpu
def test_a_ragged_batch():
    # PyTorch 2.11 gives the head size as the longest length of the backward pass.
    ends = [0, 64, 65, 120, 160, 200]
    offsets = torch.tensor(ends, device="cuda")

    def ragged(*tensors):
        rows = (each[0].transpose(0, 1).contiguous() for each in tensors)
        nested = (nested_tensor_from_jagged(each, offsets, max_seqlen=64) for each in rows)
        result = attend(*(each.transpose(1, 2) for each in nested))
        return result.transpose(1, 2).values().transpose(0, 1)[None]

    sample = torch.bucketize(torch.arange(200, device="cuda"), offsets, right=True)
    together = partial(attention, attn_mask=sample[:, None] == sample)
    # PyTorch passes o's offsets for its gradient too, so the two must have one layout.
    dy = random(1, 200, 4, 64).transpose(1, 2)
    compare(ragged, together, [each[:1] for each in inputs()], dy)


@pytest.mark.real_gpu
def test_a_boolean_mask():
    check(inputs(), attn_mask=random(2, 1, 200, 200) > 0)


def test_a_row_that_sees_nothing_gives_zeros():
    bias = random(2, 1, 200, 200).cpu()
    bias[:, :, 7] = -torch.inf
    check(inputs(), attn_mask=bias.cuda())


def test_packed_inputs_and_a_broadcast_gradient():
    packed = random(2, 200, 3, 4, 64).permute(2, 0, 3, 1, 4)
    check(list(packed), dy=random(64).expand(2, 4, 200, 64), is_causal=True)


@pytest.mark.real_gpu
@pytest.mark.parametrize(("queries", "keys"), [(704, 704), (1, 128)])
def test_gradients_are_finite_when_every_score_is_very_negative(queries, keys):
    q, k, v = inputs(queries, keys)
    mask = torch.ones(queries, keys, dtype=torch.bool, device="cuda")
    with served(*PASSES):
        results = result_and_gradients(
            partial(attend, attn_mask=mask), [q / 100 + 4, k / 100 - 4, v], torch.ones_like(q)
        )
    assert all(result.isfinite().all() for result in results)


def test_both_passes_drop_the_same_probabilities():
    q, k, v = inputs(keys=64)

    def dropping(*tensors):
        torch.manual_seed(1)
        return attend(*tensors, dropout_p=0.25)

    # With the identity for values, the result is the probabilities themselves.
    identity = torch.eye(64, dtype=bfloat16).expand(v.shape).contiguous().cuda()
    kept = dropping(q, k, identity).cpu() != 0
    assert abs(float(kept.float().mean()) - 0.75) < 0.01
    compare(dropping, partial(attention, kept=kept / 0.75), [q, k, v])


@pytest.mark.real_gpu
def test_a_new_length_plans_quickly():
    """The time includes NVIDIA's front end, which takes most of it."""
    tensors = inputs(1000, 1000)
    seconds = []
    with served("attention fwd"):
        for length in range(900, 921):
            started = time.perf_counter()
            attend(*(each[:, :, :length] for each in tensors), is_causal=True)
            seconds.append(time.perf_counter() - started)
    median = sorted(seconds)[len(seconds) // 2]
    print(f"a call with a new length takes {median * 1e3:.2f} ms")
    assert median < 0.01


@pytest.mark.real_gpu
def test_cuda_graph_replays_give_the_bits_of_direct_calls():
    tensors = inputs()
    step = partial(
        result_and_gradients, partial(attend, is_causal=True), tensors, random(2, 4, 200, 64)
    )
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with served(*PASSES), torch.cuda.graph(graph):
        replayed = step()
    tensors[0].normal_()
    graph.replay()
    assert all(map(torch.equal, replayed, step()))


@pytest.mark.real_gpu
def test_torch_compile():
    w = random(4, 4, 3, 3) / 6

    def block(attend, q, k, v):
        mixed = functional.conv2d(q, w.to(q), padding=1)
        return attend(mixed, k, v, is_causal=True) * 2

    with served("conv fwd", "conv dgrad"):
        # The convolution's result and gradient are rounded too.
        compare(torch.compile(partial(block, attend)), partial(block, attention), inputs(), slack=2)
