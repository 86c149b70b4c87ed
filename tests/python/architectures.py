"""One training step of whole networks on glassdnn, against the same on NVIDIA's cuDNN.

    python architectures.py record FOLDER NAME...
    glassdnn run python architectures.py check FOLDER NAME...

Deep networks magnify roundings, so no fixed tolerance suits them all. The first command records
results in float64, and how far cuDNN is from them in each precision. Ours must be about as near.
With TF32, cuDNN's error is that of its worse layout, because it often leaves TF32 unused in one.
"""

import itertools
import os
import statistics
import sys
from pathlib import Path

import timm
import torch
import torchvision
from call_log import served

DEVICE = os.environ.get("GLASSDNN_DEVICE", "cuda")
BATCH = 4
SAMPLED_ELEMENTS = 4096  # Of each gradient.
SETTINGS = list(itertools.product(("fp32", "tf32", "fp16"), ("nchw", "nhwc")))
HALF = {"fp16": torch.float16, "bf16": torch.bfloat16}
ERROR_RATIO = 3
# A ReLU whose input changes sign by a rounding moves gradients far more than it moves outputs.
OUTPUT_FLOOR, GRADIENT_FLOOR = 1e-5, 1e-2
# In these, one such change exceeds the floor, so their ReLUs become SiLUs.
SMOOTHED = {"timm/resnest14d"}


def create(name):
    """A network with batch statistics but no dropout, and its input."""
    torch.manual_seed(0)
    source, _, architecture = name.partition("/")
    if source == "timm":
        options = {"act_layer": torch.nn.SiLU} if name in SMOOTHED else {}
        model = timm.create_model(architecture, **options)
        shape = model.pretrained_cfg["input_size"]
    else:
        is_segmenter = architecture in torchvision.models.list_models(
            torchvision.models.segmentation
        )
        options = {"weights_backbone": None} if is_segmenter else {}
        model = torchvision.models.get_model(architecture, **options)
        is_video = architecture in torchvision.models.list_models(torchvision.models.video)
        shape = (3, 8, 112, 112) if is_video else (3, 224, 224)
    model.eval()
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.training = True
    return model.to(DEVICE), torch.randn(BATCH, *shape).to(DEVICE)


def sample(tensor):
    step = tensor.numel() // SAMPLED_ELEMENTS | 1
    return tensor.detach().flatten()[::step].double()


def step(model, x, precision, layout, run=None):
    """Samples of the output, and of the gradients of the input and of the layers' weights."""
    torch.backends.cudnn.allow_tf32 = precision == "tf32"
    dtype = torch.float64 if precision == "fp64" else torch.float32
    channels_last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    order = channels_last if layout == "nhwc" else torch.contiguous_format
    model.to(dtype=dtype, memory_format=order)
    x = x.to(dtype, memory_format=order, copy=True).requires_grad_()
    with torch.autocast(DEVICE, HALF.get(precision), enabled=precision in HALF):
        y = model(x) if run is None else run(x)
    y = y["out"] if isinstance(y, dict) else y

    torch.manual_seed(1)
    dy = torch.randn(y.shape, device=DEVICE) * (BATCH / y.numel()) ** 0.5
    leaves = {"input": x} | {name: w for name, w in model.named_parameters() if w.dim() > 1}
    gradients = torch.autograd.grad(y, list(leaves.values()), dy.to(y.dtype), allow_unused=True)
    results = {"output": y} | dict(zip(leaves, gradients, strict=True))
    return {name: sample(result) for name, result in results.items() if result is not None}


def errors(results, exact):
    norms = [
        torch.stack([(results[name] - values).norm(), values.norm()])
        for name, values in exact.items()
    ]
    pairs = zip(exact, torch.stack(norms).tolist(), strict=True)
    return {name: error / size for name, (error, size) in pairs if size > 0}


def record(name, path):
    model, x = create(name)
    exact = step(model, x, "fp64", "nchw")
    peer = {setting: errors(step(model, x, *setting), exact) for setting in SETTINGS}
    first, last = peer["tf32", "nchw"], peer["tf32", "nhwc"]
    peer["tf32", "nchw"] = peer["tf32", "nhwc"] = {key: max(first[key], last[key]) for key in first}
    torch.save((exact, peer), path)
    return True


def check(name, path):
    model, x = create(name)
    exact, peer = torch.load(path)
    passed = True
    for setting, theirs in peer.items():
        with served("conv fwd", "conv dgrad", "conv wgrad"):
            ours = errors(step(model, x, *setting), exact)
        usual = statistics.median(theirs.values())
        limits = {key: ERROR_RATIO * max(e, usual) + GRADIENT_FLOOR for key, e in theirs.items()}
        limits["output"] = ERROR_RATIO * theirs["output"] + OUTPUT_FLOOR
        print(
            f"{name} {' '.join(setting)}: output {ours['output']:.1e} ({theirs['output']:.1e}),"
            f" median gradient {statistics.median(ours.values()):.1e} ({usual:.1e})"
        )
        for key, limit in limits.items():
            if not ours[key] <= limit:  # NaN fails too.
                print(f"  WRONG: {key} is off by {ours[key]:.1e}, on cuDNN by {theirs[key]:.1e}")
                passed = False
    return passed


if __name__ == "__main__":
    action = {"record": record, "check": check}[sys.argv[1]]
    folder = Path(sys.argv[2])
    verdicts = [action(name, folder / name.replace("/", "-")) for name in sys.argv[3:]]
    sys.exit(0 if all(verdicts) else 1)
