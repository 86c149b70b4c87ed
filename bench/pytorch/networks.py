"""Times whole networks, each as a CUDA graph and with the host's time. One JSON line for each job.

A job is MODE:NAME. The modes eager and inductor run on cuDNN. glassdnn is the torch.compile backend
under `glassdnn run`, and onnx is glassdnn.Network on an export. Jobs compile side by side, and are
then timed one at a time. Start this itself without glassdnn.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from application_models import VolumeUNet
from timing import nvidia_engines_loaded, relative_error, time_us
from torch import Tensor, nn

MODES = "eager", "inductor", "glassdnn", "onnx"
# The model, the batch, and the type of autocast, or None for PyTorch's defaults.
TRAINING = {
    "train-resnet50": ("resnet50", 256, torch.float16),
    "train-resnet50-default": ("resnet50", 128, None),
    "train-mobilenet_v2": ("mobilenet_v2", 256, torch.float16),
    "train-efficientnet_b0": ("efficientnet_b0", 128, torch.bfloat16),
    "train-convnext_tiny": ("convnext_tiny", 128, torch.bfloat16),
    # Nothing was tuned on these.
    "train-regnet_x_3_2gf": ("regnet_x_3_2gf", 128, torch.bfloat16),
    "train-resnext50_32x4d": ("resnext50_32x4d", 128, torch.float16),
    "train-vgg16_bn": ("vgg16_bn", 128, torch.float16),
    "train-mnasnet1_0": ("mnasnet1_0", 256, torch.bfloat16),
    "train-densenet121": ("densenet121", 128, torch.bfloat16),
    "train-deeplabv3": ("deeplabv3_resnet50", 16, torch.bfloat16),
    "train-unet3d": ("unet3d", 2, torch.bfloat16),
}
BATCHES = {"resnet50": (1, 128), "efficientnet_b0": (1, 128), "vit_b_16": (1,), "bert": (1, 64)}
INFERENCE = {f"infer-{name}-b{n}": (name, n) for name, each in BATCHES.items() for n in each}

Step = Callable[[], Tensor]
Figures = dict[str, object]


class Bert(nn.Module):
    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.whole = BertModel(BertConfig())

    def forward(self, tokens: Tensor) -> Tensor:
        return self.whole(tokens).last_hidden_state


class DeepLab(nn.Module):
    def __init__(self, name: str) -> None:
        from torchvision.models import get_model

        super().__init__()
        self.whole = get_model(name, weights_backbone=None)

    def forward(self, images: Tensor) -> Tensor:
        return self.whole(images)["out"]


def model_and_input(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    torch.manual_seed(0)
    if name == "bert":
        return Bert(), torch.randint(30000, (batch, 128))
    if name == "unet3d":
        return VolumeUNet(), torch.randn(batch, 1, 128, 128, 128)
    if name.startswith("deeplab"):
        return DeepLab(name), torch.randn(batch, 3, 512, 512)
    from torchvision.models import get_model

    model = get_model(name)
    if name.startswith("vit"):
        nn.init.normal_(model.heads.head.weight, std=0.02)  # torchvision starts it at zero.
    return model, torch.randn(batch, 3, 224, 224)


def network(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    model, x = model_and_input(name, batch)
    return model.cuda(), x.cuda()


def prepared(model: nn.Module, x: Tensor, mode: str) -> Step:
    if mode == "onnx":
        import glassdnn

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            torch.onnx.export(model, (x,), path, verbose=False)
            imported = glassdnn.Network(path)
        return lambda: next(iter(imported(x).values()))
    if x.is_floating_point() and (x.dtype != torch.float32 or torch.is_autocast_enabled()):
        order = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        model.to(memory_format=order)
        x = x.contiguous(memory_format=order)
    run = model if mode == "eager" else torch.compile(model, backend=mode)
    return lambda: run(x)


def training(mode: str, name: str, batch: int, half: torch.dtype | None) -> tuple[Step, Figures]:
    model, images = network(name, batch)
    # The segmenters label each pixel.
    classes = {"unet3d": 3, "deeplabv3_resnet50": 21}.get(name)
    shape = (batch, *images.shape[2:]) if classes else (batch,)
    labels = torch.randint(classes or 1000, shape, device="cuda")
    autocast = torch.autocast("cuda", half, enabled=half is not None)
    with autocast:
        forward = prepared(model, images, mode)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step() -> Tensor:
        optimizer.zero_grad()
        with autocast:
            loss = nn.functional.cross_entropy(forward(), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, {"first_loss": step().item()}


def inference(mode: str, name: str, batch: int) -> tuple[Step, Figures]:
    """In fp16, with frozen weights. The error is against the fp32 model."""
    from torch._inductor import config

    config.freezing = True
    torch.set_grad_enabled(False)
    model, x = network(name, batch)
    if x.is_floating_point():
        # Real statistics keep the activations in fp16's range.
        for norm in (each for each in model.modules() if isinstance(each, nn.BatchNorm2d)):
            norm.momentum = 1.0
        model.train()(torch.randn(16, *x.shape[1:], device="cuda"))
    expected = model.eval()(x).double()
    step = prepared(model.half(), x.half() if x.is_floating_point() else x, mode)
    return step, {"error": relative_error(step(), expected)}


def kernel_times(step: Step) -> list[tuple[str, float]]:
    """Launches overlap, so a kernel's time counts from the end of the one before it."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        step()
        torch.cuda.synchronize()
    kernels = [each for each in profile.events() if each.device_time]
    times, end = [], 0.0
    for each in sorted(kernels, key=lambda kernel: kernel.time_range.end):
        start, end = max(each.time_range.start, end), each.time_range.end
        times.append((each.name[:100], round(end - start, 1)))
    return times


def work(job: str, with_kernels: bool) -> None:
    mode, name = job.split(":")
    started = time.perf_counter()
    trains = name in TRAINING
    step, row = training(mode, *TRAINING[name]) if trains else inference(mode, *INFERENCE[name])
    row["prepare_s"] = time.perf_counter() - started
    torch.cuda.empty_cache()
    print("ready", flush=True)
    sys.stdin.readline()
    torch.cuda.reset_peak_memory_stats()
    row["with_host_us"] = time_us([step], graph=False)
    row["peak_mib"] = torch.cuda.max_memory_allocated() >> 20
    if trains:
        row["last_loss"] = step().item()
    torch.cuda.empty_cache()
    row |= {"us": time_us([step]), "on_nvidia": nvidia_engines_loaded()}
    if with_kernels:
        row["kernels"] = kernel_times(step)
    print(json.dumps({"job": job, **row}))


def start(job: str, with_kernels: bool) -> subprocess.Popen[str]:
    launcher = [sys.executable, "-m", "glassdnn", "run"] if job.startswith("glassdnn:") else []
    command = [*launcher, sys.executable, __file__, "--worker", job, *["--kernels"] * with_kernels]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def main() -> None:
    names = [*TRAINING, *INFERENCE]
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"names: {' '.join(names)}")
    parser.add_argument("jobs", nargs="+", metavar="MODE:NAME")
    parser.add_argument("--kernels", action="store_true", help="list each kernel's microseconds")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = {f"{mode}:{name}" for mode in MODES for name in names}
    if unknown := set(options.jobs) - (known - {f"onnx:{name}" for name in TRAINING}):
        parser.error(f"there is no job {', '.join(sorted(unknown))}")
    if options.worker:
        work(options.jobs[0], options.kernels)
        return
    workers = [start(job, options.kernels) for job in options.jobs]
    ready = ["ready\n" in (worker.stdout or ()) for worker in workers]
    failed = False
    for job, worker, is_ready in zip(options.jobs, workers, ready, strict=True):
        row = worker.communicate("\n")[0].strip() if is_ready else ""
        failed |= not row
        print(row or json.dumps({"job": job, "failed": True}), flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
