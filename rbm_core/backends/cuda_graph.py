"""Recording GPU work as a CUDA graph, which launches all of its kernels in one call."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from rbm_core.system.garbage_collection import garbage_collection_paused


def capture(work: Callable[[], None], generator: torch.Generator) -> torch.cuda.CUDAGraph:
    """A graph of `work`, which is also run once for real, so that its libraries are set up.

    A replay uses the addresses and Python numbers that `work` used here. It draws from `generator`
    as that stands at the time of the replay.
    """
    stream, main = _side_stream(generator.device), torch.cuda.current_stream(generator.device)
    stream.wait_stream(main)
    # This restores the stream even after a failed capture, which `torch.cuda.graph` does not.
    with torch.cuda.stream(stream):
        try:
            work()
        finally:
            main.wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(generator)
        # In the default mode, a CUDA call in any other thread could spoil the capture.
        recording = torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local")
        # Freeing an earlier graph in the middle of a capture could spoil it.
        with _own_blas_workspace(), garbage_collection_paused(), recording:
            work()
    return graph


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream can't be captured."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


@contextmanager
def _own_blas_workspace() -> Iterator[None]:
    """Graphs of one stream would share cuBLAS's workspace, and the first to end would free it.

    With none cached, a graph allocates one in its own pool. torch.compile does the same.
    """
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()
