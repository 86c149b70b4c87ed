"""One training step of whole networks through the torch.compile backend, against eager PyTorch's.

Run it without `glassdnn run`, so that the eager step is on NVIDIA's cuDNN. `served` needs the log.
What the backend leaves runs on eager PyTorch's kernels too, so any difference is ours.
"""

import argparse
import sys

import pytest
import timm
import torch
from architectures import DEVICE, GRADIENT_FLOOR, OUTPUT_FLOOR, create, errors, step
from call_log import served
from compile_patches import fold_small_layers, skip_inductor
from glassdnn.torch.backend import compile_graph
from torch.nn.functional import interpolate

ERROR_RATIO = 1.5
# Eager PyTorch's float64 is the truth. EfficientViT computes a part in fp32 even then.
FLOAT64_LIMIT = 1e-6
PRETRAINED = "pretrained/"
PHOTOGRAPHS = "astronaut", "chelsea", "coffee", "rocket"


def pretrained(name):
    """One of timm's, with scikit-image's photographs."""
    from skimage import data

    model = timm.create_model(name, pretrained=True)
    settings = model.pretrained_cfg
    pictures = [torch.tensor(getattr(data, each)()).permute(2, 0, 1) / 255 for each in PHOTOGRAPHS]
    x = torch.cat([interpolate(p[None], settings["input_size"][1:], mode="area") for p in pictures])
    mean, deviation = (torch.tensor(settings[key])[:, None, None] for key in ("mean", "std"))
    return model.to(DEVICE), ((x - mean) / deviation).to(DEVICE)


def figures(results, exact):
    """The errors of the output, the median gradient and the worst gradient."""
    found = errors(results, exact)
    output, gradients = found.pop("output"), torch.tensor([*found.values()])
    return torch.tensor([output, gradients.quantile(0.5), gradients.max()])


def check(name, options):
    is_pretrained = name.startswith(PRETRAINED)
    model, x = pretrained(name.removeprefix(PRETRAINED)) if is_pretrained else create(name)
    if options.size and not getattr(model, "pretrained_cfg", {}).get("fixed_input_size"):
        x = x[..., : options.size, : options.size]
    # On one input, the ratio of two roundings' errors is anything from a half to two.
    inputs = [x.roll(3 * draw, -1) for draw in range(options.draws)]
    truths = [step(model, each, "fp64", "nchw") for each in inputs]

    def mean_figures(precision, run=None):
        pairs = zip(inputs, truths, strict=True)
        found = [figures(step(model, each, precision, "nhwc", run), exact) for each, exact in pairs]
        return torch.stack(found).mean(0)

    passed = True
    for precision in options.precisions.split(","):
        torch.compiler.reset()
        with served("conv fwd", "conv dgrad", "conv wgrad"):
            ours = mean_figures(precision, torch.compile(model, backend=compile_graph))
        theirs = mean_figures(precision)
        floors = torch.tensor([OUTPUT_FLOOR, GRADIENT_FLOOR, GRADIENT_FLOOR])
        limits = FLOAT64_LIMIT if precision == "fp64" else ERROR_RATIO * theirs + floors
        is_right = bool((ours <= limits).all())  # NaN fails too.
        columns = zip(("output", "median gradient", "worst"), ours, theirs, strict=True)
        text = ", ".join(f"{title} {own:.1e} ({peer:.1e})" for title, own, peer in columns)
        print(f"{name} {precision}: {text}{'' if is_right else ' WRONG'}", flush=True)
        passed &= is_right
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="torchvision/NAME, timm/NAME or pretrained/NAME")
    parser.add_argument("--precisions", default="fp32,fp16,bf16", help="also fp64 and tf32")
    parser.add_argument("--draws", type=int, default=4, help="inputs to take the mean over")
    parser.add_argument("--size", type=int, help="crop the images to this, where a network allows")
    parser.add_argument("--fold", action="store_true", help="fold small layers' norms too")
    options = parser.parse_args()
    patch = pytest.MonkeyPatch()
    skip_inductor(patch)
    if options.fold:
        fold_small_layers(patch)
    verdicts = [check(name, options) for name in options.names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
