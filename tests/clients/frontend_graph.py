"""Building and running a graph of cudnn-frontend from tensors on the CPU."""

from functools import cache

import cudnn
import torch
from call_log import served
from torch_reference import on_cpu


@cache
def handle():
    return cudnn.create_handle()


class Graph(cudnn.pygraph):
    def __init__(self, **options):
        single = cudnn.data_type.FLOAT
        super().__init__(
            intermediate_data_type=single, compute_data_type=single, handle=handle(), **options
        )
        self.memory, self.results = {}, []

    def input(self, values, dim=None, stride=None, **options):
        """`dim` and `stride` are for a ragged tensor, whose values are packed."""
        layout = dim or values.shape, stride or values.stride()
        tensor = self.tensor(*map(list, layout), values.dtype, **options)
        self.memory[tensor] = values.cuda()
        return tensor

    def by_value(self, number):
        values = torch.full([1, 1, 1, 1], number)
        tensor = self.tensor([1] * 4, [1] * 4, values.dtype, is_pass_by_value=True)
        self.memory[tensor] = values
        return tensor

    def output(self, tensor, like, dim=None, stride=None):
        """Has `run` return this tensor, with the shape, type and strides of `like`."""
        tensor.set_output(True).set_data_type(like.dtype)
        tensor.set_dim(list(dim or like.shape)).set_stride(list(stride or like.stride()))
        self.memory[tensor] = torch.full_like(like, torch.nan).cuda()
        self.results.append(tensor)
        return tensor

    def new_output(self, like):
        """For the results that an operation takes as arguments."""
        return self.output(self.tensor(list(like.shape), list(like.stride())), like)

    def run(self, *problems, **overrides):
        """The results, once glassdnn has served these kinds of problem."""
        self.build([cudnn.heur_mode.A])
        size = self.get_workspace_size(handle() if overrides else None, **overrides)
        workspace = torch.empty(size, dtype=torch.uint8, device="cuda")
        with served(*problems):
            self.execute(self.memory, workspace, handle(), **overrides)
        return [on_cpu(self.memory[tensor]) for tensor in self.results]
