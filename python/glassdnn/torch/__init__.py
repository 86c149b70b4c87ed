"""glassdnn inside PyTorch: `torch.compile(model, backend="glassdnn")`, and `enable()` without it.

Importing this does not import PyTorch.
"""

import sys
from functools import cache

_FIRST_RELEASE, _LAST_RELEASE = (2, 11), (2, 16)


def enable() -> None:
    """Run large depthwise layers, biases, norms, average pooling and upsampling on glassdnn."""
    if _knows_this_pytorch():
        from glassdnn.torch.eager import hooks

        hooks.install()


def disable() -> None:
    """Undo `enable()`. Call either while no other thread runs a model."""
    if hooks := sys.modules.get("glassdnn.torch.eager.hooks"):
        hooks.remove()


def _knows_this_pytorch() -> bool:
    import torch

    release = tuple(map(int, torch.__version__.split(".")[:2]))
    is_known = _FIRST_RELEASE <= release <= _LAST_RELEASE and torch.version.cuda is not None
    if not is_known:
        known = "{}.{} to {}.{}".format(*_FIRST_RELEASE, *_LAST_RELEASE)
        say_once(
            f"PyTorch {torch.__version__} keeps its own operations, because glassdnn knows the "
            f"hooks of PyTorch {known} for CUDA alone."
        )
    return is_known


@cache
def say_once(message: str) -> None:
    print(f"glassdnn: {message}", file=sys.stderr)
