"""Takes operators over in PyTorch's dispatcher.

The hooks are CUDA kernels, so autograd, autocast, torch.func and tensor subclasses all come before
them. A call that we decline goes to the kernel that was there before, which raises any error.
"""

import logging
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from glassdnn.paths import GlassdnnError
from glassdnn.torch import say_once
from glassdnn.torch.eager import batch_norm, convolution, norms, pooling, upsampling
from glassdnn.torch.eager.recipe import Recipe, signature_of
from glassdnn.torch.library import DeclinedError, served_device_type

log = logging.getLogger("glassdnn.torch")

# On a smaller tensor, our kernel could not win back the time that Python takes to call it.
LEAST_BYTES = 16 << 20
_MOST_RECIPES = 4096  # For each operator.

# By ATen's name: the operation, and the place of the argument whose size decides.
OPERATIONS: dict[str, tuple[Callable[..., Any], int]] = {
    "convolution": (convolution.forward, 0),
    "convolution_backward": (convolution.backward, 1),
    "native_batch_norm": (batch_norm.forward, 0),
    "native_batch_norm_backward": (batch_norm.backward, 1),
    "native_layer_norm": (norms.layer_norm, 0),
    "native_layer_norm_backward": (norms.layer_norm_backward, 1),
    "_fused_rms_norm": (norms.rms_norm, 0),
    "_fused_rms_norm_backward": (norms.rms_norm_backward, 1),
    "native_group_norm": (norms.group_norm, 0),
    "native_group_norm_backward": (norms.group_norm_backward, 1),
    "avg_pool2d": (pooling.forward, 0),
    "avg_pool2d_backward": (pooling.backward, 1),
    "upsample_nearest2d": (upsampling.nearest, 0),
    "upsample_nearest2d_backward": (upsampling.nearest_backward, 0),
    "upsample_bilinear2d": (upsampling.bilinear, 0),
    "upsample_bilinear2d_backward": (upsampling.bilinear_backward, 0),
}
# Their result is the larger tensor.
_ENLARGING = upsampling.nearest, upsampling.bilinear

_installed: list[torch.library.Library] = []


def install() -> None:
    if _installed:
        return
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, (operation, place) in OPERATIONS.items():
            kernel = _kernel(name, operation, place)
            library.impl(name, kernel, "CUDA", with_keyset=True, allow_override=True)
    _installed.append(library)


def remove() -> None:
    while _installed:
        _installed.pop()._destroy()


def _may_take(x: torch.Tensor) -> bool:
    is_traced = torch._C._get_tracing_state() is not None
    is_served = x.is_cuda and served_device_type() == "cuda"
    return bool(is_served and torch.backends.cudnn.enabled and not is_traced)


def _kernel(name: str, operation: Callable[..., Any], place: int) -> Callable[..., Any]:
    original = torch.library.get_kernel(f"aten::{name}", "CUDA").call_boxed
    enlarges = operation in _ENLARGING
    settings_of = convolution.pytorchs_settings if name.startswith("convolution") else tuple
    # Or the reason why there is none.
    recipes: dict[Hashable, Recipe | str] = {}

    def recipe_for(key: Hashable, arguments: Sequence[Any]) -> Recipe | str:
        if len(recipes) >= _MOST_RECIPES:
            recipes.clear()
        recipe: Recipe | str
        try:
            recipe = Recipe(operation, arguments)
        except DeclinedError as error:
            recipe = str(error)
        recipes[key] = recipe
        return recipe

    def kernel(keys: object, *arguments: Any) -> Any:
        # A backward pass may bring a tensor subclass, which must not see our own calls.
        with torch._C.DisableTorchFunction():
            x = arguments[place]
            size = upsampling.result_bytes(*arguments) if enlarges else x.nbytes
            if size >= LEAST_BYTES and _may_take(x):
                signature, addresses = signature_of(arguments)
                # A stream may have only a share of the GPU, and other kernels there.
                stream = torch._C._cuda_getCurrentRawStream(x.get_device())
                key = signature, stream, settings_of()
                try:
                    recipe = recipes.get(key) or recipe_for(key, arguments)
                    if isinstance(recipe, Recipe):
                        return recipe.run(addresses)
                    log.debug("left %s to PyTorch: %s", name, recipe)
                except GlassdnnError as error:  # Such as a missing NVRTC. No input has changed.
                    say_once(f"PyTorch keeps {name}: {error}")
        return original(keys, *arguments)

    # Dynamo would otherwise trace this, wherever a compiled function runs an operator eagerly.
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(kernel.__code__, frames._FrameExecStrategy(skip, skip))
    return kernel
