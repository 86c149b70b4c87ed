"""PyTorch on a part of a GPU: a green context's multiprocessors, or what memory is left.

test_pytorch.py runs this file under `glassdnn run`.
"""

import copy
import ctypes
from contextlib import contextmanager
from functools import cache

import pytest
import torch
from call_log import served
from torch import nn
from torch.nn import functional
from torch_reference import assert_close, result_and_gradients

driver = pytest.importorskip("cuda.bindings.driver")
pytestmark = pytest.mark.real_gpu

ALLOCATION_FAILED = 4004
HALF = 2**-8  # Relative to the largest element, as for the other recurrent layers.


def call(function, *arguments):
    status, *results = function(*arguments)
    assert status == driver.CUresult.CUDA_SUCCESS, function.__name__
    return results[0] if len(results) == 1 else results


@contextmanager
def memory_left(mib):
    """Takes the rest, but leaves PyTorch's cache something for its own tensors."""
    spare = [
        torch.empty(size, dtype=torch.uint8, device="cuda") for size in [64 << 20, *[1 << 19] * 32]
    ]
    del spare
    torch.cuda.synchronize()
    taken, size = [], 1 << 40
    while size >= (1 << 20 if mib else 256):
        status = None
        if mib == 0 or torch.cuda.mem_get_info()[0] - size >= mib << 20:
            status, block = driver.cuMemAlloc(size)
        if status == driver.CUresult.CUDA_SUCCESS:
            taken.append(block)
        else:
            size //= 2
    try:
        yield
        torch.cuda.synchronize()
    finally:
        for block in taken:
            call(driver.cuMemFree, block)


def bias_gradient(shape):
    """A call that takes no workspace, which PyTorch never makes. It returns the status."""
    cudnn, dy = ctypes.CDLL(None), torch.ones(shape, device="cuda")
    db, handle = torch.zeros(1, shape[1], 1, 1, device="cuda"), ctypes.c_void_p()
    assert cudnn.cudnnCreate(ctypes.byref(handle)) == 0

    def operand(tensor):
        descriptor = ctypes.c_void_p()
        assert cudnn.cudnnCreateTensorDescriptor(ctypes.byref(descriptor)) == 0
        assert cudnn.cudnnSetTensor4dDescriptor(descriptor, 0, 0, *tensor.shape) == 0
        return descriptor, ctypes.c_void_p(tensor.data_ptr())

    def run():
        one, zero = (ctypes.byref(ctypes.c_float(each)) for each in (1, 0))
        status = cudnn.cudnnConvolutionBackwardBias(handle, one, *operand(dy), zero, *operand(db))
        assert status != 0 or db.cpu().eq(dy.numel() // shape[1]).all()
        return status

    return run


# These come first: once there is scratch memory, it is kept.
def test_a_first_call_on_a_full_gpu_says_so_and_later_succeeds():
    run = bias_gradient((64, 3, 256, 256))
    with memory_left(0):
        assert run() == ALLOCATION_FAILED
    with memory_left(24):
        assert run() == 0
    assert run() == 0


def test_ctc_with_host_targets_needs_only_its_workspace():
    x = torch.randn(50, 16, 20).log_softmax(2)
    targets = torch.randint(1, 20, (160,), dtype=torch.int32)
    arguments = targets, (50,) * 16, (10,) * 16
    on_gpu = x.cuda()
    functional.ctc_loss(on_gpu, *arguments)
    with memory_left(0), served("ctc"):
        loss = functional.ctc_loss(on_gpu, *arguments)
    assert_close([loss], [functional.ctc_loss(x.double(), *arguments)], 1e-5)


@cache
def green_context(count, remainder):
    device = call(driver.cuCtxGetDevice)
    whole = call(driver.cuDeviceGetDevResource, device, driver.CUdevResourceType(1))
    if whole.sm.smCount <= count:
        pytest.skip(f"the GPU has only {whole.sm.smCount} multiprocessors")
    groups, _, rest = call(driver.cuDevSmResourceSplitByCount, 1, whole, 0, count)
    resources = call(driver.cuDevResourceGenerateDesc, [rest if remainder else groups[0]], 1)
    return call(driver.cuGreenCtxCreate, resources, device, 1)


@contextmanager
def share(count, way):
    """What is left beside 120 multiprocessors of an H100 has clusters of only two."""
    green = green_context(count, way == "remainder")
    torch.cuda.synchronize()
    if way == "current":
        call(driver.cuCtxPushCurrent, call(driver.cuCtxFromGreenCtx, green))
        try:
            yield
        finally:
            call(driver.cuCtxSynchronize)
            call(driver.cuCtxPopCurrent)
    else:
        stream = torch.cuda.ExternalStream(int(call(driver.cuGreenCtxStreamCreate, green, 1, 0)))
        with torch.cuda.stream(stream):
            yield
        stream.synchronize()


class Recurrent(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0]


class Attention(nn.Module):
    def forward(self, x):
        on_cudnn = [nn.attention.SDPBackend.CUDNN_ATTENTION] if x.dtype == torch.half else []
        with nn.attention.sdpa_kernel(on_cudnn or nn.attention.SDPBackend.MATH):
            return functional.scaled_dot_product_attention(x, x, x, scale=0.02)


LAYERS = {
    "lstm_in_clusters": ("rnn", lambda: Recurrent(256, 256, 2).half(), (32, 16, 256), False),
    "lstm_in_one_wave": ("rnn", lambda: Recurrent(1024, 1024).half(), (32, 16, 1024), False),
    "norm_first": ("batch_norm", lambda: nn.BatchNorm2d(64), (64, 64, 56, 56), False),
    "norm_last": ("batch_norm", lambda: nn.BatchNorm2d(64), (64, 64, 56, 56), True),
    "convolution": ("conv", lambda: nn.Conv2d(64, 64, 3, padding=1).half(), (32, 64, 56, 56), True),
    "attention": ("attention", Attention, (2, 8, 1024, 64), False),
}


@cache
def trial(name):
    """A step, and its results from PyTorch's own float64 kernels."""
    _, make, shape, channels_last = LAYERS[name]
    layer = make().cuda()
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x, dy = (
        torch.randn(shape, device="cuda").half().contiguous(memory_format=layout) for _ in "xy"
    )
    with torch.backends.cudnn.flags(enabled=False):
        expected = result_and_gradients(copy.deepcopy(layer).double(), [x.double()], dy.double())

    def step():
        # Another thread would not have the context that this one has made current.
        with torch.autograd.set_multithreading_enabled(False):
            return result_and_gradients(layer, [x], dy)

    return step, expected


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("count", "way"), [(120, "current"), (64, "stream"), (16, "current"), (120, "remainder")]
)
def test_a_layer_trains_in_a_green_context_and_then_outside(name, count, way):
    step, expected = trial(name)
    before = step()
    with share(count, way), served(LAYERS[name][0]):
        inside = step()
    assert_close(inside, expected, HALF)
    assert all(map(torch.equal, step(), before))
