"""The hot loops, as either the torch path or the CPU kernels run them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from rbm_core import annealing, partition, training
from rbm_core.annealing import Particles
from rbm_core.kernels import annealing as annealing_kernel
from rbm_core.kernels import partition as partition_kernel
from rbm_core.kernels import training as training_kernel
from rbm_core.model import Parameters
from rbm_core.settings import Training
from rbm_core.training import TrainingRows


class Anneal(Protocol):
    def __call__(
        self, particles: Particles, target: Parameters, steps: int, seed: int, *, resample: bool
    ) -> Particles: ...


class Backend(NamedTuple):
    device: str
    train_epochs: Callable[[Parameters, Parameters, TrainingRows, Training, int, range], None]
    anneal: Anneal
    exact_log_z: Callable[[Parameters], float]


KERNELS = Backend(
    "cpu", training_kernel.train_epochs, annealing_kernel.anneal, partition_kernel.exact_log_z
)


def torch_backend(device: str) -> Backend:
    return Backend(device, training.train_epochs, annealing.anneal, partition.exact_log_z)
