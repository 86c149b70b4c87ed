"""torch.compile's backend against float64 autograd, on the device that GLASSDNN_DEVICE names."""

import copy
import logging
import os
import queue
import re
import threading

import pytest
import torch
from call_log import served
from compile_patches import fold_small_layers, skip_inductor
from compile_reference import (
    DEVICE,
    HALF,
    PASSES,
    assert_right,
    compiled,
    errors,
    step,
)
from glassdnn.torch.library import RefusedError
from random_networks import ACTIVATIONS, RandomNetwork, varied
from torch import nn
from torch._inductor import config as inductor_config
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch_reference import assert_close, exact

INDUCTOR = torch._TorchCompileInductorWrapper.__call__


@pytest.fixture(autouse=True)
def _fresh(monkeypatch):
    """Inductor takes seconds for a graph, so most checks only trace and partition as it does."""
    torch.manual_seed(0)
    torch._dynamo.reset()
    skip_inductor(monkeypatch, "aot_eager_decomp_partition")


@pytest.fixture
def _inductor(monkeypatch):
    monkeypatch.setattr(torch._TorchCompileInductorWrapper, "__call__", INDUCTOR)
    # In PyTorch 2.11, a GEMM that Inductor's own timing chooses to pad returns padded strides.
    with inductor_config.patch(shape_padding=False):
        yield


@pytest.fixture
def log():
    """The backend's messages so far, one to a line."""
    logger, handler, lines = logging.getLogger("glassdnn.torch"), logging.Handler(), []
    handler.emit = lambda record: lines.append(record.getMessage())
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    yield lambda: "\n".join(lines)
    logger.removeHandler(handler)


class Bottleneck(nn.Module):
    def __init__(self, inputs, outputs, stride=1, activation=nn.ReLU, groups=1):
        super().__init__()
        self.main = nn.Sequential(
            *unit(inputs, 8, 1, activation=activation),
            *unit(8, 8, 3, stride, activation, groups),
            *unit(8, outputs, 1)[:2],
        )
        self.shortcut = nn.Sequential(*unit(inputs, outputs, 1, stride)[: 2 * (inputs != outputs)])
        self.activation = activation()

    def forward(self, x):
        y = self.main(x)
        y += self.shortcut(x)
        return self.activation(y)


def unit(inputs, outputs, taps, stride=1, activation=nn.ReLU, groups=1):
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, groups=groups, bias=False)
    return convolution, nn.BatchNorm2d(outputs), activation()


def resnet(activation=nn.ReLU, groups=1):
    blocks = (Bottleneck(8, 16, 2, activation, groups), Bottleneck(16, 16, 1, activation, groups))
    return varied(nn.Sequential(*unit(3, 8, 3, activation=activation), *blocks))


def images(batch=4, channels=3):
    return torch.randn(batch, channels, 12, 11, requires_grad=True)


@pytest.mark.usefixtures("_inductor")
def test_a_classifier_through_inductor(log):
    head = nn.MaxPool2d(2), Bottleneck(16, 16), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    assert_right(nn.Sequential(resnet(), *head, nn.Linear(16, 5)), images())
    assert re.findall(r"fused (\d+)", log()) == ["36"]


@pytest.mark.parametrize("precision", ["fp64", "fp32", "tf32"])
@pytest.mark.parametrize("groups", [1, 8])
def test_residual_blocks(groups, precision):
    assert_right(resnet(groups=groups), images(), precision)


def test_only_wide_layers_round_to_tf32_on_the_way_forward():
    layers = *unit(3, 16, 3, activation=nn.SiLU), *unit(16, 32, 3, activation=nn.SiLU)
    model = varied(nn.Sequential(*layers))
    assert_right(model, images())
    with served() as calls:
        step(model, images(), "tf32", compiled)
    forward = [call for call in calls if "conv fwd" in call]
    assert {("32x16x3x3" in call, "tf32=1" in call) for call in forward} == {
        (False, False),
        (True, True),
    }


@pytest.mark.parametrize("precision", HALF)
def test_autocast_is_as_exact_as_eager_pytorchs(precision):
    assert_right(resnet(nn.SiLU), images(), precision)


@pytest.mark.parametrize("groups", [2, 8])
def test_narrow_groups_apply_a_norm_as_they_load_in_both_passes(groups):
    model = resnet(nn.SiLU, groups)
    assert_right(model, images(), "fp16")
    with served() as calls:
        step(model, images(), "fp16", compiled)
    grouped = [call for call in calls if f":8x{8 // groups}x3x3" in call and " pre=" in call]
    assert [call.split()[call.split().index("conv") + 1] for call in grouped] == [
        *["fwd"] * 2,
        *["wgrad"] * 2,
    ]


def test_a_residuals_relu_saves_a_bit_for_each_element():
    with served() as calls:
        step(resnet(), images(), "tf32", compiled)
    assert sum("bits:4x2x6x6" in call for call in calls) == 4


def test_autocast_saves_rounded_filters_so_that_an_optimizer_may_step_before_the_backward_pass():
    model = nn.Sequential(nn.Conv2d(3, 8, 1), nn.SiLU(), nn.Conv2d(8, 8, 1)).to(DEVICE)
    x, gradients = images().to(DEVICE), []
    for changes in (False, True):
        with torch.autocast(DEVICE, torch.bfloat16), served("pointwise f=x0 x=fp32:8x8x1x1"):
            y = compiled(model)(x)
        if changes:
            nn.init.zeros_(model[2].weight)
        gradients += torch.autograd.grad(y.sum(), x)
    assert gradients[0].any()
    assert torch.equal(*gradients)


def test_autocast_gives_the_same_bits_with_and_without_gradients():
    run, x = compiled(nn.Conv2d(3, 8, 1).to(DEVICE)), images().to(DEVICE)
    with torch.autocast(DEVICE, torch.bfloat16):
        training = run(x)
        with torch.no_grad():
            assert torch.equal(run(x), training)


def test_norms_count_their_batches_in_one_operation(monkeypatch):
    graphs, model = [], resnet().to(DEVICE)
    traced = staticmethod(lambda module, _: graphs.append(module.code) or module)
    monkeypatch.setattr(torch._TorchCompileInductorWrapper, "__call__", traced)
    compiled(model)(images().to(DEVICE))
    assert [(code.count("_foreach_add_("), code.count(".add_(")) for code in graphs] == [(1, 0)]
    assert {int(each) for each in model.buffers() if each.dim() == 0} == {1}


def test_both_passes_are_planned_on_other_threads(monkeypatch):
    planned = queue.Queue()

    def plan(_handle, _extents, is_backward, _device):
        planned.put((is_backward, threading.current_thread() is threading.main_thread()))

    monkeypatch.setattr("glassdnn.torch.library.NetworkHandle.plan", plan)
    compiled(nn.Conv2d(3, 13, 2).to(DEVICE))(images().to(DEVICE))
    assert {planned.get(timeout=60) for _ in range(2)} == {(False, False), (True, False)}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name):
    """After a norm, a sum and a bias, each of which gives the gradient another way."""
    activation = ACTIVATIONS[name]
    layers = Bottleneck(16, 16, 1, activation), nn.Conv2d(16, 8, 3), activation()
    assert_right(
        varied(nn.Sequential(*layers)), (3 * images(channels=16)).detach().requires_grad_()
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("GLASSDNN_TEST_RANDOM") or 12)))
def test_random_networks(seed):
    model = RandomNetwork(seed)
    assert_right(model, model.example(), ["tf32", "fp64"][seed % 3 == 0], problems=["conv fwd"])


@pytest.mark.parametrize("seed", range(int(os.environ.get("GLASSDNN_TEST_RANDOM") or 6)))
def test_random_networks_under_autocast(seed):
    """A kink would make the errors a matter of luck."""
    model = RandomNetwork(seed, ["silu", "gelu"])
    assert_right(model, model.example(), "fp16", problems=["conv fwd"])


def stem(activation=nn.ReLU, bias=False, pooling=(3, 2, 1)):
    """Half of the scales are negative, which turns the pooling's maxima into minima."""
    first = nn.Conv2d(8, 16, 3, bias=bias), nn.BatchNorm2d(16), activation()
    model = varied(nn.Sequential(*first, nn.MaxPool2d(*pooling), Bottleneck(16, 16, 1, nn.SiLU)))
    model[1].weight.data[::2] *= -1
    return model


@pytest.mark.parametrize("precision", ["fp64", "tf32"])
@pytest.mark.parametrize("name", ["relu", "relu6", "leaky_relu", "folding_relu", "silu"])
def test_max_pooling_after_a_norm(name, precision):
    """The first three never fall, and so let the pooling run first."""
    model, problems = stem(ACTIVATIONS[name]), ["pooling fwd", "pooling bwd"]
    assert_right(model, images(channels=8), precision, problems=problems)


@pytest.mark.parametrize("pooling", [(2,), ((3, 2), 1, (1, 0)), (2, 3)])
@pytest.mark.parametrize("frozen", [0, 1, 2])
def test_pooling_first_with_a_bias_and_frozen_layers(pooling, frozen):
    model, x = stem(bias=True, pooling=pooling), images(channels=8).requires_grad_(frozen == 0)
    model[:frozen].requires_grad_(False)
    assert_right(model, x, "fp64", problems=["pooling fwd"])


def test_pooling_first_where_the_norm_stays_whole():
    """No pixel of the result can serve as the sums' pivot, since each meets the padding."""
    model = stem()
    model[0] = nn.Conv2d(8, 16, (13, 1), padding=(6, 0))
    assert_right(
        model, images(channels=8), "fp64", problems=["batch_norm train x=fp64:4x16x12x11:nhwc"]
    )


def test_pooling_first_under_autocast():
    assert_right(stem()[:4], images(channels=8), "fp16", problems=["pooling bwd"])


@pytest.mark.parametrize("options", [{"ceil_mode": True}, {"dilation": 2}, {"kernel_size": 5}])
def test_other_pooling_is_left(options, log):
    model = stem()
    model[3] = nn.MaxPool2d(**{"kernel_size": 3, "stride": 2, **options})
    assert_right(model, images(channels=8), "fp64")
    assert re.findall(r"fused (\d+)", log()) == ["10", "3"]


@pytest.fixture
def _folding(monkeypatch):
    fold_small_layers(monkeypatch)


def expanding(activation=nn.ReLU):
    """The 1x1 layers read a norm's activation, a residual sum, and a tensor with other readers."""
    inverted = *unit(32, 128, 1, activation=activation), *unit(128, 8, 1)[:2]
    blocks = Bottleneck(8, 32, 1, activation), Bottleneck(32, 32, 1, activation), *inverted
    return varied(nn.Sequential(*blocks, nn.Conv2d(8, 32, 1), nn.BatchNorm2d(32)))


# The covariance of an 8-channel source.
FOLDED = "conv wgrad x={}:4x8x12x11:nhwc w={}:8x8x1x1"


@pytest.mark.usefixtures("_folding")
@pytest.mark.parametrize("name", ["relu", "relu6", "silu", "hard_swish"])
def test_folded_norms(name):
    problems = [
        FOLDED.format("fp64", "fp64") + " f=sub(div(sum:fp64,s0:fp64),mul(x0:fp64,x1:fp64))"
    ]
    assert_right(expanding(ACTIVATIONS[name]), images(channels=8), "fp64", problems=problems)


@pytest.mark.usefixtures("_folding")
def test_a_folded_norm_in_three_dimensions():
    model = varied(nn.Sequential(nn.Conv3d(2, 8, 1), nn.BatchNorm3d(8), nn.GELU()))
    x = (torch.randn(3, 2, 4, 5, 6) + 100).requires_grad_()
    assert_right(model, x, "fp64", problems=["reduction average"])


@pytest.mark.usefixtures("_folding")
def test_folded_norms_in_tf32():
    problems = [FOLDED.format("fp32", "fp32") + " tf32=1"]
    assert_right(expanding(nn.SiLU), images(channels=8), "tf32", problems=problems)


@pytest.mark.usefixtures("_folding")
@pytest.mark.parametrize("precision", HALF)
def test_folded_norms_under_autocast(precision):
    problems = [FOLDED.format(precision, "fp32")]
    assert_right(expanding(nn.SiLU), images(channels=8), precision, problems=problems)


@pytest.mark.usefixtures("_folding")
@pytest.mark.parametrize("precision", HALF)
@pytest.mark.parametrize(("bias", "scale"), [(0, 1), (50, 1), (0, 1e-5)])
def test_folded_norms_bear_large_means_and_small_scales(bias, scale, precision):
    first = nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.SiLU()
    model = varied(nn.Sequential(*first, *unit(8, 32, 1)[:2]))
    model[1].bias.data += bias
    model[4].weight.data *= scale
    problems, x = [FOLDED.format(precision, "fp32")], images(channels=8)

    def scaled(run):
        return lambda x: run(x).float() / scale**0.75

    with served(*problems):
        ours = step(model, x, precision, lambda each: scaled(compiled(each)))
    truth, eager = (step(model, x, each, scaled) for each in ("fp64", precision))
    for name in ("output 0", "input", "3.weight", "4.weight", "4.running_var"):
        distances = [torch.dist(*exact(each[name], truth[name])) for each in (ours, eager)]
        assert distances[0] <= 1.5 * distances[1], name


@pytest.mark.usefixtures("_folding")
@pytest.mark.parametrize("seed", range(int(os.environ.get("GLASSDNN_TEST_RANDOM") or 6)))
def test_folded_norms_with_some_parameters_frozen(seed):
    model, x = expanding(), images(channels=8)
    torch.manual_seed(seed)
    for tensor in (x, *model.parameters()):
        tensor.requires_grad_(bool(torch.rand([]) < [0.05, 0.5][seed % 2]))
    assert_right(model, x, "fp64", problems=["conv fwd"])


@pytest.mark.parametrize("trains_norms", [False, True])
def test_frozen_norms(trains_norms):
    model = resnet().eval()
    for parameter in model.parameters():
        parameter.requires_grad_(trains_norms or parameter.dim() > 1)
    assert_right(model, images())


@pytest.mark.parametrize("is_training", [False, True])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_gradients(mode, is_training):
    with mode():
        assert_right(resnet().train(is_training), images().detach(), problems=["conv fwd"])


def test_a_model_in_16_bits_throughout():
    model, x = resnet(nn.SiLU).half(), images().detach().half()
    expected = copy.deepcopy(model).double()(x.double())
    with served("conv fwd"):
        y = compiled(model.to(DEVICE))(x.to(DEVICE))
    assert_close([y], [expected], 2**-8)


def test_channels_last_stays_channels_last():
    last = torch.channels_last
    assert_right(resnet().to(memory_format=last), images().contiguous(memory_format=last))


@pytest.mark.parametrize("precision", ["fp64", "fp16"])
def test_norms_stay_whole_on_images_smaller_than_their_filters(precision):
    activation = nn.ReLU if precision == "fp64" else nn.SiLU
    x, problems = torch.randn(32, 3, 2, 2, requires_grad=True), ["batch_norm train"]
    assert_right(resnet(activation), x, precision, problems=problems)


@pytest.mark.parametrize("taps", [3, 13])
def test_a_bias_before_a_norm_costs_no_variance(taps):
    model = varied(
        nn.Sequential(nn.Conv2d(3, 8, taps, padding=3), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 1))
    )
    nn.init.constant_(model[0].bias, 1e4)
    assert_right(model, images())


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
@pytest.mark.parametrize("layers", [1, 2])
def test_a_large_mean_costs_no_variance(layers, precision):
    """The values are exact in each type. The second layer's mean comes from a norm's bias."""
    model = nn.Sequential(*(each for _ in range(layers) for each in unit(8, 8, 1)))[:-1]
    for convolution in model[::3]:
        nn.init.dirac_(convolution.weight)
    model[1].bias.data += 1000 * (layers - 1)
    x = torch.tensor([-1.0, 1.0]).repeat(4, 8, 12, 6) + 1500
    ours, truth = step(model, x, precision, compiled), step(model, x, "fp64")
    assert errors(ours, truth)["output 0"] < 1e-3


def test_a_batchs_variance_may_pass_the_range_of_its_running_one():
    model = nn.Sequential(*unit(3, 3, 1)).half()
    nn.init.dirac_(model[0].weight)
    x, reference = 400 * images().detach().half(), copy.deepcopy(model).double()
    compiled(model.to(DEVICE))(x.to(DEVICE))
    reference(x.double())
    assert_close([model[1].running_var], [reference[1].running_var], 2**-9)


@pytest.mark.usefixtures("_inductor")
def test_the_caller_may_overwrite_an_output():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.LeakyReLU(), nn.Flatten(2))
    last = torch.channels_last
    x = images().contiguous(memory_format=last).detach()

    def overwriting(each):
        return lambda x: compiled(each)(x).add_(1).sub(1)

    assert_right(model.to(memory_format=last), x, run=overwriting, problems=["conv wgrad"])


def test_gradients_have_the_layouts_of_their_tensors():
    model, x = resnet().to(DEVICE), images().to(DEVICE)
    gradients = torch.autograd.grad(compiled(model)(x).sum(), [x, *model.parameters()])
    assert all(gradient.is_contiguous() for gradient in gradients)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.first, self.second = (varied(nn.Sequential(*unit(3, 3, 3))) for _ in range(2))

    def forward(self, x):
        return self.function(self, x)


def overwrites_a_saved_result(model, x):
    y = functional.relu6(model.first[0](x))
    y *= 2
    return y


def overwrites_an_operand(model, x):
    x = x.sin()
    y = functional.silu(model.first[0](2 * x) + x)
    x.mul_(3)
    return y + x


def reads_after_in_place(model, x):
    y = model.first[0](x)
    y.relu_()
    return model.second(y) + y


def trains_a_norm_after_freezing_it(model, x):
    norm, y = model.first[1], model.first[0](x)
    frozen = norm.running_mean.clone(), norm.running_var.clone(), norm.weight, norm.bias
    return norm(model.second[0](functional.batch_norm(model.second[0](y), *frozen)))


def hooks_a_result(model, x):
    y = model.first(x)
    z = model.second(y)
    y.register_hook(lambda dy: 2 * dy)
    return z


def changes_a_number_that_it_has_read(model, x):
    number = x.detach().mean()
    y = functional.conv2d(number.expand(x.shape), model.first[0].weight.detach())
    number.add_(1)
    return y.relu()


def switches_gradients_off(model, x):
    y = model.first(x)
    with torch.no_grad():
        z = model.second(y)
    return y + z


UNUSUAL = {
    "shared layers": (lambda m, x: m.first(m.first(x)), "reads running statistics"),
    "a view": (lambda m, x: m.first(x).view(4, -1), "ends at view"),
    "a broadcast": (lambda m, x: x.mean(0) + m.first(x), "broadcasts"),
    "a scaled sum": (lambda m, x: torch.add(m.first(x), m.second(x), alpha=2), "scales a term"),
    "a sum with itself": (lambda m, x: (y := m.first(x)) + y, "fused 4"),
    "an unused branch": (lambda m, x: (m.second(x), m.first(x))[1], "fused 6"),
    "a detached branch": (lambda m, x: torch.mul(m.first(x), m.second(x).detach()), "fused 6"),
    "a bare norm": (
        lambda m, x: functional.batch_norm(m.first(x), None, None, training=True),
        "lacks a scale",
    ),
    "no batch axis": (lambda m, x: m.second[0](m.first(x)[0]), "no batch axis"),
    "a computed filter": (lambda m, x: functional.conv2d(x, m.first(x)), "compute its parameters"),
    "a misaligned view": (
        lambda m, x: m.first(x.flatten()[1:364].view(1, 11, 11, 3).permute(0, 3, 1, 2)),
        "fused 3",
    ),
    "a saved result overwritten": (overwrites_a_saved_result, "fused 2"),
    "an operand overwritten": (overwrites_an_operand, "fused 3"),
    "a read after working in place": (reads_after_in_place, "overwrites"),
    "a frozen norm that trains": (trains_a_norm_after_freezing_it, "fused 4"),
    "a number changed": (changes_a_number_that_it_has_read, "fused 1"),
    "gradients off": (switches_gradients_off, "fused 3"),
    "checkpoints": (
        lambda m, x: checkpoint(m.second[0], m.first(x), use_reentrant=False),
        "fused 1",
    ),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_programs(name, log):
    function, message = UNUSUAL[name]
    assert_right(Calling(function), images(), problems=["conv fwd"])
    assert message in log()


def test_a_run_past_the_librarys_limit_is_divided(log):
    pairs = ((nn.Conv2d(3, 3, 1), *(nn.LeakyReLU(0.99) for _ in range(99))) for _ in range(6))
    model = nn.Sequential(*(layer for pair in pairs for layer in pair))
    assert_right(model, images(), "fp64")
    assert re.findall(r"fused (\d+)", log()) == ["512"]


def test_what_the_library_refuses_goes_to_inductor(monkeypatch, log):
    def refuse(_):
        raise RefusedError("too odd")

    monkeypatch.setattr("glassdnn.torch.backend.network_of", refuse)
    model, x = resnet(), images()
    assert max(errors(step(model, x, "fp64", compiled), step(model, x, "fp64")).values()) < 1e-11
    assert "to Inductor: too odd" in log()


def test_a_hook_sees_the_whole_gradient():
    model, x = Calling(hooks_a_result), images()
    assert max(errors(step(model, x, "fp64", compiled), step(model, x, "fp64")).values()) < 1e-11


def test_a_checkpoint_runs_its_layers_again():
    """Under torch.compile, that updates the running statistics only once."""

    def checkpointed(model):
        return compiled(lambda x: checkpoint(model, x, use_reentrant=False), fullgraph=True)

    def convolutions(run):
        with served() as calls:
            step(resnet(), images(), "tf32", run)
        return sum("| conv fwd " in call and "x=fp32:4x" in call for call in calls)

    assert_right(resnet(), images(), run=checkpointed)
    assert convolutions(checkpointed) == 2 * convolutions(compiled) == 16


@pytest.mark.parametrize("dynamic", [None, True])
def test_sizes_change_without_tracing_again(dynamic, log):
    model = resnet().to(DEVICE, torch.float64)
    reference, run = copy.deepcopy(model), compiled(model, dynamic=dynamic)
    for shape in [(4, 3, 12, 11), (5, 3, 9, 14), (2, 3, 17, 8), (7, 3, 10, 13)]:
        x = torch.randn(shape, dtype=torch.float64, device=DEVICE)
        with served(*PASSES):
            ours = torch.autograd.grad(run(x).square().sum(), model[0].weight)
        theirs = torch.autograd.grad(reference(x).square().sum(), reference[0].weight)
        assert_close([*ours, *model.buffers()], [*theirs, *reference.buffers()], 1e-11)
    assert re.findall(r"fused (\d+)", log()) in (["25"], ["25", "25"])


def test_loss_scaling_skips_a_step_that_overflows():
    model, x = resnet().to(DEVICE), images().detach().to(DEVICE)
    optimizer, run = torch.optim.SGD(model.parameters(), 0.1), compiled(model)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=2.0**27, backoff_factor=2.0**-17)
    for overflows in (True, False):
        before = model[0].weight.clone()
        optimizer.zero_grad()
        with served(*PASSES):
            with torch.autocast(DEVICE, torch.float16):
                loss = run(x).float().mean()
            scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        assert torch.equal(model[0].weight, before) == overflows
    assert model[0].weight.isfinite().all()


def test_a_nan_reaches_the_loss():
    x = images().detach()
    x[0, 0, 0, 0] = torch.nan
    assert step(resnet(), x, "tf32", compiled)["output 0"].isnan().all()


def test_distributed_data_parallel_splits_the_graph(monkeypatch, log):
    monkeypatch.setattr(torch.distributed, "_DEFAULT_FIRST_BUCKET_BYTES", 1024)
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    try:
        parallel = nn.parallel.DistributedDataParallel
        assert_right(resnet(), images(), run=lambda m: compiled(parallel(m, bucket_cap_mb=0.002)))
    finally:
        torch.distributed.destroy_process_group()
    assert log().count("fused") > 1


def test_every_run_gives_the_same_bits():
    model, x = resnet(), images()
    first, second = (step(model, x, "bf16", compiled) for _ in range(2))
    assert [name for name in first if not torch.equal(first[name], second[name])] == []


def test_the_cpu_is_left_to_inductor_unless_it_is_asked_for(monkeypatch, log):
    monkeypatch.delenv("GLASSDNN_DEVICE")
    model, x = resnet(), images()
    assert_close([compiled(copy.deepcopy(model))(x)], [model(x)], 1e-5)
    assert "is on the cpu device" in log()
    assert "fused" not in log()


@pytest.mark.real_gpu
@pytest.mark.usefixtures("_inductor")
def test_cuda_graphs():
    model = resnet().cuda()
    plain = copy.deepcopy(model)
    runs = {model: compiled(model, mode="reduce-overhead"), plain: compiled(plain)}
    for _ in range(4):
        x, results = images().detach().cuda(), []
        for each, run in runs.items():
            each.zero_grad()
            run(x).square().sum().backward()
            results.append([each[0].weight.grad.clone(), *each.buffers()])
        assert_close(*results, 0)
