"""The running estimate of log Z behind the tracked ξ."""

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.likelihood.floor import log_z_floor
from rbm_core.measures import smc, spacing
from rbm_core.model.equations import Parameters
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.seeds import derive_seed


class Tracker:
    """Follows a model's log Z through training, by sequential Monte Carlo.

    Its particles start as exact draws from the untrained model, with the weights set to 0.
    """

    def __init__(self, start: Parameters, training_rows: Tensor, seed: int) -> None:
        self._rows, self._seed = training_rows, derive_seed(seed, "particles")
        independent = start._replace(weights=torch.zeros_like(start.weights)).clone()
        self.log_z0 = smc.independent_log_z(independent)
        self.particles = smc.start_particles(independent, spacing.PARTICLES, self._seed)

    def follow(self, model: Parameters, epoch: int, steps: int, backend: Backend) -> float:
        """Move on to `model`, and estimate its log Z."""
        seed = derive_seed(self._seed, epoch)
        self.particles = backend.move_particles(self.particles, model, steps, seed)
        followed = self.log_z0 + smc.log_mean_weight(self.particles.log_weights)
        # Particles can lose a mode that the data still has, and never find the way back.
        uniform = seeded_uniform(derive_seed(seed, "floor"), self._rows.device)
        return max(followed, log_z_floor(model, self._rows, spacing.FRESH_PARTICLES, uniform))
