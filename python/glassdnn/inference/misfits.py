"""Asks the library which of a model's tensors do not fit fp16."""

import uuid
from collections.abc import Mapping
from typing import Any

from glassdnn.inference.library import Contents
from glassdnn.inference.network import Network


def find_misfits(model: Contents, samples: Mapping[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """Their names, and the model's outputs.

    It runs on the CPU device, so that a built file is the same with any GPU or none.
    """
    layers: list[dict[str, Any]] = []
    probed: dict[str, str] = {}  # By the probe's output.

    def probe(name: str) -> None:
        answer = uuid.uuid4().hex
        probed[answer] = name
        operands = {"inputs": [name], "outputs": [answer]}
        layers.append({"kind": "glassdnn.IsMisfit", "name": "", "attributes": {}} | operands)

    for port in model.description["inputs"]:
        probe(port["name"])
    # Each probe comes right after its tensor, whose memory can then be used again.
    for layer in model.description["layers"]:
        layers.append(layer)
        for name in filter(None, layer["outputs"]):
            probe(name)
    outputs = model.description["outputs"] + [{"name": answer, "type": "bool"} for answer in probed]
    results = Network(model.sealed(layers=layers, outputs=outputs), on_cpu=True).run(samples)
    return [name for answer, name in probed.items() if results.pop(answer)], results
