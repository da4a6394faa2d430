"""A stand-in for CUDA graphs on the CPU, with the traits that make a replay go wrong.

It keeps ATen operations with their Python numbers and their tensors' addresses, and runs no Python
of the caller's again. It shows nothing about streams, memory pools or CUDA itself.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from rbm_core.backends import cuda_graph

aten = torch.ops.aten
# `lift_fresh` is a tensor made from Python's or numpy's data, which a GPU would have to be sent.
TRANSFERS = {aten.lift_fresh.default, aten.lift_fresh_copy.default}


class StaysOnDevice(TorchDispatchMode):
    """Refuses what would make the host wait for a GPU, or send it data. It lists the rest."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation in TRANSFERS or _waits(operation, args):
            raise RuntimeError(f"{operation} does not stay on the device")
        result = operation(*args, **kwargs)
        if not operation.is_view:
            self.calls.append(
                (operation, *tree_map_only(torch.Tensor, _address, (args, kwargs, result)))
            )
        return result


def _waits(operation, args):
    if operation is aten.index.Tensor:  # only a mask makes its shape depend on the data
        return any(index is not None and index.dtype != torch.int64 for index in args[1])
    return {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)


def _address(tensor):
    place = tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    return tensor.new_empty(0).set_(*place)


class RecordedGraph:
    def __init__(self):
        self.calls, self.generators = [], []

    def register_generator_state(self, generator):
        self.generators.append(generator)

    def replay(self):
        for operation, args, kwargs, recorded in self.calls:
            results = operation(*args, **kwargs)
            for place, result in zip(tree_leaves(recorded), tree_leaves(results), strict=True):
                place.copy_(result)


@contextmanager
def _recording(graph, stream, capture_error_mode):
    with StaysOnDevice() as mode:
        yield
    graph.calls = mode.calls
    used = {kwargs["generator"]._cdata for _, _, kwargs, _ in mode.calls if "generator" in kwargs}
    if not used <= {generator._cdata for generator in graph.generators}:
        raise RuntimeError("a generator was not registered")


def stand_in_for_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", _recording)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock())
    monkeypatch.setattr(cuda_graph, "_side_stream", Mock())
    monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", Mock(), raising=False)
