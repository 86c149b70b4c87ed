"""The applications' networks that torchvision and transformers lack, at their usual sizes."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

TIME_WIDTH, TEXT_WIDTH = 1280, 768


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def _normed_conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), _conv(inputs, outputs))


def _doubling(channels: int) -> nn.Module:
    return nn.Sequential(nn.Upsample(scale_factor=2), _conv(channels, channels))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, is_timed: bool = False) -> None:
        super().__init__()
        self.first, self.second = _normed_conv(inputs, outputs), _normed_conv(outputs, outputs)
        self.time = nn.Linear(TIME_WIDTH, outputs) if is_timed else None
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, time: Tensor | None = None) -> Tensor:
        y = self.first(x)
        if self.time:
            y = y + self.time(functional.silu(time))[..., None, None]
        return self.skip(x) + self.second(y)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, context_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = nn.Linear(context_width, width), nn.Linear(context_width, width)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        parts = self.query(x), self.key(context), self.value(context)
        heads = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        y = functional.scaled_dot_product_attention(*heads)
        return self.output(y.transpose(1, 2).flatten(2))


class _PixelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.attention = nn.GroupNorm(32, width), _Attention(width, 1, width)

    def forward(self, x: Tensor) -> Tensor:
        pixels = self.norm(x).flatten(2).mT
        return x + self.attention(pixels, pixels).mT.reshape(x.shape)


def image_decoder() -> nn.Module:
    """Stable Diffusion's, from 4 latent channels to an image 8 times as wide."""
    layers = [_conv(4, 512), _Residual(512, 512), _PixelAttention(512), _Residual(512, 512)]
    for inputs, width in pairwise((512, 512, 512, 256, 128)):
        layers += [_Residual(inputs, width), _Residual(width, width), _Residual(width, width)]
        layers += [_doubling(width)] if width > 128 else []
    return nn.Sequential(*layers, _normed_conv(128, 3))


class _Transformer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.GroupNorm(32, width), nn.Conv2d(width, width, 1))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.own, self.cross = _Attention(width, 8, width), _Attention(width, 8, TEXT_WIDTH)
        self.widen, self.narrow = nn.Linear(width, 8 * width), nn.Linear(4 * width, width)
        self.leave = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        y = self.enter(x).flatten(2).mT
        normed = self.norms[0](y)
        y = y + self.own(normed, normed)
        y = y + self.cross(self.norms[1](y), text)
        values, gates = self.widen(self.norms[2](y)).chunk(2, -1)
        y = y + self.narrow(values * functional.gelu(gates))
        return x + self.leave(y.mT.reshape(x.shape).contiguous())


class _Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int, attends: bool) -> None:
        super().__init__()
        self.residual = _Residual(inputs, outputs, is_timed=True)
        self.transformer = _Transformer(outputs) if attends else None

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x = self.residual(x, time)
        return self.transformer(x, text) if self.transformer else x


class DiffusionUNet(nn.Module):
    """Stable Diffusion 1.5's. It takes the time step already embedded."""

    WIDTHS = 320, 640, 1280, 1280

    def __init__(self) -> None:
        super().__init__()
        width, last = self.WIDTHS[0], len(self.WIDTHS) - 1
        self.enter, self.leave = _conv(4, width), _normed_conv(width, 4)
        self.down, self.up, skips = nn.ModuleList(), nn.ModuleList(), [width]
        for level, wider in enumerate(self.WIDTHS):
            self.down.extend(
                [_Stage(width, wider, level < last), _Stage(wider, wider, level < last)]
            )
            self.down.extend([_conv(wider, wider, 2)] if level < last else [])
            skips += [wider] * (3 if level < last else 2)
            width = wider
        self.middle = nn.ModuleList([_Stage(width, width, True), _Stage(width, width, False)])
        for level, narrower in reversed(list(enumerate(self.WIDTHS))):
            for _ in range(3):
                self.up.append(_Stage(width + skips.pop(), narrower, level < last))
                width = narrower
            self.up.extend([_doubling(width)] if level else [])

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        skips = [self.enter(x)]
        for layer in self.down:
            skips.append(
                layer(skips[-1], time, text) if isinstance(layer, _Stage) else layer(skips[-1])
            )
        x = skips[-1]
        for layer in self.middle:
            x = layer(x, time, text)
        for layer in self.up:
            is_stage = isinstance(layer, _Stage)
            x = layer(torch.cat([x, skips.pop()], 1), time, text) if is_stage else layer(x)
        return self.leave(x)


class _Dense(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.growth = nn.ModuleList(_conv(64 + 32 * index, 32) for index in range(4))
        self.merge = _conv(192, 64)

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for layer in self.growth:
            parts.append(functional.leaky_relu(layer(torch.cat(parts, 1)), 0.2))
        return self.merge(torch.cat(parts, 1))


class _Plus(nn.Sequential):
    """Adds a multiple of its layers' result to their input."""

    def __init__(self, factor: float, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return x + self.factor * super().forward(x)


def esrgan() -> nn.Module:
    """It enlarges four times."""
    blocks = (_Plus(0.2, *(_Plus(0.2, _Dense()) for _ in range(3))) for _ in range(23))
    layers = [_conv(3, 64), _Plus(1, *blocks, _conv(64, 64))]
    for layer in _doubling(64), _doubling(64), _conv(64, 64):
        layers += [layer, nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, _conv(64, 3))


def _volume_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    layers = []
    for width, step in (inputs, stride), (outputs, 1):
        norm = nn.InstanceNorm3d(outputs, affine=True)
        layers += [nn.Conv3d(width, outputs, 3, step, padding=1), norm, nn.LeakyReLU()]
    return nn.Sequential(*layers)


class VolumeUNet(nn.Module):
    """nnU-Net's, for one channel and three classes."""

    WIDTHS = 32, 64, 128, 256, 320

    def __init__(self) -> None:
        super().__init__()
        pairs = list(pairwise(self.WIDTHS))
        self.enter, self.leave = _volume_block(1, 32, 1), nn.Conv3d(32, 3, 1)
        self.down = nn.ModuleList(_volume_block(fine, coarse, 2) for fine, coarse in pairs)
        self.up = nn.ModuleList(
            nn.ConvTranspose3d(coarse, fine, 2, 2) for fine, coarse in pairs[::-1]
        )
        self.merge = nn.ModuleList(_volume_block(2 * fine, fine, 1) for fine, _ in pairs[::-1])

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.enter(x)]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([up(x), skips.pop()], 1))
        return self.leave(x)
