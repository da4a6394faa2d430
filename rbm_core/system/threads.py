"""Keeping a computation to the cores that it was given."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (loads the classifiers' BLAS, so that the controller finds it)
import torch
from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """For torch, BLAS and the kernels. In the first two, the count fixes the order of sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _controller().limit(limits=count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


one_thread = functools.partial(threads, 1)
