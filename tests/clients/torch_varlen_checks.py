"""PyTorch's varlen_attn, whose tensors are tokens x heads x size."""

from functools import partial
from itertools import accumulate

import pytest
import torch
from call_log import served
from pytorch_attention_checks import PASSES, random
from torch.nn.attention.varlen import varlen_attn
from torch_reference import BF16_ATTENTION, assert_close, attention, exact, result_and_gradients

LENGTHS, OTHER_LENGTHS = [150, 1, 64, 37], [20, 130, 1, 200]
CAUSAL = {"window_size": (-1, 0)}


def integers(values):
    return torch.tensor(values, dtype=torch.int32).cuda()


def offsets(lengths):
    return integers([0, *accumulate(lengths)])


def sample_by_sample(q_lengths, k_lengths, is_causal, q, k, v):
    results = []
    for sample in zip(q.split(q_lengths), k.split(k_lengths), v.split(k_lengths), strict=True):
        queries, keys, _ = map(len, sample)
        mask = torch.ones(queries, keys, dtype=torch.bool).tril(
            keys - queries if is_causal else keys
        )
        results.append(attention(*(each.transpose(0, 1)[None] for each in sample), mask))
    return torch.cat(results, 2)[0].transpose(0, 1)


@pytest.mark.parametrize(
    ("k_lengths", "key_heads", "options"),
    [
        (LENGTHS, 4, {}),
        (LENGTHS, 4, CAUSAL),
        (OTHER_LENGTHS, 4, {}),
        (LENGTHS, 2, {"enable_gqa": True, **CAUSAL}),
    ],
    ids=["plain", "causal", "cross", "grouped"],
)
def test_both_passes(k_lengths, key_heads, options):
    q, dy = (random(sum(LENGTHS), 4, 64) for _ in range(2))
    tensors = [q, *(random(sum(k_lengths), key_heads, 64) for _ in range(2))]
    cu_q = offsets(LENGTHS)
    cu_k = cu_q if k_lengths is LENGTHS else offsets(k_lengths)

    def ours(*tensors):
        return varlen_attn(*tensors, cu_q, cu_k, max(LENGTHS), max(k_lengths), **options)

    with served(*PASSES):
        actual = result_and_gradients(ours, tensors, dy)
    reference = partial(sample_by_sample, LENGTHS, k_lengths, "window_size" in options)
    assert_close(
        actual, result_and_gradients(reference, exact(*tensors), *exact(dy)), BF16_ATTENTION
    )


@pytest.mark.parametrize("options", [{}, CAUSAL], ids=["plain", "causal"])
@pytest.mark.parametrize("is_paged", [False, True], ids=["slots", "pages"])
def test_a_cache_that_is_partly_used(is_paged, options):
    q_lengths, used, room, page = [5, 1, 20], [70, 128, 33], 128, 16
    q, k, v = random(sum(q_lengths), 4, 64), random(3 * room, 4, 64), random(3 * room, 4, 64)
    table = torch.randperm(3 * room // page) if is_paged else torch.arange(3 * room // page)
    places = (table[:, None] * page + torch.arange(page)).view(3, room)
    rows = torch.cat([row[:length] for row, length in zip(places, used, strict=True)])
    if is_paged:
        cache = k.view(-1, page, 4, 64), v.view(-1, page, 4, 64), offsets(q_lengths), None
        options = {**options, "block_table": table.view(3, -1).int().cuda()}
    else:
        cache = k, v, offsets(q_lengths), offsets([room] * 3)
    with served("attention fwd"):
        y = varlen_attn(q, *cache, max(q_lengths), room, seqused_k=integers(used), **options)
    q, k, v = exact(q, k, v)
    expected = sample_by_sample(q_lengths, used, "window_size" in options, q, k[rows], v[rows])
    assert_close([y], [expected], BF16_ATTENTION)
