"""The running estimate of log Z behind the tracked ξ."""

import math

import torch
from torch import Tensor

from rbm_core import annealing, spacing
from rbm_core.backend import Backend
from rbm_core.model import Parameters, hidden_input, softplus, visible_input
from rbm_core.sampling import Uniform, bernoulli, seeded_uniform
from rbm_core.seeds import derive_seed

FLOOR_STANDARD_ERRORS = 2


class Tracker:
    """Particles that start as exact draws from the first model with W = 0."""

    def __init__(self, start: Parameters, training_rows: Tensor, seed: int) -> None:
        self._rows, self._seed = training_rows, derive_seed(seed, "particles")
        independent = start._replace(weights=torch.zeros_like(start.weights)).clone()
        self.log_z0 = annealing.independent_log_z(independent)
        self.particles = annealing.start_particles(independent, spacing.PARTICLES, self._seed)

    def follow(self, model: Parameters, epoch: int, steps: int, backend: Backend) -> float:
        """Move on to `model`, and estimate its log Z."""
        seed = derive_seed(self._seed, epoch)
        self.particles = backend.anneal(self.particles, model, steps, seed, resample=True)
        followed = self.log_z0 + annealing.log_mean_weight(self.particles.log_weights)
        # Particles can lose a mode that the data still has, and never find the way back.
        uniform = seeded_uniform(derive_seed(seed, "floor"), self._rows.device)
        return max(followed, log_z_floor(model, self._rows, uniform))


def log_z_floor(model: Parameters, rows: Tensor, uniform: Uniform) -> float:
    """A value that log Z is very likely above, from the mass that lies near the data."""
    chosen = (uniform([spacing.FRESH_PARTICLES]).double() * len(rows)).long()
    log_weights = fresh_log_weights(model, rows[chosen], uniform)
    margin = FLOOR_STANDARD_ERRORS * annealing.standard_error(log_weights)
    return annealing.log_mean_weight(log_weights) - margin


def fresh_log_weights(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    """Importance weights whose mean estimates Z, of one h from each P(h | x) in an even mixture."""
    a = hidden_input(model, x)
    h = bernoulli(torch.sigmoid(a), uniform)
    log_mixture = (h @ a.T - softplus(a).sum(1)).logsumexp(1) - math.log(len(x))
    log_unnormalised = h @ model.hidden_bias + softplus(visible_input(model, h)).sum(1)
    return (log_unnormalised - log_mixture).double()
