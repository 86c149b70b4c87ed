"""PyTorch's results on glassdnn against its own float64 CPU kernels.

test_pytorch.py runs this file in one process under `glassdnn run`, with the log going to a file.
PyTorch silently uses its own kernels for some inputs, so each check also reads that log.
`make test-clients` runs it on the mock GPU too, so inputs are prepared on the CPU.
"""

from functools import partial
from pathlib import Path

import pytest
import torch
from call_log import served
from torch import bfloat16, float16, float32, float64
from torch.nn import functional
from torch_reference import assert_close, exact, result_and_gradients

# Relative to the largest element: two roundings of a 16-bit result, or a long sum in the wider
# types. float32's is far below what rounding the inputs to TF32 costs.
TOLERANCE = {bfloat16: 2**-7, float16: 2**-10, float32: 2e-5, float64: 1e-12}
TF32_TOLERANCE = 2**-9
# A gradient is the exponential of float32 log-probabilities near -100, summed over 30 steps.
CTC_TOLERANCE = 1e-4
CONVOLUTION_PASSES = ("conv fwd", "conv dgrad", "conv wgrad")
TRAINING_PASSES = ("batch_norm train", "batch_norm bwd")


@pytest.fixture(autouse=True)
def _repeatable_and_without_tf32(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def random(shape, dtype, channels_last=False, mean=0):
    tensor = (torch.randn(shape) + mean).to(dtype)
    if channels_last:
        layout = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        tensor = tensor.contiguous(memory_format=layout)
    return tensor.cuda()


def check_convolution(function, x_shape, w_shape, dtype, channels_last, tolerance=None):
    inputs = [random(shape, dtype, channels_last) for shape in (x_shape, w_shape)]
    dy = random(function(*exact(*inputs)).shape, dtype, channels_last)
    with served(*CONVOLUTION_PASSES):
        actual = result_and_gradients(function, inputs, dy)
    expected = result_and_gradients(function, exact(*inputs), *exact(dy))
    assert_close(actual, expected, tolerance or TOLERANCE[dtype])


padded = partial(functional.conv2d, padding=1)
stem = partial(functional.conv2d, stride=2, padding=3)
strided_1d = partial(functional.conv1d, stride=2, padding=2)
dilated = partial(functional.conv2d, stride=(1, 2), padding=(2, 0), dilation=(2, 1))
padded_3d = partial(functional.conv3d, stride=(1, 2, 1), padding=1)
grouped = partial(functional.conv2d, padding=1, groups=4)
transposed = partial(functional.conv_transpose2d, stride=2, padding=1, output_padding=1)

# name: (function, x, w, type, channels last)
CONVOLUTIONS = {
    "1d": (strided_1d, (3, 5, 37), (7, 5, 5), float32, False),
    "2d-without-tf32": (padded, (4, 32, 9, 11), (64, 32, 3, 3), float32, True),
    "2d-float64-dilated": (dilated, (2, 3, 12, 13), (5, 3, 3, 2), float64, False),
    "2d-bfloat16": (padded, (8, 64, 14, 14), (128, 64, 3, 3), bfloat16, True),
    "2d-float16-nchw": (padded, (4, 16, 9, 11), (24, 16, 3, 3), float16, False),
    "first-layer": (stem, (4, 3, 32, 32), (64, 3, 7, 7), float16, True),
    "3d": (padded_3d, (2, 8, 5, 9, 7), (16, 8, 3, 3, 3), float16, True),
    "grouped": (grouped, (4, 32, 10, 10), (64, 8, 3, 3), float16, True),
    "transposed": (transposed, (4, 64, 7, 7), (64, 128, 3, 3), bfloat16, True),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name):
    check_convolution(*CONVOLUTIONS[name])


def test_convolution_with_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    check_convolution(*CONVOLUTIONS["2d-without-tf32"], TF32_TOLERANCE)


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_a_toy_convolution_keeps_fp32s_accuracy_where_tf32_is_allowed(channels, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    check_convolution(padded, (2, channels, 6, 10), (5, channels, 3, 3), float32, False)


@pytest.mark.real_gpu
@pytest.mark.parametrize("channels", [64, 256])
def test_true_fp32_keeps_exact_zeros(channels):
    shape = 16, channels, 16, 16
    x, w = random(shape, float32), random((channels, channels, 3, 3), float32)
    x[:, 1] = x[:, :, 8:] = 0
    dy = torch.zeros_like(x)
    dy[3, 1:, 0, 0] = 1 + torch.rand(channels - 1)  # Five of its taps meet only the padding.
    with served(*CONVOLUTION_PASSES):
        actual = exact(*result_and_gradients(padded, [x, w], dy))
    expected = result_and_gradients(padded, exact(x, w), *exact(dy))
    assert_close(actual, expected, TOLERANCE[float32])
    for ours, reference in zip(actual, expected, strict=True):
        assert ours[reference == 0].abs().max() == 0


def test_benchmark_mode(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    # A shape of its own, or PyTorch would reuse the plan it has cached.
    check_convolution(padded, (6, 64, 14, 14), (128, 64, 3, 3), bfloat16, True)


@pytest.mark.parametrize(("dtype", "channels_last"), [(float16, True), (float32, False)])
def test_fused_convolution(dtype, channels_last):
    shapes = (4, 64, 9, 9), (64, 64, 3, 3), (4, 64, 9, 9)
    x, w, z = (random(shape, dtype, channels_last) for shape in shapes)
    bias = random((64,), dtype)
    window = (1, 1), (1, 1), (1, 1), 1  # Stride, padding, dilation, groups.
    with served("conv fwd"):
        plain = torch.cudnn_convolution_relu(x, w, bias, *window)
    with served("conv fwd"):
        residual = torch.cudnn_convolution_add_relu(x, w, z, 0.5, bias, *window)
    biased = padded(*exact(x, w, bias))
    expected = [biased.relu(), (biased + 0.5 * exact(z)[0]).relu()]
    assert_close([plain, residual], expected, TOLERANCE[dtype])


def normalize(statistics, x, scale, bias, training=True):
    return functional.batch_norm(x, *statistics, scale, bias, training=training)


@pytest.mark.parametrize(
    ("shape", "dtype", "channels_last"),
    [
        ((8, 64, 14, 14), float16, True),
        ((8, 12, 7, 9), float32, False),
        ((6, 10, 33), float16, False),
        ((3, 8, 4, 5, 6), float32, True),
    ],
)
def test_batch_norm(shape, dtype, channels_last):
    x, dy = (random(shape, dtype, channels_last, mean) for mean in (3, 0))
    scale, bias, mean, deviation = (random((shape[1],), float32) for _ in range(4))
    inputs, running = [x, scale, bias], [mean, deviation.cpu().square().cuda()]
    exact_running = exact(*running)

    with served(*TRAINING_PASSES):
        y, dx, *gradients = result_and_gradients(partial(normalize, running), inputs, dy)
    expected = result_and_gradients(partial(normalize, exact_running), exact(*inputs), *exact(dy))
    assert_close([y, dx], expected[:2], TOLERANCE[dtype])
    assert_close([*gradients, *running], [*expected[2:], *exact_running], TOLERANCE[float32])

    with served("batch_norm infer"):
        y = normalize(running, *inputs, training=False)
    assert_close([y], [normalize(exact_running, *exact(*inputs), training=False)], TOLERANCE[dtype])


@pytest.mark.real_gpu
@pytest.mark.parametrize("labels_on", ["cpu", "cuda"])
def test_ctc_loss(labels_on):
    steps, lengths = 30, [1, 7, 12, 4]
    logits, dy = random((steps, len(lengths), 11), float32), random((len(lengths),), float32)
    labels = torch.randint(1, 11, (sum(lengths),)), [steps] * len(lengths), lengths

    def loss(device, logits):
        # PyTorch calls cuDNN only for 32-bit labels and inputs of full length.
        integers = (torch.as_tensor(each).to(device, torch.int32) for each in labels)
        return functional.ctc_loss(logits.log_softmax(2), *integers, reduction="none")

    with served("ctc"):
        actual = result_and_gradients(partial(loss, labels_on), [logits], dy)
    expected = result_and_gradients(partial(loss, "cpu"), exact(logits), *exact(dy))
    assert_close(actual, expected, CTC_TOLERANCE)


@pytest.mark.real_gpu
def test_cuda_graph_keeps_its_own_copy_of_ctc_labels_on_the_host():
    scores = random((20, 2, 5), float32).log_softmax(2)
    labels = torch.tensor([1, 2, 2, 4, 3], dtype=torch.int32)

    def loss():
        return torch._cudnn_ctc_loss(scores, labels, [20, 20], [3, 2], 0, True, False)

    expected = loss()
    graph = torch.cuda.CUDAGraph()
    with served("ctc"), torch.cuda.graph(graph):
        replayed = loss()
    labels.fill_(1)
    graph.replay()
    assert list(map(torch.equal, replayed, expected)) == [True, True]


def test_grid_sample():
    shapes = (3, 5, 9, 11), (3, 6, 7, 2), (3, 5, 6, 7)
    x, grid, dy = (random(shape, float32) for shape in shapes)
    sample = partial(functional.grid_sample, align_corners=True)
    with served("sampler fwd", "sampler bwd"):
        actual = result_and_gradients(sample, [x, grid], dy)
    expected = result_and_gradients(sample, exact(x, grid), *exact(dy))
    assert_close(actual, expected, TOLERANCE[float32])


def test_affine_grid():
    size = 3, 5, 6, 7
    theta, dy = random((3, 2, 3), float32), random((3, 6, 7, 2), float32)
    with served("affine_grid fwd", "affine_grid bwd"):
        actual = result_and_gradients(
            lambda theta: torch.cudnn_affine_grid_generator(theta, *size), [theta], dy
        )
    native = partial(functional.affine_grid, size=size, align_corners=True)
    expected = result_and_gradients(native, exact(theta), *exact(dy))
    assert_close(actual, expected, TOLERANCE[float32])


@pytest.mark.real_gpu
def test_cuda_graph_replays_a_training_step_on_new_data():
    shapes = (8, 64, 14, 14), (64, 64, 3, 3), (8, 64, 14, 14)
    x, w, dy = (random(shape, float16, channels_last=True) for shape in shapes)
    inputs = [x, w, random((64,), float32), random((64,), float32)]

    def block(x, w, scale, bias):
        return normalize([None, None], padded(x, w), scale, bias)

    step = partial(result_and_gradients, block, inputs, dy)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()  # PyTorch asks for a warm-up off the default stream.
    torch.cuda.synchronize()

    graph = torch.cuda.CUDAGraph()
    with served(*CONVOLUTION_PASSES, *TRAINING_PASSES), torch.cuda.graph(graph):
        replayed = step()
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert list(map(torch.equal, replayed, step())) == [True] * 5


@pytest.mark.real_gpu
def test_streams_that_fill_the_gpu_give_the_bits_of_one_stream():
    """Blocks of batch norm wait for each other, in workspace that filter gradients use too."""
    shapes = (64, 256, 28, 28), (256, 256, 1, 1), (64, 256, 28, 28)
    x, w, dy = (random(shape, float16, channels_last=True) for shape in shapes)
    scale, bias = (random((256,), float32) for _ in range(2))

    def block(x, w, scale, bias):
        return normalize([None, None], functional.conv2d(x, w), scale, bias)

    steps = [partial(result_and_gradients, block, [x * n, w, scale, bias], dy) for n in (1, 2, 3)]
    expected = [step() for step in steps]
    torch.cuda.synchronize()
    streams, results = [torch.cuda.Stream() for _ in range(2)], []
    with served(*CONVOLUTION_PASSES, *TRAINING_PASSES):
        for turn in range(60):
            with torch.cuda.stream(streams[turn % 2]):
                if turn < 2:
                    torch.cuda._sleep(100_000_000)  # Lets work queue up on both streams.
                results.append(steps[turn % 3]())
    torch.cuda.synchronize()
    for turn, result in enumerate(results):
        assert all(map(torch.equal, result, expected[turn % 3])), f"turn {turn} differs"


def test_none_of_nvidias_engines_were_loaded():
    maps = Path("/proc/self/maps").read_text()
    assert "libcudnn.so.9" in maps
    assert "libcudnn_engines" not in maps
