"""Classifies photographs with a pretrained ResNet-18, and draws the answers on them.

    pip install onnx onnxscript pillow timm
    python examples/classify_pictures.py cat.jpg coffee.jpg --output labelled.png

The first run downloads the network, exports it to ONNX and builds resnet18.gdnn. Later ones need
only that file, the list of classes, NumPy and Pillow.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import glassdnn
import numpy as np
from PIL import Image, ImageDraw, ImageOps

SIDE = 224
# Those of ImageNet's pictures, by which the network's inputs were normalized.
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
GUESSES, LINE_HEIGHT = 3, 18


def build(built: Path, classes: Path) -> None:
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    with tempfile.TemporaryDirectory() as folder:
        exported = Path(folder, "model.onnx")
        torch.onnx.export(
            torch.nn.Sequential(model, torch.nn.Softmax(1)).eval(),
            (torch.zeros(2, 3, SIDE, SIDE),),
            exported,
            output_names=["odds"],
            dynamic_shapes=[{0: "batch"}],
            verbose=False,
        )
        subprocess.run(
            [sys.executable, "-m", "glassdnn", "build", exported, "-o", built], check=True
        )
    names = timm.data.ImageNetInfo().label_descriptions()
    classes.write_text("\n".join(name.split(",")[0] for name in names))


def square(path: Path) -> Any:
    with Image.open(path) as picture:
        return ImageOps.fit(ImageOps.exif_transpose(picture).convert("RGB"), (SIDE, SIDE))


def draw(pictures: list[Any], guesses: list[list[tuple[str, float]]]) -> Any:
    sheet = Image.new("RGB", (SIDE * len(pictures), SIDE + GUESSES * LINE_HEIGHT), "white")
    pen = ImageDraw.Draw(sheet)
    for column, (picture, best) in enumerate(zip(pictures, guesses, strict=True)):
        left = column * SIDE
        sheet.paste(picture, (left, 0))
        for row, (name, odds) in enumerate(best):
            top = SIDE + row * LINE_HEIGHT
            pen.rectangle((left, top + 1, left + odds * SIDE, top + LINE_HEIGHT - 1), "lightblue")
            pen.text((left + 4, top + 3), f"{odds:.0%} {name}", "black")
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies photographs.")
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default=Path("labelled.png"))
    parser.add_argument(
        "--model", type=Path, default=Path("resnet18.gdnn"), help="built if missing"
    )
    options = parser.parse_args()
    pictures = [square(path) for path in options.pictures]
    classes = options.model.with_suffix(".txt")
    if not (options.model.exists() and classes.exists()):
        build(options.model, classes)

    batch = (np.stack(pictures).astype(np.float32) / 255 - MEAN) / DEVIATION
    odds = glassdnn.Network(options.model)(batch.transpose(0, 3, 1, 2))["odds"]

    names = classes.read_text().splitlines()
    guesses = [[(names[k], float(row[k])) for k in np.argsort(-row)[:GUESSES]] for row in odds]
    for path, best in zip(options.pictures, guesses, strict=True):
        print(f"{path}: {best[0][0]} ({best[0][1]:.0%})")
    draw(pictures, guesses).save(options.output)


if __name__ == "__main__":
    main()
