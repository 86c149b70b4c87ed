"""Usage: export_onnx.py FILE NAME TYPE BATCH SIDE

Exports one of torchvision's classifiers, with random weights.
"""

import sys

import torch
import torchvision

path, name, type_name, batch, side = sys.argv[1:]
dtype = getattr(torch, type_name)
model = torchvision.models.get_model(name).eval().to(dtype)
images = torch.zeros(int(batch), 3, int(side), int(side), dtype=dtype)
torch.onnx.export(model, (images,), path, external_data=False, verbose=False)
