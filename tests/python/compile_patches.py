"""Changes to the torch.compile backend that its checks need. `patch` is pytest's MonkeyPatch."""

import torch


def skip_inductor(patch, backend="aot_eager"):
    """Runs what we leave on eager PyTorch's kernels."""
    tracer = torch._dynamo.lookup_backend(backend)
    patch.setattr(torch._TorchCompileInductorWrapper, "__call__", staticmethod(tracer))


def fold_small_layers(patch):
    """Otherwise only large layers fold their norms."""
    patch.setattr("glassdnn.torch.regions.expected_pixels", lambda _: 2**40)
