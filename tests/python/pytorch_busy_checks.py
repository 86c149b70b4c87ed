"""Persistent kernels beside other work: they claim their tiles from counters.

test_pytorch.py runs this file under `glassdnn run`.
"""

import pytest
import torch
from call_log import served
from torch.nn import functional

pytestmark = pytest.mark.real_gpu

# Its shared memory leaves no room for one of our blocks on the same SM.
HOLDER = """
extern "C" __global__ void hold(int cycles) {
  __shared__ volatile char taken[40000];
  for (long long start = clock64(); clock64() - start < cycles;) taken[threadIdx.x] = 0;
}
"""
HELD_SMS = 16
CALLS = 10

# Channels in, channels out, image size and filter size.
LAYERS = [(128, 128, 56, 3), (64, 256, 56, 1), (256, 512, 28, 5), (1024, 512, 28, 1)]


def convolution(inputs, outputs, size, taps):
    x, w = (
        torch.randn(shape, device="cuda").bfloat16().to(memory_format=torch.channels_last)
        for shape in [(128, inputs, size, size), (outputs, inputs, taps, taps)]
    )
    return lambda: functional.conv2d(x, w, padding=taps // 2)


def timed(work):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(2_000_000)  # The host gets ahead meanwhile.
    start.record()
    for _ in range(CALLS):
        result = work()
    end.record()
    end.synchronize()
    return start.elapsed_time(end), result


@pytest.mark.parametrize("layer", LAYERS)
def test_held_sms_change_no_bit_and_cost_little_more_than_their_share(layer):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("only Hopper's kernels are persistent")
    hold, work = torch.cuda._compile_kernel(HOLDER, "hold"), convolution(*layer)
    with served("conv fwd"):
        timed(work)
    idle, expected = timed(work)
    hold(grid=(HELD_SMS, 1, 1), block=(1, 1, 1), args=[100_000_000], stream=torch.cuda.Stream())
    busy, result = timed(work)
    torch.cuda.synchronize()
    print(f"{layer}: {idle / CALLS:.3f} ms idle, and {busy / idle:.2f} times that when busy")
    assert torch.equal(result, expected)
    assert busy < 1.4 * idle


@pytest.mark.parametrize("layer", LAYERS[:2])
def test_streams_and_graphs_run_one_kernel_at_the_same_time(layer):
    works = [convolution(*layer) for _ in range(4)]
    with served("conv fwd"):
        expected = [work() for work in works]
    graphs, results = [torch.cuda.CUDAGraph() for _ in range(2)], []
    for graph, work in zip(graphs, works, strict=False):
        with torch.cuda.graph(graph):
            results.append(work())
    streams = [torch.cuda.Stream() for _ in works]
    for _ in range(CALLS):
        del results[2:]
        for result in results:
            result.zero_()
        torch.cuda.synchronize()
        for index, stream in enumerate(streams):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(200_000 * (len(streams) - index))
                if index < len(graphs):
                    graphs[index].replay()
                else:
                    results.append(works[index]())
        torch.cuda.synchronize()
        assert all(map(torch.equal, results, expected))
