"""Exact results on the CPU, for the checks that use PyTorch, and comparisons with them."""

import torch

# Relative to the largest element. Probabilities, their gradients and the results are all rounded.
BF16_ATTENTION = 2**-6
ATTENTION_TOLERANCE = {torch.bfloat16: BF16_ATTENTION, torch.float16: 2**-9}


def on_cpu(tensor):
    """Copies the storage as it is. Any other way may need a kernel, which the mock GPU skips."""
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage().cpu(), *layout)


def exact(*tensors):
    return [on_cpu(tensor).to(torch.float64, copy=True) for tensor in tensors]


def assert_close(actual, expected, tolerance):
    """The tolerance is relative to each expected tensor's largest element."""
    pairs = zip(exact(*actual), exact(*expected), strict=True)
    for index, (ours, reference) in enumerate(pairs):
        assert ours.shape == reference.shape
        error = float((ours - reference).abs().max() / reference.abs().max())
        assert error <= tolerance, f"result {index} is off by {error:.2e}"


def result_and_gradients(function, inputs, dy):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    y = function(*leaves)
    return [y.detach(), *torch.autograd.grad(y, leaves, dy)]


def attention(q, k, v, attn_mask=None, is_causal=False, scale=None, enable_gqa=False, kept=1):
    """scaled_dot_product_attention by its formula. `kept` multiplies the probabilities."""
    k, v = (each.repeat_interleave(q.size(1) // each.size(1), 1) for each in (k, v))
    scores = q @ k.mT * (scale or q.size(-1) ** -0.5)
    if is_causal:
        attn_mask = torch.ones(scores.shape[-2:], dtype=torch.bool).tril()
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = scores.masked_fill(~on_cpu(attn_mask), -torch.inf)
    elif attn_mask is not None:
        scores = scores + on_cpu(attn_mask)
    sees_nothing = scores.isneginf().all(-1, keepdim=True)
    return (scores.masked_fill(sees_nothing, 0).softmax(-1) * ~sees_nothing * kept) @ v
