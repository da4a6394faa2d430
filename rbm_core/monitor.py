"""The measurements that make one point of a curve. They never touch training's random numbers."""

import torch
from torch import Tensor

from rbm_core import spacing, xi
from rbm_core.backend import Backend
from rbm_core.bhattacharyya import log_bhattacharyya
from rbm_core.data.coding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.effort import MAX_EXACT_FOR_CURVE
from rbm_core.model import Parameters, hidden_from_visible, mean_free_energy
from rbm_core.pseudo_likelihood import log_pseudo_likelihood
from rbm_core.sampling import repeating_uniform
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training, Watching, term_weights
from rbm_core.tracker import Tracker


class Monitor:
    """It holds what all replicas share. Each has its own `Tracker`."""

    def __init__(
        self, data: Dataset, training: Training, watching: Watching, seed: int, backend: Backend
    ) -> None:
        self._watching, self._backend = watching, backend
        self._lambda = training.lambda_ if watching.includes_term else 0.0
        device = torch.device(backend.device)
        rows = data.measured(watching.rows)
        self.binary_rows = torch.tensor(fixed_binarisation(rows.values), device=device)
        # The same draws at every point, so that a curve moves only when the weights do.
        self._uniform = repeating_uniform(derive_seed(seed, "xi"), device)
        # An uncut run logs every criterion, so that each can be replayed.
        self._is_uncut = watching.xi == "none"
        self._variants = ["complement", "random"]
        if watching.xi in ("mean_complement", "none"):
            self._variants.append("mean_complement")

        self._pairs: tuple[Tensor, Tensor, Tensor] | None = None
        if rows.neighbours is not None:
            pairs = rows.values, data.train.values, rows.neighbours[:, : training.k]
            x, others, neighbours = (torch.tensor(array, device=device) for array in pairs)
            self._pairs = x, others, neighbours

        is_small = min(data.coding.units, training.hidden_units) <= MAX_EXACT_FOR_CURVE
        self.is_exact = is_small or watching.estimator == "exact"
        self._has_particles = watching.estimator == "particles" or not self.is_exact
        self._steps = spacing.tracker_steps(watching.every * len(data.train.values))

    @property
    def metric_names(self) -> list[str]:
        names = ["log_likelihood", "log_xi_tracked", "log_reconstruction"]
        names += [f"log_xi_{variant}" for variant in self._variants]
        names += ["log_bhattacharyya"] if self._pairs else []
        return [*names, "log_pseudo_likelihood" if self._is_uncut else "log_xi"]

    def measure(self, model: Parameters, tracker: Tracker, epoch: int) -> dict[str, float]:
        """Means per row, in nats. Each call moves the tracker on to `model`."""
        x = self.binary_rows
        if self.is_exact:
            energy = mean_free_energy(model.double(), x.double())
        else:
            energy = mean_free_energy(model, x)
        estimates = []  # of log Z: the particles' first, the exact one last
        if self._has_particles:
            estimates.append(tracker.follow(model, epoch, self._steps, self._backend))
        if self.is_exact:
            estimates.append(self._backend.exact_log_z(model))
        h = hidden_from_visible(model, x)
        point = {
            "log_likelihood": -energy - estimates[-1],
            "log_xi_tracked": -energy - (estimates[0] - tracker.log_z0),
            "log_reconstruction": xi.log_reconstruction(model, x, h),
        }
        h = h.repeat(spacing.xi_repeats(len(x)), 1)
        for variant in self._variants:
            y = xi.VARIANTS[variant](model, h, self._uniform)
            point[f"log_xi_{variant}"] = xi.log_xi(model, energy, y)
        if self._pairs:
            midpoints = self._backend.midpoint_softplus
            point["log_bhattacharyya"] = log_bhattacharyya(model, *self._pairs, midpoints)
        if self._is_uncut:
            point["log_pseudo_likelihood"] = log_pseudo_likelihood(model, x, self._uniform)
        else:
            likelihood_weight, term_weight = term_weights(self._lambda)
            point["log_xi"] = likelihood_weight * point[f"log_xi_{self._watching.xi}"]
            if term_weight:
                point["log_xi"] -= term_weight * point["log_bhattacharyya"]
        return point
