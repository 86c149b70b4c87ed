"""PyTorch's recurrent layers on glassdnn against its own float64 kernels.

test_rnn_clients.py runs this file under `glassdnn run`.
"""

import copy
from functools import partial

import pytest
import torch
from call_log import served
from torch import bfloat16, float16, float32, float64, nn
from torch_reference import assert_close, exact

# Relative to the largest element: a few roundings in each layer, or a long sum in the wider types.
TOLERANCE = {bfloat16: 2**-5, float16: 2**-8, float32: 2e-5, float64: 1e-12}
TRAINING_STEP = ("rnn train", "rnn dgrad", "rnn wgrad")
# Of a packed batch with lengths 11, 11, 9, 2 and 1.
BATCH_SIZES = [5, 4, 3, 3, 3, 3, 3, 3, 3, 2, 2]
CELLS = {
    "lstm": nn.LSTM,
    "projected": partial(nn.LSTM, proj_size=16),
    "gru": nn.GRU,
    "tanh": nn.RNN,
    "relu": partial(nn.RNN, nonlinearity="relu"),
}
OPTIONS = {
    "plain": {},
    "deep": {"num_layers": 3},
    "unbiased": {"num_layers": 2, "bias": False},
    "bidirectional": {"num_layers": 2, "bidirectional": True},
}


@pytest.fixture(autouse=True)
def _repeatable_and_without_tf32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def results(network, inputs, is_packed):
    x, *states = inputs
    if is_packed:
        x = nn.utils.rnn.PackedSequence(x, torch.tensor(BATCH_SIZES))
    y, last = network(x, tuple(states) if len(states) == 2 else states[0] if states else None)
    return [y.data if is_packed else y, *(last if isinstance(last, tuple) else [last])]


def training_step(network, inputs, is_packed):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    outputs = results(network, leaves, is_packed)
    generator = torch.Generator().manual_seed(1)
    # Eighths, which every type holds.
    given = [(torch.randint(-8, 9, y.shape, generator=generator) / 8).to(y) for y in outputs]
    return [*outputs, *torch.autograd.grad(outputs, [*leaves, *network.parameters()], given)]


def check_network(network, dtype, is_packed=False, has_states=True, batch=5, tolerance=None):
    network = network.to("cuda", dtype)
    reference = copy.deepcopy(network).to("cpu", float64)
    padded = (batch, 11) if network.batch_first else (11, batch)
    shapes = [(*([sum(BATCH_SIZES)] if is_packed else padded), network.input_size)]
    sweeps = network.num_layers * (1 + network.bidirectional)
    if has_states:
        shapes.append((sweeps, batch, network.proj_size or network.hidden_size))
        shapes += [(sweeps, batch, network.hidden_size)] * isinstance(network, nn.LSTM)
    inputs = [torch.randn(shape).to("cuda", dtype) for shape in shapes]
    with served("rnn infer", *TRAINING_STEP):
        trained = training_step(network, inputs, is_packed)
        with torch.no_grad():
            inferred = results(network.eval(), inputs, is_packed)
    expected = training_step(reference, exact(*inputs), is_packed)
    assert_close(trained, expected, tolerance or TOLERANCE[dtype])
    assert_close(inferred, expected[: len(inferred)], tolerance or TOLERANCE[dtype])


@pytest.mark.parametrize("is_packed", [False, True], ids=["padded", "packed"])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("cell", CELLS)
def test_options(cell, options, is_packed):
    check_network(CELLS[cell](10, 24, **OPTIONS[options]), float32, is_packed)


@pytest.mark.parametrize("dtype", [float64, float16], ids=str)
@pytest.mark.parametrize("cell", ["lstm", "projected", "gru", "tanh"])
def test_types(cell, dtype):
    check_network(CELLS[cell](16, 40, 2, bidirectional=True), dtype, is_packed=True)


@pytest.mark.real_gpu
@pytest.mark.parametrize("cell", CELLS)
def test_batch_first(cell):
    check_network(CELLS[cell](10, 24, 3, batch_first=True), float32)


@pytest.mark.skipif(torch.backends.cudnn.version() < 90000, reason="PyTorch keeps the type")
def test_bfloat16():
    # PyTorch gives cuDNN this type, though it leaves the weights in separate tensors.
    check_network(nn.LSTM(16, 40, 2), bfloat16)


def test_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    check_network(nn.GRU(64, 256, 2), float32, batch=32, tolerance=TOLERANCE[float16])


def test_without_states_at_a_size_where_pytorch_names_a_persistent_algorithm():
    check_network(nn.LSTM(128, 128), float16, has_states=False, batch=32)


@pytest.mark.real_gpu
def test_dropout_follows_the_seed_and_its_gradient_matches_differences():
    network = nn.LSTM(6, 8, 3, dropout=0.4, bidirectional=True).to("cuda", float64)

    def seeded(x, seed=0):
        torch.manual_seed(seed)
        return network(x)[0]

    x = torch.randn(4, 2, 6, dtype=float64, device="cuda", requires_grad=True)
    with served(*TRAINING_STEP):
        assert torch.autograd.gradcheck(seeded, [x], fast_mode=True)
        seeded(x).sum().backward()
    assert not torch.equal(seeded(x), seeded(x, 1))
    assert not torch.equal(seeded(x), network(x)[0])


@pytest.mark.real_gpu
def test_65536_steps():
    """A fresh LSTM forgets within 256 steps, so each end can be checked by itself."""
    network = nn.LSTM(4, 128, 3).cuda()
    reference = copy.deepcopy(network).to("cpu", float64)
    x = torch.randn(65536, 2, 4, device="cuda", requires_grad=True)
    with served(*TRAINING_STEP):
        y = network(x)[0]
        y.sum().backward()
    for part, end in (slice(0, 320), slice(0, 64)), (slice(-320, None), slice(-64, None)):
        near = exact(x[part])[0].requires_grad_()
        expected = reference(near)[0]
        expected.sum().backward()
        assert_close([y[end], x.grad[end]], [expected[end], near.grad[end]], TOLERANCE[float32])


@pytest.mark.real_gpu
def test_a_captured_graph_replays_with_new_data():
    network = nn.GRU(16, 64, 2).cuda().eval()
    x = torch.randn(20, 4, 16, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), served("rnn infer"):
        network(x)
        with torch.cuda.graph(graph):
            y = network(x)[0]
        x.normal_()
        graph.replay()
        assert torch.equal(y, network(x)[0])
