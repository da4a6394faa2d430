"""The measurements that make one point of a curve. They never touch training's random numbers."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.effort import MAX_EXACT_FOR_CURVE
from rbm_core.fitting.pair_search import OtherClasses, hard_pairs
from rbm_core.fitting.tracker import Tracker
from rbm_core.measures import spacing
from rbm_core.measures.feature_error import LabelledRows, feature_error
from rbm_core.measures.pseudo_likelihood import log_pseudo_likelihood
from rbm_core.model.bhattacharyya import log_bhattacharyya
from rbm_core.model.equations import Parameters, mean_free_energy
from rbm_core.model.random_numbers import repeating_uniform
from rbm_core.model.tensors import rows_on
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training, Watching, with_term
from rbm_core.system.blocks import row_blocks

MEASURED_PARTNERS = 20  # of each row, where all pairs count


class Monitor:
    """Measures a model on fixed rows. Replicas share one, and each brings its own `Tracker`."""

    def __init__(
        self, data: Dataset, training: Training, watching: Watching, seed: int, backend: Backend
    ) -> None:
        self._watching, self._backend = watching, backend
        self._lambda = training.lambda_ if watching.includes_term else 0.0
        device = torch.device(backend.device)
        rows = data.measured(watching.rows)
        self.binary_rows = rows_on(device, fixed_binarisation(rows.values))
        # The same draws at every point, so that a curve moves only when the weights do.
        self._uniform = repeating_uniform(derive_seed(seed, "xi"), device)
        # A run that no ξ stops logs every criterion, so that each one's stop can be replayed.
        self._is_uncut = watching.xi == "none"
        self._variants = ["complement", "random"]
        if watching.xi in ("mean_complement", "none"):
            self._variants.append("mean_complement")

        self._rows, self._train, self._training = rows, data.train, training
        self._pairs: tuple[Tensor, Tensor, Tensor] | None = None
        if (table := self._fixed_pairs()) is not None:
            x, others = rows_on(device, rows.values), rows_on(device, data.train.values)
            self._pairs = x, others, torch.tensor(table, device=device)

        self._classified: tuple[LabelledRows, LabelledRows] | None = None
        if watching.measures_features:
            fitted = _some_of(data.train, spacing.FITTED_ROWS, device)
            judged = _some_of(data.measured("valid"), spacing.JUDGED_ROWS, device)
            self._classified = fitted, judged

        is_small = min(data.units, training.hidden_units) <= MAX_EXACT_FOR_CURVE
        self.is_exact = is_small or watching.estimator == "exact"
        self.is_tracked = watching.estimator == "particles" or not self.is_exact
        steps = spacing.tracker_steps(watching.every * len(data.train.values), training)
        self.tracker_steps = spacing.FEWEST_STEPS if watching.stops_on_features else steps

    @property
    def metric_names(self) -> list[str]:
        names = ["log_likelihood", "log_likelihood_stderr", "log_xi_tracked", "log_reconstruction"]
        names += ["lost_track"] if self.is_tracked else []
        names += [f"log_xi_{variant}" for variant in self._variants]
        names += ["log_bhattacharyya"] if self._pairs else []
        names += ["feature_error"] if self._classified else []
        return [*names, "log_pseudo_likelihood" if self._is_uncut else "log_xi"]

    def measure(self, model: Parameters, tracker: Tracker, epoch: int) -> dict[str, float]:
        """One point of the curve, as means per row in nats."""
        means = self._row_means(model)
        energy = means.pop("data")
        if self.is_exact:
            energy = mean_free_energy(model.double(), self.binary_rows)
        estimates = []  # of log Z: the tracker's first, the exact one last
        means["log_likelihood_stderr"] = 0.0
        if self.is_tracked:
            log_z, stderr, is_lost = tracker.follow(model, energy, epoch)
            estimates.append(log_z)
            means |= {"log_likelihood_stderr": stderr, "lost_track": float(is_lost)}
        if self.is_exact:
            estimates.append(self._backend.exact_log_z(model))
        point = {f"log_xi_{variant}": means.pop(variant) - energy for variant in self._variants}
        point |= means | {
            "log_likelihood": -energy - estimates[-1],
            "log_xi_tracked": -energy - (estimates[0] - tracker.log_z0),
        }
        if self._pairs:
            point["log_bhattacharyya"] = self._overlap(model, *self._pairs)
        if self._classified:
            point["feature_error"] = feature_error(model, *self._classified)
        if not self._is_uncut:
            chosen = point[f"log_xi_{self._watching.xi}"]
            point["log_xi"] = with_term(chosen, point.get("log_bhattacharyya", 0), self._lambda)
        return point

    def _row_means(self, model: Parameters) -> dict[str, float]:
        totals: dict[str, float] = {}
        for block in row_blocks(self.binary_rows.shape, len(model.hidden_bias)):
            x = self.binary_rows[block].float()
            means = self._backend.row_means(model, x, self._variants, self._uniform)
            if self._is_uncut:
                means["log_pseudo_likelihood"] = log_pseudo_likelihood(model, x, self._uniform)
            for name, mean in means.items():
                totals[name] = totals.get(name, 0) + mean * (len(x) / len(self.binary_rows))
        return totals

    def _fixed_pairs(self) -> NDArray[np.int64] | None:
        if self._training.pairs == "all" and self._rows.labels is not None:
            # One seed for all trials, so that their curves are of the same pairs.
            return OtherClasses(self._rows, self._train).draw(MEASURED_PARTNERS, seed=0)
        nearest = self._rows.neighbours
        return None if nearest is None else nearest[:, : self._training.k]

    def _overlap(self, model: Parameters, x: Tensor, others: Tensor, table: Tensor) -> float:
        if self._training.pairs == "hard":
            found = hard_pairs(model, self._rows, self._train, table.shape[1])
            table = torch.tensor(found, device=table.device)
        return log_bhattacharyya(model, x, others, table, self._backend.log_overlap)


def _some_of(rows: Rows, count: int, device: torch.device) -> LabelledRows:
    """A random part of the rows. All trials get the same, so that their curves can be compared."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows.values))[:count])
    labels = torch.tensor(rows.classes[chosen], device=device)
    return LabelledRows(rows_on(device, rows.values[chosen]), labels)
