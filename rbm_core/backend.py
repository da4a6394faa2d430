"""The hot loops, as either the torch path or the CPU kernels run them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from rbm_core import annealing, bhattacharyya, graphed_training, partition, tempering, training, xi
from rbm_core.annealing import Particles
from rbm_core.kernels import annealing as annealing_kernel
from rbm_core.kernels import bhattacharyya as bhattacharyya_kernel
from rbm_core.kernels import partition as partition_kernel
from rbm_core.kernels import tempering as tempering_kernel
from rbm_core.kernels import training as training_kernel
from rbm_core.kernels import xi as xi_kernel
from rbm_core.model import Parameters
from rbm_core.sampling import Uniform
from rbm_core.settings import Training
from rbm_core.state import State
from rbm_core.training import Train, TrainingRows


class Backend(NamedTuple):
    device: str
    trainer: Callable[[State, TrainingRows, Training, int], Train]
    anneal: Callable[[Particles, Parameters, int, int], Particles]
    temper: Callable[[Parameters, Tensor, Tensor, Sequence[float], int], tuple[Tensor, Tensor]]
    exact_log_z: Callable[[Parameters], float]
    log_overlap: Callable[[Tensor, Tensor, Tensor], float]
    row_means: Callable[[Parameters, Tensor, Sequence[str], Uniform], dict[str, float]]


KERNELS = Backend(
    "cpu",
    training_kernel.trainer,
    annealing_kernel.anneal,
    tempering_kernel.temper,
    partition_kernel.exact_log_z,
    bhattacharyya_kernel.log_overlap,
    xi_kernel.row_means,
)


def torch_backend(device: str) -> Backend:
    return Backend(
        device,
        graphed_training.Trainer if device.startswith("cuda") else training.trainer,
        annealing.anneal,
        tempering.temper,
        partition.exact_log_z,
        bhattacharyya.log_overlap,
        xi.row_means,
    )
