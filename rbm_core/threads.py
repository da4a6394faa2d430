"""Keeping a computation to the cores that it was given."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (loads the kernels' BLAS, so that the controller finds it)
import torch
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """The count fixes the order of sums, so a seed gives the same weights on any machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _controller().limit(limits=count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


one_thread = functools.partial(threads, 1)
