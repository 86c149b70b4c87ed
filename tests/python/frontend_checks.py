"""The backend protocol as cudnn-frontend drives it, on the backward pass of causal attention.

test_pytorch.py runs this file like pytorch_checks.py, if the front end is installed.
"""

import ctypes
import time

import cudnn
import pytest
import torch
from call_log import served

HEADS, SIZE, SCALE = 4, 64, 0.125
INPUTS, GRADIENTS = ("q", "k", "v", "o", "dO", "stats"), ("dq", "dk", "dv")
UIDS = {name: uid for uid, name in enumerate((*INPUTS, *GRADIENTS, "sink", "dsink"), 1)}
# Relative to the largest element. Probabilities, their gradients and the results are all rounded.
TOLERANCE = 2**-6


@pytest.fixture(scope="module")
def handle():
    torch.manual_seed(0)
    torch.cuda.init()
    made = cudnn.create_handle()
    yield made
    cudnn.destroy_handle(made)


def example(length=300, has_sink=False):
    """The tensors of a call, and the gradients that it must give."""
    q, k, v, d_o = (torch.randn(2, HEADS, length, SIZE, device="cuda").bfloat16() for _ in range(4))
    sink = torch.randn(1, HEADS, 1, 1, device="cuda") if has_sink else q.new_full([], -torch.inf)
    leaves = [each.double().requires_grad_() for each in (q, k, v, sink)]
    hidden = torch.ones(length, length, dtype=torch.bool, device="cuda").triu(1)
    scores = (leaves[0] @ leaves[1].mT * SCALE).masked_fill(hidden, -torch.inf)
    stats = torch.logaddexp(scores.logsumexp(-1, keepdim=True), leaves[3])
    o = (scores - stats).exp() @ leaves[2]
    exact = dict(zip((*GRADIENTS, "dsink"), torch.autograd.grad(o, leaves, d_o), strict=True))
    tensors = {"q": q, "k": k, "v": v, "o": o.bfloat16(), "dO": d_o, "stats": stats.float()}
    tensors |= {name: torch.full_like(q, torch.nan) for name in GRADIENTS}
    if has_sink:
        tensors |= {"sink": sink, "dsink": torch.full_like(sink, torch.nan)}
    return tensors, {name: exact[name] for name in exact if name in tensors}


def planned(handle, length=300, has_sink=False):
    half, single = cudnn.data_type.BFLOAT16, cudnn.data_type.FLOAT
    graph = cudnn.pygraph("attention", half, single, single, handle=handle)

    def layout(*dims):
        return dims, (dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1)

    def tensor(name, dims, data_type):
        return graph.tensor(*layout(*dims), data_type, uid=UIDS[name])

    inputs = {name: tensor(name, (2, HEADS, length, SIZE), half) for name in INPUTS[:-1]}
    inputs["stats"] = tensor("stats", (2, HEADS, length, 1), single)
    if has_sink:
        inputs["sink_token"] = tensor("sink", (1, HEADS, 1, 1), single)
        inputs["dSink_token"] = tensor("dsink", (1, HEADS, 1, 1), single)
    results = graph.sdpa_backward(**inputs, attn_scale=SCALE, use_causal_mask=True)
    dims, strides = layout(2, HEADS, length, SIZE)
    for name, result in zip(GRADIENTS, results, strict=True):
        result.set_output(True).set_uid(UIDS[name]).set_dim(dims).set_stride(strides)
    graph.build([cudnn.heur_mode.A])
    return graph


def pointers(tensors):
    return {UIDS[name]: tensor.data_ptr() for name, tensor in tensors.items()}


def workspace_for(graph):
    return torch.empty(graph.get_workspace_size(), dtype=torch.uint8, device="cuda")


def assert_right(tensors, exact):
    torch.cuda.synchronize()
    for name, expected in exact.items():
        error = float((tensors[name] - expected).abs().max() / expected.abs().max())
        assert error <= TOLERANCE, f"{name} is off by {error:.2e}"


def test_a_stored_plan_runs_without_its_graph(handle):
    tensors, exact = example()
    stored = planned(handle).serialize()
    # Loading runs the plan once, in a capture that is thrown away.
    with served("attention bwd"):
        graph = cudnn.pygraph()
        graph.deserialize(handle, stored)
    graph.execute(pointers(tensors), workspace_for(graph), handle)
    assert_right(tensors, exact)


def test_a_cuda_graph_is_populated_and_updated(handle):
    driver = ctypes.CDLL("libcuda.so.1")
    native, executable = ctypes.c_void_p(), ctypes.c_void_p()
    graph = planned(handle)
    assert driver.cuGraphCreate(ctypes.byref(native), 0) == 0
    calls = [(fill, *example()) for fill in (graph.populate_cuda_graph, graph.update_cuda_graph)]
    workspaces = [workspace_for(graph) for _ in calls]
    for (fill, tensors, exact), workspace in zip(calls, workspaces, strict=True):
        with served("attention bwd"):
            fill(handle, pointers(tensors), workspace.data_ptr(), native.value)
        no_flags = ctypes.c_uint64()
        assert driver.cuGraphInstantiateWithFlags(ctypes.byref(executable), native, no_flags) == 0
        assert driver.cuGraphLaunch(executable, None) == 0
        assert_right(tensors, exact)
        assert driver.cuGraphExecDestroy(executable) == 0
    assert driver.cuGraphDestroy(native) == 0


@pytest.mark.skipif(
    "sink_token" not in cudnn.pygraph.sdpa_backward.__doc__, reason="the front end has no sinks"
)
def test_a_sink_gets_its_true_gradient(handle):
    tensors, exact = example(has_sink=True)
    graph = planned(handle, has_sink=True)
    with served("attention bwd"):
        graph.execute(pointers(tensors), workspace_for(graph), handle)
        assert_right(tensors, exact)


def test_a_new_length_plans_quickly(handle):
    """The time includes the front end's own, which is most of it."""
    seconds = []
    for length in range(900, 911):
        started = time.perf_counter()
        planned(handle, length)
        seconds.append(time.perf_counter() - started)
    median = sorted(seconds)[len(seconds) // 2]
    print(f"building the graph for a new length takes {median * 1e3:.2f} ms")
    assert median < 0.01
