"""One training step of the big translation model of "Attention is all you need", in bf16."""

import torch

BATCH, SOURCE, TARGET, WIDTH = 16, 384, 256, 1024
# PyTorch leaves cuDNN out unless this is a multiple of 1/16.
DROPOUT = 0.125

with torch.device("cuda"):
    model = torch.nn.Transformer(
        WIDTH, 16, 6, 6, 4096, DROPOUT, batch_first=True, dtype=torch.bfloat16
    )
    source, target = (torch.zeros(BATCH, n, WIDTH, dtype=torch.bfloat16) for n in (SOURCE, TARGET))
    is_padding = torch.zeros(BATCH, SOURCE, dtype=torch.bool)
    future = model.generate_square_subsequent_mask(TARGET, dtype=torch.bfloat16)
    masks = {"src_key_padding_mask": is_padding, "memory_key_padding_mask": is_padding}
    model(source, target, tgt_mask=future, tgt_is_causal=True, **masks).sum().backward()
