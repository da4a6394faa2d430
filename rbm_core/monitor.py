"""The measurements that make one point of a curve. They never touch training's random numbers."""

import math

import torch
from torch import Tensor

from rbm_core import annealing, xi
from rbm_core.backend import Backend
from rbm_core.bhattacharyya import log_bhattacharyya
from rbm_core.data.coding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.model import Parameters, mean_free_energy
from rbm_core.sampling import seeded_uniform
from rbm_core.seeds import derive_seed
from rbm_core.settings import MAX_EXACT_UNITS_FOR_CURVE, Training, Watching, term_weights

PARTICLES = 256
STEPS_PER_POINT = 40
# A small set is repeated to give the paper's ξ this many draws of y: the same mean, less noise.
MIN_XI_DRAWS = 500


class Monitor:
    """`particles` is its only state. It is None where the exact likelihood stands in for them."""

    def __init__(
        self,
        data: Dataset,
        start: Parameters,
        training: Training,
        watching: Watching,
        seed: int,
        backend: Backend,
    ) -> None:
        self._watching, self._seed, self._backend = watching, seed, backend
        self._lambda = training.lambda_ if watching.includes_term else 0.0
        self._device = start.weights.device
        rows = data.measured(watching.rows)
        self.binary_rows = torch.tensor(fixed_binarisation(rows.values), device=self._device)
        self._xi_rows = self.binary_rows.repeat(math.ceil(MIN_XI_DRAWS / len(rows.values)), 1)
        self._variants = ["complement", "random"]
        if watching.xi == "mean_complement":
            self._variants.append(watching.xi)

        self._pairs: tuple[Tensor, ...] | None = None
        if rows.neighbours is not None:
            pairs = rows.values, data.train.values, rows.neighbours[:, : training.k]
            self._pairs = tuple(torch.tensor(array, device=self._device) for array in pairs)

        independent = start._replace(weights=torch.zeros_like(start.weights)).clone()
        self._log_z0 = annealing.independent_log_z(independent)
        is_small = min(start.weights.shape) <= MAX_EXACT_UNITS_FOR_CURVE
        self.is_exact = is_small or watching.estimator == "exact"
        self.particles: annealing.Particles | None = None
        if watching.estimator == "particles" or not self.is_exact:
            self.particles = annealing.start_particles(
                independent, PARTICLES, derive_seed(seed, "particles")
            )

    @property
    def metric_names(self) -> list[str]:
        names = ["log_likelihood", "log_xi_tracked", "log_reconstruction"]
        names += [f"log_xi_{variant}" for variant in self._variants]
        names += ["log_bhattacharyya"] if self._pairs else []
        return names + (["log_xi"] if self._watching.xi != "none" else [])

    def measure(self, model: Parameters, epoch: int) -> dict[str, float]:
        """Means per row, in nats. Each call moves the particles on to `model`."""
        point = self._likelihoods(model, epoch)
        # The same draws at every point, so that the curve moves only when the weights do.
        uniform = seeded_uniform(derive_seed(self._seed, "xi"), self._device)
        for variant in self._variants:
            y = xi.VARIANTS[variant](model, self._xi_rows, uniform)
            point[f"log_xi_{variant}"] = xi.log_xi(model, self.binary_rows, y)
        point["log_reconstruction"] = xi.log_reconstruction(model, self.binary_rows)
        if self._pairs:
            point["log_bhattacharyya"] = log_bhattacharyya(model, *self._pairs)
        if self._watching.xi != "none":
            likelihood_weight, term_weight = term_weights(self._lambda)
            point["log_xi"] = likelihood_weight * point[f"log_xi_{self._watching.xi}"]
            if term_weight:
                point["log_xi"] -= term_weight * point["log_bhattacharyya"]
        return point

    def _likelihoods(self, model: Parameters, epoch: int) -> dict[str, float]:
        estimates = []  # of log Z: the particles' first, the exact one last
        if self.particles is not None:
            seed = derive_seed(self._seed, "particles", epoch)
            self.particles = self._backend.anneal(
                self.particles, model, STEPS_PER_POINT, seed, resample=True
            )
            estimates.append(self._log_z0 + annealing.log_mean_weight(self.particles.log_weights))
        if self.is_exact:
            estimates.append(self._backend.exact_log_z(model))
        energy = mean_free_energy(model.double(), self.binary_rows.double())
        return {
            "log_xi_tracked": -energy - (estimates[0] - self._log_z0),
            "log_likelihood": -energy - estimates[-1],
        }
