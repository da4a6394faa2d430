"""A model's log-likelihood, with the method that gave it."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from rbm_core import annealing
from rbm_core.backend import Backend
from rbm_core.model import Parameters, independent_units, mean_free_energy
from rbm_core.seeds import derive_seed
from rbm_core.settings import MAX_EXACT_UNITS_FOR_SCORE

AIS_CHAINS = 128
AIS_STEPS = 10_000


@dataclass(frozen=True)
class Likelihood:
    log_likelihood: float  # mean over rows, in nats
    log_z: float
    method: Literal["exact", "ais"]
    stderr: float  # of log Z. It leaves out the sampling error of the rows


def smoothed_means(x: Tensor) -> Tensor:
    """Base rates for AIS. From the plain means of a few rows, it would start in a corner."""
    return (x.sum(0) + 1) / (len(x) + 2)


def log_likelihood(
    model: Parameters, x: Tensor, base_rates: Tensor, seed: int, backend: Backend
) -> Likelihood:
    """Of the binary rows `x`: exact where the smaller layer allows, else by AIS."""
    energy = mean_free_energy(model.double(), x.double())
    if min(model.weights.shape) <= MAX_EXACT_UNITS_FOR_SCORE:
        log_z = backend.exact_log_z(model)
        return Likelihood(-energy - log_z, log_z, "exact", 0.0)
    log_z, stderr = ais_log_z(model, base_rates, seed, backend)
    return Likelihood(-energy - log_z, log_z, "ais", stderr)


def ais_log_z(
    model: Parameters, base_rates: Tensor, seed: int, backend: Backend
) -> tuple[float, float]:
    """log Z and its standard error, annealed from independent units with these means."""
    start = independent_units(base_rates, len(model.hidden_bias))
    chains = annealing.start_particles(start, AIS_CHAINS, derive_seed(seed, "ais start"))
    target = Parameters(*(tensor.float().contiguous() for tensor in model))
    chains = backend.anneal(chains, target, AIS_STEPS, derive_seed(seed, "ais"), resample=False)
    log_weights = chains.log_weights
    log_z = annealing.independent_log_z(start) + annealing.log_mean_weight(log_weights)
    return log_z, annealing.standard_error(log_weights)
