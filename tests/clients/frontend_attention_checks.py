"""Every form of cudnn-frontend's attention, against the formula in float64."""

import math
from itertools import accumulate

import cudnn
import pytest
import torch
from call_log import served
from frontend_graph import Graph, handle
from torch_reference import ATTENTION_TOLERANCE, assert_close, exact

BATCH, HEADS, QUERIES, KEYS, SIZE, SCALE = 3, 4, 72, 128, 64, 0.125
Q_LENGTHS, K_LENGTHS = [72, 1, 30], [90, 128, 30]
TOLERANCE = ATTENTION_TOLERANCE[torch.float16]
# Of float32 results, which no 16-bit rounding precedes.
STATS_TOLERANCE = 2e-5
ROWS = torch.empty(BATCH, HEADS, QUERIES, 1)
BOTTOM_RIGHT = {"diagonal_alignment": cudnn.diagonal_alignment.BOTTOM_RIGHT}
CAUSAL = {"diagonal_band_right_bound": 0}
QUERY, KEY = torch.arange(QUERIES)[:, None], torch.arange(KEYS)


@pytest.fixture(autouse=True)
def _repeatable():
    torch.manual_seed(0)


def inputs(key_heads=HEADS, queries=QUERIES, size=SIZE):
    shapes = (HEADS, queries), (key_heads, KEYS), (key_heads, KEYS)
    return [torch.randn(BATCH, *shape, size).half() for shape in shapes]


def per_sample(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype).view(-1, 1, 1, 1)


def showing(visible):
    return lambda scores: scores.masked_fill(~visible, -torch.inf)


def scores_of(q, k):
    return q @ k.repeat_interleave(HEADS // k.size(1), 1).mT * SCALE


def formula(q, k, v, modify=lambda scores: scores, sink=None, kept=1):
    """The result and the statistics. A row that sees nothing gives zeros."""
    scores = modify(scores_of(q, k))
    # Finite, so that such a row has no NaN in its gradients.
    sink = torch.tensor(-1e30) if sink is None else sink
    stats = torch.cat([scores, sink.expand(*scores.shape[:3], 1)], 3).logsumexp(3, keepdim=True)
    return (scores - stats).exp() * kept @ v.repeat_interleave(HEADS // v.size(1), 1), stats


def forward(graph, tensors, is_training=False, **options):
    o, stats = graph.sdpa(
        *map(graph.input, tensors), attn_scale=SCALE, generate_stats=is_training, **options
    )
    graph.output(o, tensors[0])
    if is_training:
        graph.output(stats, ROWS)


def backward(graph, tensors, o, dy, stats, **options):
    given = map(graph.input, [*tensors, o, dy, stats])
    gradients = graph.sdpa_backward(*given, attn_scale=SCALE, **options)
    for gradient, tensor in zip(gradients, tensors, strict=True):
        graph.output(gradient, tensor)


def check(options, tensors=None, backward_options=lambda _: {}, extra_leaves=(), **meaning):
    """Inference and both passes of training. The options are functions of the graph.

    `backward_options` declares the gradients of `extra_leaves`, which `meaning` depends on.
    """
    tensors = tensors or inputs()
    dy = torch.randn_like(tensors[0])
    leaves = [each.requires_grad_() for each in exact(*tensors)]
    expected_o, expected_stats = formula(*leaves, **meaning)
    for is_training in False, True:
        graph = Graph()
        forward(graph, tensors, is_training, **options(graph))
        o, *stats = graph.run("attention fwd")
        assert_close([o], [expected_o], TOLERANCE)
    sees = expected_stats > -1e30
    assert_close([stats[0][sees]], [expected_stats[sees]], STATS_TOLERANCE)

    graph = Graph()
    backward(graph, tensors, o, dy, *stats, **options(graph), **backward_options(graph))
    expected = torch.autograd.grad(expected_o, [*extra_leaves, *leaves], dy)
    assert_close(graph.run("attention bwd"), expected, TOLERANCE)


SHIFT = KEYS - QUERIES
BANDS = {
    "none": ({}, KEY >= 0),
    "causal": (CAUSAL, KEY <= QUERY),
    "window": ({**CAUSAL, "diagonal_band_left_bound": 20}, (KEY <= QUERY) & (KEY > QUERY - 20)),
    "both-sides": (
        {"diagonal_band_left_bound": 9, "diagonal_band_right_bound": 5},
        (KEY <= QUERY + 5) & (KEY > QUERY - 9),
    ),
    "bottom-right": ({**CAUSAL, **BOTTOM_RIGHT}, KEY <= QUERY + SHIFT),
    "bottom-right-window": (
        {**CAUSAL, **BOTTOM_RIGHT, "diagonal_band_left_bound": 20},
        (KEY <= QUERY + SHIFT) & (KEY > QUERY + SHIFT - 20),
    ),
}


@pytest.mark.parametrize("band", BANDS)
def test_bands(band):
    options, visible = BANDS[band]
    check(lambda _: options, modify=showing(visible))


def test_grouped_heads():
    check(lambda _: CAUSAL, inputs(key_heads=2), modify=showing(KEY <= QUERY))


def test_bias_and_its_gradient():
    bias = torch.randn(1, HEADS, QUERIES, KEYS).half()
    leaf = bias.double().requires_grad_()
    check(
        lambda graph: {"bias": graph.input(bias)},
        backward_options=lambda graph: {"dBias": graph.new_output(bias)},
        extra_leaves=[leaf],
        modify=lambda scores: scores + leaf,
    )


def test_alibi():
    slopes = 2 ** (-8 / HEADS * torch.arange(1.0, HEADS + 1)).view(HEADS, 1, 1)
    check(
        lambda _: {"use_alibi_mask": True, **CAUSAL},
        modify=lambda scores: showing(KEY <= QUERY)(scores + slopes * (KEY - QUERY)),
    )


def test_sinks_and_their_gradient():
    sink = 3 + torch.randn(1, HEADS, 1, 1)
    leaf = sink.double().requires_grad_()
    check(
        lambda graph: {"sink_token": graph.input(sink), **CAUSAL},
        backward_options=lambda graph: {"dSink_token": graph.new_output(sink)},
        extra_leaves=[leaf],
        modify=showing(KEY <= QUERY),
        sink=leaf,
    )


def padding(graph):
    return {
        "use_padding_mask": True,
        "seq_len_q": graph.input(per_sample(Q_LENGTHS)),
        "seq_len_kv": graph.input(per_sample(K_LENGTHS)),
    }


IS_QUERY, IS_KEY = per_sample(Q_LENGTHS) > QUERY, per_sample(K_LENGTHS) > KEY
PADDED = IS_QUERY & IS_KEY


def test_padding():
    check(padding, modify=showing(PADDED))


def test_padding_with_the_diagonal_at_each_samples_end():
    visible = PADDED & (QUERY + per_sample(K_LENGTHS) - per_sample(Q_LENGTHS) >= KEY)
    check(lambda graph: {**padding(graph), **CAUSAL, **BOTTOM_RIGHT}, modify=showing(visible))


def test_a_score_modifier():
    """Capping with tanh is not fused, so the products are problems of their own."""
    tensors, graph = inputs(), Graph()
    forward(graph, tensors, score_mod=lambda builder, scores: builder.tanh(scores))
    assert_close(graph.run("matmul"), formula(*exact(*tensors), torch.tanh)[:1], TOLERANCE)


def test_a_score_modifier_that_is_a_mask_is_fused():
    tensors, graph = inputs(), Graph()
    hidden = graph.by_value(-torch.inf)

    def causal(builder, scores):
        row, column = (builder.gen_index(scores, axis) for axis in (2, 3))
        visible = builder.cmp_ge(row, column, compute_data_type=cudnn.data_type.BOOLEAN)
        visible.set_data_type(cudnn.data_type.BOOLEAN)
        return builder.binary_select(scores, hidden, visible)

    forward(graph, tensors, score_mod=causal)
    expected = formula(*exact(*tensors), showing(KEY <= QUERY))[:1]
    assert_close(graph.run("attention fwd"), expected, TOLERANCE)


def dropout(graph, seed=7):
    return {"dropout": (0.25, *(graph.input(per_sample([n], torch.int64)) for n in (seed, 12)))}


def kept_by(seed):
    """With the identity for values, the result is the probabilities that were kept."""
    q, k, v = inputs(size=KEYS)
    graph = Graph()
    identity = torch.eye(KEYS).half().expand_as(v).contiguous()
    forward(graph, [q / 4, k, identity], **dropout(graph, seed))
    return graph.run("attention fwd")[0] != 0


@pytest.mark.parametrize("band", ["none", "causal"])
def test_inference_and_both_passes_of_training_drop_the_same_probabilities(band):
    options, visible = BANDS[band]
    kept = kept_by(7)
    assert abs(kept.float().mean() - 0.75) < 0.01
    assert abs((kept == kept_by(8)).float().mean() - 0.625) < 0.01
    check(lambda graph: {**dropout(graph), **options}, modify=showing(visible), kept=kept / 0.75)


def test_a_stored_plan_keeps_its_subgraph():
    tensors, graph = inputs(), Graph()
    options, visible = BANDS["window"]
    forward(graph, tensors, **options)
    graph.build([cudnn.heur_mode.A])
    loaded = cudnn.pygraph()
    loaded.deserialize(handle(), graph.serialize())
    pointers = {tensor.get_uid(): values.data_ptr() for tensor, values in graph.memory.items()}
    workspace = torch.empty(loaded.get_workspace_size(), dtype=torch.uint8, device="cuda")
    with served("attention fwd"):
        loaded.execute(pointers, workspace, handle())
    expected = formula(*exact(*tensors), showing(visible))[:1]
    assert_close([graph.memory[graph.results[0]]], expected, TOLERANCE)


def test_statistics_in_base_2():
    tensors, graph = inputs(), Graph()
    forward(graph, tensors, is_training=True, stats_use_log2=True)
    o, stats = graph.run("attention fwd")
    expected_o, expected_stats = formula(*exact(*tensors))
    assert_close([o], [expected_o], TOLERANCE)
    assert_close([stats], [expected_stats / math.log(2)], STATS_TOLERANCE)


def test_maxima_and_sums():
    tensors, graph = inputs(), Graph()
    forward(graph, tensors, score_max=graph.new_output(ROWS), score_sum_exp=graph.new_output(ROWS))
    *rows, o = graph.run("attention fwd")
    scores = scores_of(*exact(*tensors[:2]))
    largest = scores.amax(3, keepdim=True)
    assert_close(rows, [largest, (scores - largest).exp().sum(3, keepdim=True)], STATS_TOLERANCE)
    assert_close([o], formula(*exact(*tensors))[:1], TOLERANCE)


def test_paged_keys_and_values():
    q, k, v = tensors = inputs()
    graph, options, pools = Graph(), {}, []
    for name, tensor in ("k", k), ("v", v):
        pages = tensor.unflatten(2, (-1, 16)).transpose(1, 2).flatten(0, 1)
        table = torch.randperm(len(pages))
        pools.append(pages[table.argsort()].contiguous())
        options[f"paged_attention_{name}_table"] = graph.input(table.int().view(BATCH, 1, -1, 1))
    forward(graph, [q, *pools], **options, **padding(graph), paged_attention_max_seq_len_kv=KEYS)
    expected = formula(*exact(*tensors), showing(PADDED))[:1]
    assert_close(graph.run("attention fwd"), expected, TOLERANCE)


def packed(tensor):
    """Tokens x heads x size, without the padding."""
    is_real = IS_QUERY if tensor.size(2) == QUERIES else IS_KEY
    return tensor.transpose(1, 2)[is_real.view(BATCH, -1)].contiguous()


class RaggedGraph(Graph):
    """Takes padded tensors and packs them. Results stay packed."""

    def __init__(self, counts_tokens):
        super().__init__()
        self.counts_tokens = counts_tokens

    def make_ragged(self, tensor, padded):
        _, heads, extent, size = padded.shape
        token = heads * size
        starts = per_sample([0, *accumulate(Q_LENGTHS if extent == QUERIES else K_LENGTHS)])
        tensor.set_dim(list(padded.shape)).set_stride([extent * token, size, token, 1])
        tensor.set_ragged_offset(super().input(starts if self.counts_tokens else starts * token))
        if self.counts_tokens:
            tensor.set_ragged_offset_multiplier(token)
        return tensor

    def input(self, values):
        if not values.is_floating_point():
            return super().input(values)
        return self.make_ragged(super().input(packed(values)), values)

    def output(self, tensor, like):
        return self.make_ragged(super().output(tensor, packed(like)), like)


def cumulative(graph, sides):
    options = padding(graph)
    for side, lengths in ("q", Q_LENGTHS), ("kv", K_LENGTHS):
        if side in sides:
            del graph.memory[options.pop(f"seq_len_{side}")]
            options[f"cu_seq_len_{side}"] = graph.input(per_sample([0, *accumulate(lengths)]))
    return options


@pytest.mark.parametrize("counts_tokens", [False, True], ids=["elements", "multiplier"])
@pytest.mark.parametrize("sides", [(), ("q", "kv"), ("q",), ("kv",)], ids=str)
def test_ragged_forward(sides, counts_tokens):
    """`sides` have cumulative lengths."""
    tensors, graph = inputs(key_heads=2), RaggedGraph(counts_tokens)
    forward(graph, tensors, is_training=True, **cumulative(graph, sides), **CAUSAL)
    o, stats = graph.run("attention fwd")
    expected = formula(*exact(*tensors), showing(PADDED & (KEY <= QUERY)))
    assert_close([o], [packed(expected[0])], TOLERANCE)
    assert_close([stats], [packed(expected[1])], STATS_TOLERANCE)


@pytest.mark.parametrize("counts_tokens", [False, True], ids=["elements", "multiplier"])
def test_ragged_backward(counts_tokens):
    tensors, graph = inputs(), RaggedGraph(counts_tokens)
    dy = torch.randn_like(tensors[0])
    leaves = [each.requires_grad_() for each in exact(*tensors)]
    o, stats = formula(*leaves, showing(PADDED))
    backward(graph, tensors, o.detach().half(), dy, stats.detach().float(), **padding(graph))
    expected = map(packed, torch.autograd.grad(o, leaves, dy))
    assert_close(graph.run("attention bwd"), expected, TOLERANCE)


@pytest.mark.parametrize("queries", [9, 200])
def test_shapes_that_are_overridden_at_execution(queries):
    graph = Graph(is_override_shape_enabled=True)
    forward(graph, inputs(), **CAUSAL)
    tensors = [each[:2].clone() for each in inputs(queries=queries)]
    actual = [*tensors, torch.full_like(tensors[0], torch.nan)]
    graph.memory = {
        tensor: values.cuda() for tensor, values in zip(graph.memory, actual, strict=True)
    }
    for uid, tensor in enumerate(graph.memory, 100):
        tensor.set_uid(uid)
    results = graph.run(
        f"attention fwd q=fp16:2x{HEADS}x{queries}x{SIZE}",
        override_uids=[tensor.get_uid() for tensor in graph.memory],
        override_shapes=[list(each.shape) for each in actual],
        override_strides=[list(each.stride()) for each in actual],
    )
    expected = formula(*exact(*tensors), showing(torch.arange(queries)[:, None] >= KEY))[:1]
    assert_close(results, expected, TOLERANCE)
