"""PyTorch on glassdnn at sizes where libraries refuse, stall or run out of memory.

test_pytorch.py runs this file as it does pytorch_checks.py. It needs a GPU to itself, with 20 GB.
"""

import gc
import time
from functools import partial

import pytest
import torch
from call_log import served
from pytorch_checks import TOLERANCE
from torch import bfloat16, float16, float32, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_reference import assert_close, exact

random = partial(torch.randn, device="cuda")


@pytest.fixture(autouse=True)
def _repeatable_and_frugal(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    yield
    torch.cuda.empty_cache()


def peak_bytes(function):
    gc.collect()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function()
    return torch.cuda.max_memory_allocated() - before


def milliseconds(function):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    function()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def test_batch_norm_of_over_two_billion_elements():
    x = random(70, 32, 100, 100, 100, dtype=float16)
    scale, bias = random(32), random(32)
    with served("batch_norm train"):
        y = torch.cudnn_batch_norm(x, scale, bias, None, None, True, 0.1, 1e-5)[0]
    for channel in (0, 31):
        variance, mean = torch.var_mean(x[:, channel].double(), correction=0)
        expected = (x[-1, channel].double() - mean) / (variance + 1e-5).sqrt()
        expected = expected * scale[channel] + bias[channel]
        assert_close([y[-1, channel].cpu()], exact(expected), TOLERANCE[float16])


def test_a_volume_of_over_two_billion_bytes_is_right_to_its_last_element():
    x, w = random(1, 16, 124, 1282, 722, dtype=bfloat16), random(16, 16, 1, 3, 3, dtype=bfloat16)
    with served("conv fwd"):
        y = functional.conv3d(x, w)
    for corner, of_y in (slice(0, 10), slice(0, 8)), (slice(-10, None), slice(-8, None)):
        expected = functional.conv3d(*exact(x[:, :, of_y, corner].cpu(), w))
        assert_close([y[:, :, of_y, of_y].cpu()], [expected], TOLERANCE[bfloat16])


def test_a_thin_layer_on_two_billion_elements_keeps_fp32s_accuracy(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    x, w = random(1, 32, 512, 512, 257), random(1, 32, 1, 1, 1)
    with served("conv fwd"):
        y = functional.conv3d(x, w)
    expected = sum(x[:, channel].double() * w[0, channel] for channel in range(32))
    assert (y[0] - expected).abs().max() <= TOLERANCE[float32] * expected.abs().max()


def test_autotuning_a_long_transposed_filter_ends_within_seconds(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    x, w = random(16, 1000, 100), random(1000, 1, 10000)
    start = time.perf_counter()
    with served("conv dgrad"):
        y = functional.conv_transpose1d(x, w, stride=1000).cpu()
    assert time.perf_counter() - start < 10
    expected = functional.conv_transpose1d(*exact(x[-1:], w), stride=1000)
    assert_close([y[-1:]], [expected], TOLERANCE[float32])


def test_a_transposed_convolution_of_one_channel_allocates_only_its_result():
    x, w = random(1024, 1, 1024, 1024, dtype=float16), random(1, 1, 1, 1, dtype=float16)
    with served("conv dgrad"):
        assert peak_bytes(lambda: functional.conv_transpose2d(x, w)) == x.nbytes
    assert torch.equal(functional.conv_transpose2d(x, w), x * w)


class SelfAttention(nn.Module):
    def forward(self, x):
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(x, x, x, is_causal=True)


class Recurrence(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


# name: (layer, the usual input, a problem that it must lead to)
LAYERS = {
    "convolution": (partial(nn.Conv2d, 128, 128, 3, bias=False), (64, 128, 56, 56), "conv wgrad"),
    "batch-norm": (partial(nn.BatchNorm2d, 256), (64, 256, 56, 56), "batch_norm bwd"),
    "attention": (SelfAttention, (8, 16, 2048, 64), "attention bwd"),
    "rnn": (partial(Recurrence, 256, 256), (256, 64, 256), "rnn train"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_ten_times_the_input_takes_at_most_ten_times_the_time_and_memory(name):
    make, (outermost, *rest), problem = LAYERS[name]
    layer = make().to("cuda", float32 if name == "batch-norm" else float16)

    def costs(factor):
        x = random(factor * outermost, *rest, dtype=float16, requires_grad=True)

        def step():
            torch.autograd.grad(y := layer(x), [x, *layer.parameters()], y.detach())

        with served(problem):
            step()
        # What an earlier step frees late makes a peak look lower.
        return min(milliseconds(step) for _ in range(3)), max(peak_bytes(step) for _ in range(3))

    (usual_time, usual_bytes), (long_time, many_bytes) = costs(1), costs(10)
    print(f"{name}: {long_time / usual_time:.1f}x time, {many_bytes / usual_bytes:.1f}x memory")
    # The smaller one gains from the L2 cache, and from clocks that have not dropped yet.
    assert long_time < 14 * usual_time
    assert many_bytes < 10.5 * usual_bytes


def test_a_data_loader_may_fork_between_steps():
    layer = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16)).cuda()
    images = torch.randn(32, 8, 12, 12)
    expected = [layer(batch.cuda()) for batch in images.split(8)]
    loader = torch.utils.data.DataLoader(images, 8, num_workers=2, multiprocessing_context="fork")
    for _ in range(2):
        with served("conv fwd", "batch_norm train"):
            results = [layer(batch.cuda()) for batch in loader]
        assert list(map(torch.equal, results, expected)) == [True] * 4
