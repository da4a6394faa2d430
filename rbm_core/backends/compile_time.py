"""Whether the kernels have yet to be compiled on this machine, and how long that takes."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, cast

from numba.core import event

from rbm_core.backends.kernels.training import SAMPLERS, _train
from rbm_core.backends.kernels.xi import _measure


def must_compile(sampler: str) -> bool:
    """Whether a fit with this sampler will wait for the compiler, and not just for its cache."""
    needed = [_measure, _train] if sampler in SAMPLERS else [_measure]
    return not all(map(_is_cached, needed))


def timing_the_compiler(on_seconds: Callable[[float], None]) -> AbstractContextManager[Any]:
    """Report the time that the block spends compiling, or waiting for another process to do so."""
    timer = event.install_timer("numba:compiler_lock", on_seconds)
    return cast(AbstractContextManager[Any], timer)


def _is_cached(kernel: Any) -> bool:
    # The name has the hash of the kernels' sources in it.
    return any(Path(kernel.stats.cache_path).glob(f"*.{kernel.py_func.__qualname__}-*.nbi"))
