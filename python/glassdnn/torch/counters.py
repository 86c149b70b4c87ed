"""Each batch norm counts its batches, which Inductor would do in a launch for each."""

from collections import Counter

import torch
from torch.fx import Graph, Node

from glassdnn.torch.layers import example_of, storage_of


def merge_counting(graph: Graph) -> None:
    """Adds 1 to all counters at once. Nothing can tell, since nothing else reads them."""
    inputs = graph.find_nodes(op="placeholder")
    tensors = [each for each in inputs if type(example_of(each)) is torch._subclasses.FakeTensor]
    sharers = Counter(
        storage_of(each) for each in tensors if example_of(each).layout == torch.strided
    )
    counters = [each for each in tensors if _only_counts(each) and sharers[storage_of(each)] == 1]
    if len(counters) < 2:
        return
    steps = [next(iter(counter.users)) for counter in counters]
    with graph.inserting_before(graph.output_node()):
        graph.call_function(torch._foreach_add_, (counters, 1))
    for step in steps:
        graph.erase_node(step)


def _only_counts(node: Node) -> bool:
    value = example_of(node)
    if value.dim() != 0 or value.dtype != torch.int64 or len(node.users) != 1:
        return False
    (user,) = node.users
    return user.target == "add_" and user.args == (node, 1) and not (user.kwargs or user.users)
