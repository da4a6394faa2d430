"""Keeping a computation on one core."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (loads the kernels' BLAS, so that the controller finds it)
import torch
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums are then taken in one order, so a seed gives the same weights on any core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)
