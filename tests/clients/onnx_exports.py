"""Exports whole networks with both of PyTorch's ONNX exporters, for onnx_agreement.py.

Usage: onnx_exports.py FOLDER [NAME...]. Each NAME-EXPORTER.onnx gets .npz files of inputs beside
it, of different sizes. The three pretrained networks are downloaded from Hugging Face.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional


def unit(inputs, outputs, size=3, stride=1, activation=nn.SiLU):
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class Detector(nn.Module):
    """YOLO's parts: split blocks, a pooling pyramid, upsampling, and boxes from distributions."""

    BINS, CLASSES = 8, 5

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(unit(3, 16, stride=2), unit(16, 32, stride=2))
        self.inner, self.merge = unit(16, 16), unit(48, 32, 1)
        self.down, self.pyramid = unit(32, 32, stride=2), unit(96, 32, 1)
        self.heads = nn.ModuleList(nn.Conv2d(n, 4 * self.BINS + self.CLASSES, 1) for n in (64, 32))

    def forward(self, x):
        a, b = self.stem(x).chunk(2, 1)
        fine = self.merge(torch.cat([a, b, b + self.inner(b)], 1))
        levels = [self.down(fine)]
        for _ in range(2):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        coarse = self.pyramid(torch.cat(levels, 1))
        fine = torch.cat([functional.interpolate(coarse, scale_factor=2), fine], 1)
        cells = [head(y).flatten(2) for head, y in zip(self.heads, (fine, coarse), strict=True)]
        sides, classes = torch.cat(cells, 2).split([4 * self.BINS, self.CLASSES], 1)
        odds = sides.view(x.shape[0], 4, self.BINS, -1).transpose(2, 1).softmax(1)
        sides = (odds * torch.arange(self.BINS).view(1, -1, 1, 1)).sum(1)
        return torch.cat([(sides[:, 2:] - sides[:, :2]) / 2, classes.sigmoid()], 1)


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList(unit(a, b, 3, 1, nn.ReLU) for a, b in ((3, 8), (8, 16), (16, 32)))
        self.grow, self.mix = nn.ConvTranspose2d(32, 16, 2, 2), unit(32, 8, 3, 1, nn.ReLU)
        self.head = nn.Sequential(nn.Conv2d(16, 8, 3), nn.GroupNorm(2, 8), nn.Conv2d(8, 2, 1))

    def forward(self, x):
        top = self.down[0](x)
        middle = self.down[1](functional.max_pool2d(top, 2))
        y = self.grow(self.down[2](functional.max_pool2d(middle, 2)))
        y = self.mix(torch.cat([middle, y], 1))
        y = functional.interpolate(y, scale_factor=2, mode="bilinear", align_corners=True)
        return self.head(functional.pad(torch.cat([top, y], 1), (1, 1, 1, 1), mode="reflect"))


class HiddenStates(nn.Module):
    def __init__(self, encoder):
        super().__init__()
        self.encoder = encoder

    def forward(self, x, mask=None):
        return self.encoder(x, attention_mask=mask).last_hidden_state


def images(*shapes):
    return [[torch.randn(shape)] for shape in shapes]


def calibrated(network):
    """With fresh statistics the signal dies out, and any error would hide behind the last bias."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    network.train()(torch.randn(8, 3, 64, 64))
    return network


def convolutional(network):
    return network, images((2, 3, 64, 64), (1, 3, 96, 128)), (0, 2, 3)


def vit():
    network = torchvision.models.VisionTransformer(64, 8, 3, 4, 128, 256, num_classes=10)
    nn.init.normal_(network.heads.head.weight)
    return network, images((2, 3, 64, 64), (3, 3, 64, 64)), (0,)


def minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = ["A short one.", "This sentence is longer, so the others are padded.", "Glass"]
    batches = [tokenizer(some, padding=True, return_tensors="pt") for some in (texts, texts[::2])]
    inputs = [[batch["input_ids"], batch["attention_mask"]] for batch in batches]
    return HiddenStates(transformers.AutoModel.from_pretrained(name)), inputs, (0, 1)


def whisper():
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return HiddenStates(encoder), images((1, 80, 3000)), ()


# Each gives a network, lists of inputs, and the axes that may vary.
NETWORKS = {
    "resnet18": lambda: convolutional(timm.create_model("resnet18.a1_in1k", pretrained=True)),
    "minilm": minilm,
    "whisper": whisper,
    "efficientnet": lambda: convolutional(calibrated(torchvision.models.efficientnet_b0())),
    "mobilenet": lambda: convolutional(calibrated(torchvision.models.mobilenet_v3_small())),
    "yolo": lambda: convolutional(calibrated(Detector())),
    "unet": lambda: convolutional(calibrated(UNet())),
    "vit": vit,
}


def export(name, folder):
    torch.manual_seed(0)
    network, batches, axes = NETWORKS[name]()
    names = ["x", "mask"][: len(batches[0])]
    for index, batch in enumerate(batches):
        np.savez(folder / f"{name}.{index}.npz", **dict(zip(names, batch, strict=True)))
    arguments = network.eval(), tuple(batches[0])
    torch.onnx.export(
        *arguments,
        folder / f"{name}-script.onnx",
        input_names=names,
        dynamic_axes={each: {axis: f"axis{axis}" for axis in axes} for each in names},
        opset_version=14,
        dynamo=False,
    )
    torch.onnx.export(
        *arguments,
        folder / f"{name}-dynamo.onnx",
        input_names=names,
        dynamic_shapes=[dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _ in names],
        verbose=False,
    )


if __name__ == "__main__":
    for wanted in sys.argv[2:] or NETWORKS:
        export(wanted, Path(sys.argv[1]))
