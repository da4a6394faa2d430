"""The numerics of binary Restricted Boltzmann Machines. `RBM` is its one public name."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbm_core.estimator import RBM

__all__ = ["RBM"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that reading data doesn't wait for torch."""
    if name != "RBM":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("rbm_core.estimator").RBM
