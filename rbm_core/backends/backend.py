"""The hot loops, as either the torch path or the CPU kernels run them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from rbm_core.backends import graphed_training
from rbm_core.backends.kernels import ais_walk as ais_walk_kernel
from rbm_core.backends.kernels import bhattacharyya as bhattacharyya_kernel
from rbm_core.backends.kernels import exact_sum as exact_sum_kernel
from rbm_core.backends.kernels import training as training_kernel
from rbm_core.backends.kernels import xi as xi_kernel
from rbm_core.measures import ais_walk, exact_sum, xi
from rbm_core.measures.ais_walk import Chains
from rbm_core.model import bhattacharyya
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder
from rbm_core.model.random_numbers import Uniform
from rbm_core.settings import Training
from rbm_core.training import loop
from rbm_core.training.loop import Train, TrainingRows
from rbm_core.training.state import State


class Backend(NamedTuple):
    """One implementation of each hot loop. The torch functions' docstrings say what they do."""

    device: str
    trainer: Callable[[State, TrainingRows, Training, int], Train]
    walk_chains: Callable[[Parameters, Ladder, Chains, Sequence[float], int], Chains]
    exact_log_z: Callable[[Parameters], float]
    log_overlap: Callable[[Tensor, Tensor, Tensor], float]
    row_means: Callable[[Parameters, Tensor, Sequence[str], Uniform], dict[str, float]]


KERNELS = Backend(
    "cpu",
    training_kernel.trainer,
    ais_walk_kernel.walk_chains,
    exact_sum_kernel.exact_log_z,
    bhattacharyya_kernel.log_overlap,
    xi_kernel.row_means,
)


def backend_for(device: str, kernels: bool) -> Backend:
    return KERNELS if kernels and device == "cpu" else torch_backend(device)


def torch_backend(device: str) -> Backend:
    return Backend(
        device,
        graphed_training.Trainer if device.startswith("cuda") else loop.trainer,
        ais_walk.walk_chains,
        exact_sum.exact_log_z,
        bhattacharyya.log_overlap,
        xi.row_means,
    )
