"""Train a torchvision ResNet on Fashion-MNIST. Plain PyTorch: nothing here knows of glassdnn.

    sudo apt-get install dataset-fashion-mnist
    glassdnn run python3 examples/fashion_mnist.py   # on glassdnn
    python3 examples/fashion_mnist.py                # on NVIDIA's cuDNN

Fashion-MNIST is by Zalando Research, under the MIT licence.
"""

import argparse
import gzip
import hashlib
import os
import time
from pathlib import Path

import torch
import torchvision

BATCH = 512
PIXEL_MEAN, PIXEL_DEVIATION = 72.9, 90.0


def read_idx(path: Path) -> torch.Tensor:
    """An IDX file of bytes: a rank in the fourth byte, big-endian extents, then the elements."""
    data = bytearray(gzip.decompress(path.read_bytes()))
    start = 4 + 4 * data[3]
    shape = [int.from_bytes(data[at : at + 4], "big") for at in range(4, start, 4)]
    return torch.frombuffer(data, dtype=torch.uint8, offset=start).view(shape)


def load(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz")
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte.gz")
    return images.cuda(), labels.long().cuda()


def classify(model: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Class scores. The model expects three channels, and shrinks its input 32-fold."""
    grey = (images[:, None].float() - PIXEL_MEAN) / PIXEL_DEVIATION
    enlarged = torch.nn.functional.interpolate(grey, scale_factor=2).expand(-1, 3, -1, -1)
    # PyTorch keeps bfloat16 batch normalization for its own kernels, and gives float16 to cuDNN.
    with torch.autocast("cuda", torch.float16):
        return model(enlarged.contiguous(memory_format=torch.channels_last)).float()


def train(model: torch.nn.Module, images: torch.Tensor, labels: torch.Tensor, epochs: int) -> None:
    steps = len(images) // BATCH
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=5e-4, nesterov=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=epochs * steps)
    scaler = torch.amp.GradScaler(init_scale=1024.0)
    started = time.perf_counter()
    model.train()
    for epoch in range(1, epochs + 1):
        losses = []
        for batch in torch.randperm(len(images))[: steps * BATCH].view(steps, BATCH).cuda():
            loss = torch.nn.functional.cross_entropy(classify(model, images[batch]), labels[batch])
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            losses.append(loss.detach())
        mean_loss = torch.stack(losses).mean().item()
        elapsed = time.perf_counter() - started
        print(f"epoch {epoch}/{epochs}: loss {mean_loss:.4f}, {elapsed:.1f} s", flush=True)


def accuracy(model: torch.nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    model.eval()
    with torch.no_grad():
        guesses = torch.cat([classify(model, batch).argmax(1) for batch in images.split(500)])
    return float((guesses == labels).float().mean())


def weights_digest(model: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a ResNet on Fashion-MNIST.")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--model", choices=["resnet18", "resnet34", "resnet50"], default="resnet50")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--deterministic", action="store_true", help="same seed, same weights")
    parser.add_argument("--compile", metavar="BACKEND", help="train through torch.compile")
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    if not (arguments.data / "train-images-idx3-ubyte.gz").is_file():
        parser.error(f"no data in {arguments.data}: install dataset-fashion-mnist or pass --data")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA GPU")
    return arguments


def main() -> None:
    # cuBLAS reads this when it starts, and needs it to be deterministic in the last layer.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    arguments = parse_arguments()
    torch.use_deterministic_algorithms(arguments.deterministic)
    torch.manual_seed(arguments.seed)
    # Residual branches that start at zero keep a short schedule stable.
    model = torchvision.models.get_model(arguments.model, num_classes=10, zero_init_residual=True)
    model = model.cuda().to(memory_format=torch.channels_last)
    trainee = torch.compile(model, backend=arguments.compile) if arguments.compile else model
    train(trainee, *load(arguments.data, "train"), arguments.epochs)
    print(f"held-out accuracy: {accuracy(model, *load(arguments.data, 't10k')):.2%}")
    print(f"weights SHA-256: {weights_digest(model)}")


if __name__ == "__main__":
    main()
