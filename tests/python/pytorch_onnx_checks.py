"""glassdnn.Network with PyTorch's GPU tensors, which reach it through DLPack."""

from pathlib import Path

import glassdnn
import pytest
import torch

STORED = Path(__file__).resolve().parents[1] / "api/stored/model-1.gdnn"


def test_gpu_tensors_give_what_arrays_give():
    network = glassdnn.Network(STORED)
    image, tokens = torch.randn(2, 3, 8, 8), torch.tensor([[1, 2, 3], [4, 5, 6]])
    [(name, expected)] = network(image.numpy(), tokens.numpy()).items()
    inputs = {"image": image.cuda(), "tokens": tokens.cuda()}
    with pytest.raises(glassdnn.GlassdnnError, match="CPU device cannot"):
        glassdnn.Network(STORED, on_cpu=True)(**inputs)
    network._handle.gpu = 0  # On the mock GPU it is the CPU device, which can reach that memory.
    assert torch.equal(network(**inputs)[name].cpu(), torch.from_numpy(expected))
    y = torch.empty(2, 5, device="cuda")
    network.run(inputs, out={name: y})
    assert torch.equal(y.cpu(), torch.from_numpy(expected))
    for message, changes, out in [
        ("contiguous", {"image": inputs["image"].transpose(2, 3)}, y),
        ("is on GPU 0", {"tokens": tokens}, y),
        ("must be float32 of", {}, y[:1]),
    ]:
        with pytest.raises(glassdnn.GlassdnnError, match=message):
            network.run(inputs | changes, out={name: out})


@pytest.mark.real_gpu
def test_a_cuda_graph_gives_the_bits_of_a_call():
    network, graph = glassdnn.Network(STORED), torch.cuda.CUDAGraph()
    inputs = torch.randn(2, 3, 8, 8, device="cuda"), torch.ones(2, 3, dtype=torch.int64).cuda()
    network(*inputs)
    with torch.cuda.graph(graph):
        [y] = network(*inputs).values()
    inputs[0].normal_()
    graph.replay()
    assert torch.equal(y, *network(*inputs).values())
