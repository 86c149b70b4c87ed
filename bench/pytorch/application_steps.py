"""One step of each application, as its users run it: eager, channels-first, with random weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import application_models as own
import torch
from torch import Tensor, bfloat16, float16, nn


@dataclass(frozen=True)
class Application:
    model: Callable[[], nn.Module]
    # Given a divisor of the image's width or the sequence's length.
    shapes: Callable[[int], list[tuple[int, ...]]]
    dtype: torch.dtype
    trains: bool = False
    takes_tokens: bool = False

    def step(self, shrink: int) -> Callable[[], Tensor]:
        """It returns the output. Training has both passes under autocast, and no optimizer."""
        torch.manual_seed(0)
        stored = torch.float32 if self.trains else self.dtype
        model = self.model().to(stored).to("cuda").train(self.trains)
        inputs = [
            (
                torch.randint(1000, shape) if self.takes_tokens else torch.randn(shape).to(stored)
            ).cuda()
            for shape in self.shapes(shrink)
        ]

        def infer() -> Tensor:
            with torch.inference_mode():
                return _first_tensor(model(*inputs))

        def train() -> Tensor:
            model.zero_grad()
            with torch.autocast("cuda", self.dtype):
                output = _first_tensor(model(*inputs))
            output.float().square().mean().backward()
            return output.detach()

        return train if self.trains else infer


def _first_tensor(result: Any) -> Tensor:
    while not isinstance(result, Tensor):
        result = next(iter(result.values() if isinstance(result, dict) else result))
    return result


def _vision(name: str, **options: object) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        from torchvision.models import get_model

        return get_model(name, **options)

    return make


def _transformer(name: str, **settings: object) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        import transformers

        kind = getattr(transformers, name)
        return kind(kind.config_class(**settings))

    return make


class _Detector(nn.Module):
    """RetinaNet up to its boxes' scores. Random weights would leave nothing to suppress."""

    def __init__(self) -> None:
        super().__init__()
        self.whole = _vision("retinanet_resnet50_fpn_v2")()

    def forward(self, x: Tensor) -> Any:
        return self.whole.head(list(self.whole.backbone(x).values()))


def _vit() -> nn.Module:
    model = _vision("vit_b_16")()
    nn.init.normal_(model.heads.head.weight, std=0.02)  # torchvision starts it at zero.
    return model


def _whisper_encoder() -> nn.Module:
    """That of the model "small"."""
    heads = {"encoder_attention_heads": 12, "decoder_attention_heads": 12}
    sizes = {"d_model": 768, "encoder_layers": 12, "encoder_ffn_dim": 3072, "decoder_layers": 0}
    return _transformer("WhisperModel", **heads, **sizes)().encoder


def _images(batch: int, channels: int, *sizes: int) -> Callable[[int], list[tuple[int, ...]]]:
    return lambda shrink: [(batch, channels, *(size // shrink for size in sizes))]


def _tokens(batch: int, length: int) -> Callable[[int], list[tuple[int, ...]]]:
    return lambda shrink: [(max(batch // shrink, 1), length // shrink)]


def _denoising(shrink: int) -> list[tuple[int, ...]]:
    return [*_images(8, 4, 64, 64)(shrink), (8, own.TIME_WIDTH), (8, 77, own.TEXT_WIDTH)]


_LLAMA = _transformer(
    "LlamaModel",
    hidden_size=2048,
    intermediate_size=5632,
    num_hidden_layers=8,
    num_key_value_heads=8,
)
APPLICATIONS = {
    "diffusion-unet": Application(own.DiffusionUNet, _denoising, float16),
    "image-decoder": Application(own.image_decoder, _images(1, 4, 128, 128), bfloat16),
    "esrgan": Application(own.esrgan, _images(1, 3, 512, 512), float16),
    "vocoder": Application(
        _transformer("SpeechT5HifiGan"), lambda shrink: [(8, 800 // shrink, 80)], float16
    ),
    # These two take only one size.
    "whisper-encoder": Application(
        _whisper_encoder, lambda shrink: [(8 // shrink, 80, 3000)], float16
    ),
    "vit": Application(
        _vit, lambda shrink: [(128 // shrink**2, 3, 224, 224)], bfloat16, trains=True
    ),
    "detector": Application(_Detector, _images(4, 3, 800, 1216), float16),
    "segmenter": Application(
        _vision("deeplabv3_resnet50", weights_backbone=None),
        _images(8, 3, 512, 512),
        bfloat16,
        trains=True,
    ),
    "unet-3d": Application(
        own.VolumeUNet, lambda shrink: [(2, 1, *[max(128 // shrink, 32)] * 3)], float16, trains=True
    ),
    "efficientnet": Application(
        _vision("efficientnet_b0"), _images(128, 3, 224, 224), bfloat16, trains=True
    ),
    "efficientnet-batch-1": Application(
        _vision("efficientnet_b0"), _images(1, 3, 224, 224), float16
    ),
    "bert": Application(
        _transformer("BertModel"), _tokens(32, 512), bfloat16, trains=True, takes_tokens=True
    ),
    "llama": Application(_LLAMA, _tokens(4, 2048), bfloat16, trains=True, takes_tokens=True),
}
