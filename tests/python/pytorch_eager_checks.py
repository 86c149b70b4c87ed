"""`glassdnn.torch.enable()` against PyTorch without it.

Values are compared with float64 on the CPU. Types, strides and errors are compared with PyTorch's
own CUDA operators, whose kernels alone the mock GPU skips. So inputs are prepared on the CPU.
"""

import os
import random
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import glassdnn
import pytest
import torch
from call_log import served
from glassdnn.torch.eager import call, hooks
from glassdnn.torch.eager.recipe import Recipe, signature_of
from glassdnn.torch.library import DeclinedError, RefusedError, served_device_type
from harness import GLASSDNN, check
from pytorch_checks import TOLERANCE
from torch import bfloat16, float16, float32, float64
from torch.nn import functional
from torch_reference import assert_close, exact, on_cpu, result_and_gradients

aten = torch.ops.aten
CONVOLUTION = ("conv fwd", "conv dgrad", "conv wgrad", "bias_gradient")
NORM, BATCH_NORM = ("norm fwd", "norm bwd"), ("batch_norm train", "batch_norm bwd")
TUNED, LEAST_BYTES = call.Call.tuned, hooks.LEAST_BYTES


@pytest.fixture(autouse=True)
def _takes_every_size_and_engine(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(hooks, "LEAST_BYTES", 0)
    # The mock's memory is the CPU device's.
    monkeypatch.setattr(hooks, "served_device_type", lambda: "cuda")
    monkeypatch.setattr(call.Call, "tuned", lambda self: self)


@contextmanager
def switched_on():
    """Gives a list, which afterwards holds the log's lines for the calls that the hooks took."""
    log, calls = Path(os.environ["GLASSDNN_LOG_FILE"]), []
    start = log.stat().st_size
    glassdnn.torch.enable()
    try:
        yield calls
    finally:
        glassdnn.torch.disable()
        lines = log.read_bytes()[start:].decode().splitlines()
        calls += [line for line in lines if "glassdnnRunProblem" in line]


def assert_took(calls, *problems):
    assert [each for each in problems if not any(f"| {each} " in line for line in calls)] == []


def tensor(shape, dtype, layout="first"):
    """`shifted` starts one element into its storage."""
    values = torch.randn(shape).to(dtype)
    if layout == "last" and len(shape) > 2:
        values = torch.randn(shape[0], *shape[2:], shape[1]).to(dtype).movedim(-1, 1)
    if layout == "gaps":
        return torch.randn(*shape[:-1], 2 * shape[-1]).to(dtype).cuda()[..., ::2]
    if layout == "shifted":
        return torch.randn(values.numel() + 1).to(dtype).cuda()[1:].view(shape)
    return values.cuda()


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


def looks(results):
    """The stride of an axis of extent 1 means nothing."""

    def of(y):
        return (
            y.dtype,
            y.shape,
            [step for step, n in zip(y.stride(), y.shape, strict=True) if n > 1],
        )

    return [None if y is None else of(y) for y in listed(results)]


def batch_norm(x, scale=None, bias=None):
    return aten.native_batch_norm(x, scale, bias, None, None, True, 0.1, 1e-3)[0]


def layer_norm(x, *parameters):
    return functional.layer_norm(x, x.shape[2:], *parameters, eps=1e-3)


def rms_norm(x, *scale):
    return functional.rms_norm(x, x.shape[2:], *scale, eps=1e-3)


def group_norm(x, *parameters):
    return functional.group_norm(x, 2, *parameters, eps=1e-3)


IMAGES, VOLUMES, SOUNDS, CHANNELS = (3, 8, 9, 6), (2, 8, 4, 5, 6), (3, 8, 20), (8,)
BOTH = "first", "last"
POOLING, RESIZING = ("pooling fwd", "pooling bwd"), ("resample fwd", "resample bwd")
bilinear = partial(functional.interpolate, mode="bilinear")
# name: (function, the inputs' shapes, layouts, problems)
LAYERS = {
    "depthwise": (
        partial(functional.conv2d, stride=(2, 1), padding=(1, 2), dilation=(1, 2), groups=8),
        [IMAGES, (16, 1, 3, 3), (16,)],
        BOTH,
        CONVOLUTION,
    ),
    "depthwise-1d": (
        partial(functional.conv1d, padding=2, groups=8),
        [SOUNDS, (8, 1, 5), CHANNELS],
        ["first"],
        CONVOLUTION,
    ),
    "depthwise-3d": (
        partial(functional.conv3d, padding=1, groups=8),
        [VOLUMES, (8, 1, 3, 3, 3)],
        BOTH,
        CONVOLUTION[:3],
    ),
    "batch-norm": (batch_norm, [IMAGES, CHANNELS, CHANNELS], BOTH, BATCH_NORM),
    "batch-norm-3d": (batch_norm, [VOLUMES, CHANNELS], BOTH, BATCH_NORM),
    "batch-norm-of-rows": (batch_norm, [(9, 8), CHANNELS, CHANNELS], ["first"], BATCH_NORM),
    "instance-norm": (functional.instance_norm, [IMAGES], ["first"], BATCH_NORM),
    "layer-norm": (layer_norm, [IMAGES, (9, 6), (9, 6)], ["first", "shifted"], NORM),
    "plain-layer-norm": (layer_norm, [SOUNDS], ["first"], NORM),
    "rms-norm": (rms_norm, [SOUNDS, (20,)], ["first"], NORM),
    "group-norm": (group_norm, [IMAGES, CHANNELS, CHANNELS], ["first"], NORM),
    "plain-group-norm": (group_norm, [VOLUMES], ["first"], NORM),
    "pooling": (partial(functional.avg_pool2d, kernel_size=2), [IMAGES], BOTH, POOLING),
    "padded-pooling": (lambda x: functional.avg_pool2d(x, 3, (2, 1), 1), [IMAGES], BOTH, POOLING),
    "nearest": (partial(functional.interpolate, scale_factor=(2, 4)), [IMAGES], BOTH, RESIZING),
    "bilinear": (partial(bilinear, size=(20, 11)), [IMAGES], BOTH, RESIZING),
    "bilinear-with-corners": (
        partial(bilinear, scale_factor=2, align_corners=True),
        [IMAGES],
        BOTH,
        RESIZING,
    ),
    "bilinear-of-one-pixel": (
        partial(bilinear, size=(5, 4)),
        [(3, 8, 1, 1)],
        ["first"],
        ("resample fwd", "reduction add"),
    ),
    "pooling-without-padding": (
        lambda x: functional.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
        [IMAGES],
        BOTH,
        POOLING,
    ),
}


@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
@pytest.mark.parametrize(
    ("name", "layout"), [(name, each) for name, layer in LAYERS.items() for each in layer[2]]
)
def test_both_passes(name, layout, dtype):
    function, shapes, _, problems = LAYERS[name]
    inputs = [tensor(shape, dtype, layout) for shape in shapes]
    dy = tensor(function(*exact(*inputs)).shape, dtype, layout)
    with switched_on() as calls:
        actual = result_and_gradients(function, inputs, dy)
    assert_took(calls, *problems)
    assert looks(actual) == looks(result_and_gradients(function, inputs, dy))
    expected = result_and_gradients(function, exact(*inputs), *exact(dy))
    assert_close(actual, expected, TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", [bfloat16, float32], ids=str)
@pytest.mark.parametrize("layout", BOTH)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_bias_joins_its_convolution(is_transposed, layout, dtype):
    function = partial(functional.conv2d, stride=2, padding=1, groups=2)
    if is_transposed:
        function = partial(functional.conv_transpose2d, **function.keywords, output_padding=(1, 0))
    inputs = [tensor(shape, dtype, layout) for shape in (IMAGES, (8, 4, 3, 3), CHANNELS)]
    with switched_on() as calls:
        y = function(*inputs)
    assert [" bias=" in line for line in calls] == [True]
    assert looks(y) == looks(function(*inputs))
    assert_close([y], [function(*exact(*inputs))], TOLERANCE[dtype])


def test_tf32_follows_pytorchs_setting(monkeypatch):
    inputs = [tensor(shape, float32) for shape in (IMAGES, (8, 8, 1, 1), CHANNELS)]
    with switched_on() as calls:
        for allows in (False, True, False):
            monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", allows)
            functional.conv2d(*inputs)
    assert ["tf32=1" in line for line in calls] == [False, True, False]


def test_a_recipe_serves_only_arguments_like_its_own(monkeypatch):
    made = []
    record = Recipe.__init__
    monkeypatch.setattr(Recipe, "__init__", lambda *all_: made.append(record(*all_)))

    def arguments(layout="first", dtype=float32, epsilon=1e-3):
        return [tensor(SOUNDS, dtype, layout), [20], *tensor((2, 20), dtype), epsilon]

    shared = arguments()
    shared[3] = shared[2]
    others = arguments("shifted"), arguments(dtype=float64), arguments(epsilon=1.0)
    cases = [shared, arguments(), *others, arguments(), shared]
    with switched_on() as calls:
        results = [torch.layer_norm(*case) for case in cases]
    assert (len(calls), len(made)) == (7, 5)
    expected = [torch.layer_norm(*exact(x), n, *exact(w, b), e) for x, n, w, b, e in cases]
    assert_close(results, expected, TOLERANCE[float32])


@pytest.mark.parametrize("own_type", [float32, bfloat16], ids=str)
def test_running_and_saved_statistics(own_type):
    inputs = [tensor(IMAGES, bfloat16), *(tensor(CHANNELS, own_type) for _ in range(4))]
    truth = exact(*inputs)
    with switched_on() as calls:
        actual = aten.native_batch_norm(*inputs, True, 0.25, 1e-3)
    assert_took(calls, "batch_norm train")
    expected = aten.native_batch_norm(*truth, True, 0.25, 1e-3)
    assert_close(actual[1:], expected[1:], TOLERANCE[float32])
    assert_close(inputs, truth, TOLERANCE[own_type])


@pytest.mark.parametrize(
    ("dtype", "own_type"),
    [(bfloat16, bfloat16), (bfloat16, float32), (float16, float16), (float64, float64)],
    ids=str,
)
@pytest.mark.parametrize("has_parameters", [False, True])
def test_a_frozen_batch_norm(has_parameters, dtype, own_type):
    x, dy, last = tensor(IMAGES, dtype), tensor(IMAGES, dtype), tensor(IMAGES, dtype, "last")
    vectors = [(0.5 + torch.rand(CHANNELS)).to(own_type).cuda() for _ in range(4)]

    def frozen(x, scale, bias, *running):
        parameters = (scale, bias) if has_parameters else (None, None)
        return aten.native_batch_norm(x, *parameters, *running, False, 0.1, 1e-3)

    def both_passes(x, dy, *vectors):
        return result_and_gradients(lambda x: frozen(x, *vectors)[0], [x], dy)

    with switched_on() as calls:
        actual, results = both_passes(x, dy, *vectors), frozen(last, *vectors)
    assert sum("| pointwise " in line for line in calls) == 5
    assert looks(actual) == looks(both_passes(x, dy, *vectors))
    assert looks(results) == looks(frozen(last, *vectors))
    assert_close(results[:1], frozen(*exact(last, *vectors))[:1], TOLERANCE[dtype])
    assert_close(actual, both_passes(*exact(x, dy, *vectors)), TOLERANCE[dtype])
    mean, variance = exact(*vectors[2:])
    assert_close(results[1:], [mean, (variance + 1e-3).rsqrt()], TOLERANCE[results[1].dtype])


@pytest.mark.parametrize("dtype", [bfloat16, float64], ids=str)
def test_the_default_epsilon_of_rms_norm(dtype):
    x = (torch.randn(4, 16) * (1e-8 if dtype == float64 else 3e-4)).to(dtype)
    with switched_on() as calls:
        y = functional.rms_norm(x.cuda(), [16])
    assert_took(calls, "norm fwd")
    assert_close([y], [functional.rms_norm(x, [16])], TOLERANCE[dtype])


class RandomCalls:
    """Mostly valid arguments for each operator. Any of them may be odd, or wrong."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.dtype = self.pick(bfloat16, float16, float32, float64)
        self.wide = float64 if self.dtype == float64 else float32
        self.layout = self.pick("first", "first", "last")
        axes = [self.pick(1, 4, 5, 7) for _ in range(self.pick(1, 2, 2, 2, 3))]
        self.x = self.tensor([self.pick(1, 3), self.pick(1, 4, 6), *axes])

    def pick(self, *values):
        return self.dice.choice(values)

    def rarely(self, usual, *others):
        return self.pick(*others) if self.dice.random() < 0.03 else usual

    def tensor(self, shape, dtype=None):
        layout = self.rarely(self.layout, "first", "last", "gaps", "shifted")
        shape = self.rarely(list(shape), [*shape[:-1], shape[-1] + 1])
        return tensor(shape, self.rarely(dtype or self.dtype, float16, float32), layout)

    def optional(self, shape, dtype=None):
        return self.tensor(shape, dtype) if self.dice.random() < 0.8 else None

    def mask(self, *tensors):
        return [each is not None and self.dice.random() < 0.8 for each in tensors]

    def numbers(self, *values):
        return [self.rarely(self.pick(*values), 0, 3) for _ in self.x.shape[2:]]

    def convolution(self):
        channels, transposed = self.x.size(1), self.pick(False, False, True)
        groups = self.pick(1, channels, channels)
        outputs = groups * self.pick(1, 2)
        planes = [channels, outputs // groups] if transposed else [outputs, channels // groups]
        w = self.tensor(planes + self.numbers(1, 2, 3))
        window = self.numbers(1, 2), self.numbers(0, 1, 2), self.numbers(1, 1, 2)
        rest = *window, transposed, self.numbers(0, 0, 1 if transposed else 0), groups
        y = yield aten.convolution, self.x, w, self.optional([outputs]), *rest
        wanted = self.mask(self.x, w, w)
        yield aten.convolution_backward, self.tensor(y.shape), self.x, w, [outputs], *rest, wanted

    def batch_norm(self):
        dtype, trains = self.pick(self.dtype, self.wide), self.pick(True, True, False)
        scale, bias = (self.optional(self.x.shape[1:2], dtype) for _ in range(2))
        variance = (0.5 + torch.rand(self.x.size(1))).to(dtype).cuda()
        running = self.pick([None] * 2, [self.tensor(self.x.shape[1:2], dtype), variance])
        y, *saved = yield aten.native_batch_norm, self.x, scale, bias, *running, trains, 0.1, 1e-3
        rest = *running, *saved, trains, 1e-3, self.mask(self.x, scale, scale)
        yield aten.native_batch_norm_backward, self.tensor(y.shape), self.x, scale, *rest

    def layer_norm(self):
        shape = self.x.shape[self.pick(0, 1, 2, -1) :]
        scale, bias = self.optional(shape), self.optional(shape)
        y, *saved = yield aten.native_layer_norm, self.x, shape, scale, bias, 1e-3
        rest = shape, *saved, scale, bias, self.mask(self.x, scale, bias)
        yield aten.native_layer_norm_backward, self.tensor(y.shape), self.x, *rest

    def rms_norm(self):
        shape = self.x.shape[self.pick(0, 1, 2, -1) :]
        scale = self.optional(shape)
        y, saved = yield aten._fused_rms_norm, self.x, shape, scale, 1e-3
        rest = shape, saved, scale, self.mask(self.x, scale)
        yield aten._fused_rms_norm_backward, self.tensor(y.shape), self.x, *rest

    def group_norm(self):
        batch, channels = self.x.shape[:2]
        sizes = batch, channels, self.x[0, 0].numel(), self.pick(1, channels, channels // 2 or 1)
        scale, bias = self.optional([channels]), self.optional([channels])
        y, *saved = yield aten.native_group_norm, self.x, scale, bias, *sizes, 1e-3
        rest = *saved, scale, *sizes, self.mask(self.x, scale, scale)
        yield aten.native_group_norm_backward, self.tensor(y.shape), self.x, *rest

    def pooling(self):
        rest = self.numbers(1, 2, 3), self.pick([], self.numbers(1, 2)), self.numbers(0, 1)
        rest += self.rarely(False, True), self.pick(False, True), self.rarely(None, 2)
        y = yield aten.avg_pool2d, self.x, *rest
        yield aten.avg_pool2d_backward, self.tensor(y.shape), self.x, *rest

    def _sizes(self):
        factors = [self.pick(1, 2, 2, 4, 4, 8, 3, 0.5, 1.5) for _ in self.x.shape[2:]]
        size = [int(old * factor) for old, factor in zip(self.x.shape[2:], factors, strict=True)]
        return size, self.pick([], factors[:2])

    def nearest(self):
        size, scales = self._sizes()
        y = yield aten.upsample_nearest2d, self.x, size, *scales
        yield aten.upsample_nearest2d_backward, self.tensor(y.shape), size, self.x.shape, *scales

    def bilinear(self):
        size, scales = self._sizes()
        rest = self.pick(False, True), *scales
        y = yield aten.upsample_bilinear2d, self.x, size, *rest
        yield aten.upsample_bilinear2d_backward, self.tensor(y.shape), size, self.x.shape, *rest


def compare(operator, *arguments):
    """Our results, unless we decline. PyTorch gets only what we take: the rest may crash it."""
    truth = [exact(each)[0] if isinstance(each, torch.Tensor) else each for each in arguments]
    try:
        recipe = Recipe(hooks.OPERATIONS[operator.__name__][0], arguments)
    except DeclinedError:
        return None
    ours = recipe.run(signature_of(arguments)[1])
    theirs = operator(*arguments)
    if operator is aten.native_batch_norm_backward:  # It may give more than is wanted.
        theirs = [y if wanted else None for y, wanted in zip(theirs, arguments[-1], strict=True)]
    assert looks(ours) == looks(theirs)
    if "rms" not in operator.__name__:  # The CPU has no such operator.
        for actual, expected in zip(listed(ours), listed(operator(*truth)), strict=True):
            # A frozen batch norm saves no statistics on the CPU.
            if actual is not None and expected.numel() > 0:
                # What cancels is measured against its terms, which are near 1.
                error = (on_cpu(actual) - expected).abs().max() / (1 + expected.abs().max())
                assert error <= TOLERANCE[arguments[0].dtype]
    return ours


NORMS = "batch_norm", "layer_norm", "rms_norm", "group_norm"


@pytest.mark.parametrize("kind", ["convolution", *NORMS, "pooling", "nearest", "bilinear"])
def test_random_calls_look_like_pytorchs(kind):
    taken = [0, 0]
    for seed in range(int(os.environ.get("GLASSDNN_TEST_RANDOM") or 150)):
        print(f"seed {seed}")
        calls, results = getattr(RandomCalls(seed), kind)(), None
        for direction in range(2):
            results = compare(*calls.send(results))
            if results is None:
                break
            taken[direction] += 1
    assert min(taken) >= 10


def test_what_is_declined_raises_pytorchs_own_error():
    with switched_on(), pytest.raises(RuntimeError, match="Expected weight to be of same shape"):
        functional.layer_norm(tensor(SOUNDS, float32), [20], tensor((21,), float32))


@pytest.mark.parametrize("reason", ["small", "cudnn is off", "cpu device", "disabled"])
def test_pytorch_keeps_the_call(reason, monkeypatch):
    if reason == "small":
        monkeypatch.setattr(hooks, "LEAST_BYTES", LEAST_BYTES)
    if reason == "cpu device":
        monkeypatch.setenv("GLASSDNN_DEVICE", "cpu")
        monkeypatch.setattr(hooks, "served_device_type", served_device_type)
    monkeypatch.setattr(torch.backends.cudnn, "enabled", reason != "cudnn is off")
    with switched_on() as calls:
        glassdnn.torch.enable()
        if reason == "disabled":
            glassdnn.torch.disable()
        layer_norm(tensor(SOUNDS, float32))
    assert calls == []


def test_pytorch_keeps_what_only_a_general_engine_takes(monkeypatch):
    monkeypatch.setattr(call.Call, "tuned", TUNED)
    if os.environ["GLASSDNN_DEVICE"] == "cpu":
        monkeypatch.setattr(call.ProblemHandle, "choice", lambda *_: (True, 0))
    with switched_on() as calls:
        layer_norm(tensor(SOUNDS, float64))
    assert calls == []


@pytest.mark.parametrize(("version", "cuda"), [("2.99.0a0+git", "13.0"), ("2.11.0+cpu", None)])
def test_an_unknown_pytorch_is_left_alone(version, cuda, monkeypatch, capsys):
    monkeypatch.setattr(torch, "__version__", version)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with switched_on() as calls:
        glassdnn.torch.enable()
        layer_norm(tensor(SOUNDS, float32))
    assert calls == []
    assert capsys.readouterr().err.count(f"PyTorch {version} keeps its own operations") == 1


def test_pytorch_keeps_what_the_library_fails_to_run(monkeypatch, capsys):
    def fail(*_):
        raise RefusedError("no NVRTC")

    monkeypatch.setattr(call.ProblemHandle, "run", fail)
    with switched_on():
        shapes = [layer_norm(tensor(SOUNDS, float32)).shape for _ in range(2)]
    assert shapes == [SOUNDS] * 2
    assert capsys.readouterr().err == "glassdnn: PyTorch keeps native_layer_norm: no NVRTC\n"


def test_a_subclass_sees_none_of_our_calls():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    x, dy = tensor(IMAGES, float32).as_subclass(Watched).requires_grad_(), tensor(IMAGES, float32)
    with torch._C.DisableTorchFunction():
        y, edge = batch_norm(x), torch.autograd.graph.get_gradient_edge(x)
    seen.clear()
    with switched_on() as calls:
        (dx,) = torch.autograd.grad(y, [edge], dy)
    assert_took(calls, "batch_norm bwd")
    assert (type(dx), seen) == (torch.Tensor, [])


def test_vmap_and_streams():
    x = tensor(IMAGES, float32)
    function = partial(functional.avg_pool2d, kernel_size=2)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with switched_on() as calls, torch.cuda.stream(stream):
        y = torch.vmap(function)(x[None])
    stream.synchronize()
    assert_took(calls, "pooling fwd")
    assert_close([y[0]], [function(*exact(x))], TOLERANCE[float32])


def test_dynamo_does_not_trace_the_hooks():
    graphs = []

    @torch.compiler.disable(recursive=False)
    def untraced(x):
        return torch.layer_norm(x, [20])

    def backend(graph, _):
        graphs.append(graph)
        return graph

    x = tensor(SOUNDS, float32)
    with switched_on() as calls:
        y = torch.compile(lambda x: untraced(x), backend=backend)(x)
    assert_took(calls, "norm fwd")
    assert graphs == []
    assert_close([y], [torch.layer_norm(*exact(x), [20])], TOLERANCE[float32])


@pytest.mark.parametrize("first", ["torch", "glassdnn.torch"])
def test_the_commands_option(first):
    code = (
        f"import {first}, torch; from glassdnn.torch.eager import hooks;"
        "hooks.served_device_type = lambda: 'cuda';"
        f"torch.layer_norm(torch.ones({LEAST_BYTES // 4096}, 1024).cuda(), [1024])"
    )
    with served("norm fwd"):
        check(*GLASSDNN, "run", "--torch", sys.executable, "-c", code)


@pytest.mark.real_gpu
@pytest.mark.parametrize("name", LAYERS)
def test_double_backward(name):
    function, shapes, _, problems = LAYERS[name]
    inputs = [tensor(shape, float64).requires_grad_() for shape in shapes]
    with switched_on() as calls:
        assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True, nondet_tol=1e-9)
    # For a gradient that is to be differentiated, PyTorch spells these backward passes out.
    assert_took(calls, *(problems[:1] if function in (group_norm, rms_norm) else problems))


@pytest.mark.real_gpu
def test_autocast_in_a_cuda_graph():
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(8, 8, 3, groups=8), nn.GroupNorm(2, 8), nn.AvgPool2d(2)).cuda()
    x, graph = tensor(IMAGES, float32), torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.autocast("cuda", cache_enabled=False):
        with switched_on() as calls:
            model(x)
            with torch.cuda.graph(graph):
                y = model(x)
        x.normal_()
        graph.replay()
        assert_close([y], [model(x)], 4 * TOLERANCE[float16])
    assert_took(calls, "conv fwd", "norm fwd", "pooling fwd")
