"""Small networks drawn at random, with every kind of layer that the backend takes."""

import random

import torch
from torch import nn

ACTIVATIONS = {
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "leaky_relu": lambda: nn.LeakyReLU(0.2),
    "folding_relu": lambda: nn.LeakyReLU(-0.5),
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "gelu_tanh": lambda: nn.GELU("tanh"),
    "hard_swish": nn.Hardswish,
}
CHANNELS = 8


def varied(model):
    """Norms start as the identity, which would hide a missing scale or bias."""
    for norm in model.modules():
        if isinstance(norm, nn.modules.batchnorm._BatchNorm) and norm.affine:
            nn.init.uniform_(norm.weight, 0.5, 3)
            nn.init.normal_(norm.bias)
            if norm.track_running_stats:
                nn.init.normal_(norm.running_mean, std=0.3)
                nn.init.uniform_(norm.running_var, 0.5, 2)
    return model


class RandomNetwork(nn.Module):
    """Its tensors all have one shape, so any layer may read any earlier result."""

    def __init__(self, seed, activations=tuple(ACTIVATIONS)):
        super().__init__()
        dice = random.Random(seed)
        torch.manual_seed(seed)
        self.axes = dice.choice([2, 2, 3])
        self.layers, self.sources = nn.ModuleList(), []
        kind = "add"
        for count in range(1, dice.randint(4, 14)):
            usual = {"conv": "norm", "norm": "act", "act": "conv", "add": "act"}[kind]
            kind = (
                dice.choice([usual] * 5 + ["conv", "norm", "act", "add"]) if count > 1 else "conv"
            )
            # Every result comes through some convolution.
            first = count - 1 if dice.random() < 0.85 else dice.randrange(kind != "conv", count)
            self.sources.append((first, dice.randrange(count)) if kind == "add" else (first,))
            self.layers.append(self.new_layer(kind, dice, activations))
        last = len(self.layers)
        self.outputs = sorted({last, *dice.sample(range(1, last), dice.choice([0, 0, 1, 2]))})
        share = dice.choice([1, 1, 0.6, 0.3])
        for parameter in varied(self).parameters():
            parameter.requires_grad_(dice.random() < share)
        self.input_needs_gradient = dice.random() < 0.6

    def new_layer(self, kind, dice, activations):
        if kind == "conv":
            same = [each for each in self.layers if isinstance(each, nn.modules.conv._ConvNd)]
            if same and dice.random() < 0.1:
                return same[0]
            return (nn.Conv2d if self.axes == 2 else nn.Conv3d)(
                CHANNELS,
                CHANNELS,
                dice.choice([1, 3]),
                padding="same",
                dilation=dice.choice([1, 1, 2]),
                groups=dice.choice([1, 1, 1, 2, CHANNELS]),
                bias=dice.random() < 0.4,
            )
        if kind == "norm":
            norm = nn.BatchNorm2d if self.axes == 2 else nn.BatchNorm3d
            return norm(CHANNELS, track_running_stats=dice.random() < 0.9).train(
                dice.random() < 0.75
            )
        return ACTIVATIONS[dice.choice(activations)]() if kind == "act" else nn.Identity()

    def example(self):
        x = torch.randn(4, CHANNELS, *(6, 7, 3)[: self.axes])
        return x.requires_grad_(self.input_needs_gradient)

    def forward(self, x):
        values = [x]
        for layer, (first, *second) in zip(self.layers, self.sources, strict=True):
            values.append(values[first] + values[second[0]] if second else layer(values[first]))
        return tuple(values[index] for index in self.outputs)
