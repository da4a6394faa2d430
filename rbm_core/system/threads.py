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
    """Limit torch, BLAS and the kernels to so many threads, within the block.

    In torch and BLAS the count decides the order of sums, and so the last bits of a result.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _controller().limit(limits=count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


one_thread = functools.partial(threads, 1)
