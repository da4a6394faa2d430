"""Hyperparameter sweeps for RBMs. The names in `__all__` are the whole public Python API."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbm_core.errors import InputError
    from sweeps.api import resume, run
    from sweeps.models.model import Model
    from sweeps.models.torch_export import to_sequential
    from sweeps.results.sweep import Sweep, load
    from sweeps.stopper import XiPeakStopper

__all__ = [
    "InputError",
    "Model",
    "Sweep",
    "XiPeakStopper",
    "load",
    "resume",
    "run",
    "to_sequential",
]

# Each name is imported on first use, so that the command line doesn't wait for Ray or torch.
_MODULE_OF = {
    "InputError": "rbm_core.errors",
    "Model": "sweeps.models.model",
    "Sweep": "sweeps.results.sweep",
    "XiPeakStopper": "sweeps.stopper",
    "load": "sweeps.results.sweep",
    "resume": "sweeps.api",
    "run": "sweeps.api",
    "to_sequential": "sweeps.models.torch_export",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_OF[name]), name)
