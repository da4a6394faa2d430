"""Choosing a classifier's settings by its error on validation rows."""

from dataclasses import dataclass

import numpy as np

from rbm_core.classifiers import logistic, nystroem, svm
from rbm_core.classifiers.grid import Candidate, Classes, Floats, Grid
from rbm_core.data.dataset import Rows

CANDIDATES = {
    "svm": svm.candidates,
    "nystroem": nystroem.candidates,
    "logistic": logistic.candidates,
}
ROWS_PER_PREDICTION = 1024


@dataclass(frozen=True)
class _Scaling:
    """It gives C and γ one meaning for pixels and for any model's features."""

    mean: Floats
    scale: np.float32

    @classmethod
    def of(cls, rows: Floats) -> "_Scaling":
        deviation = np.sqrt(rows.var(0, dtype=np.float64).sum())
        return cls(rows.mean(0, dtype=np.float64).astype(np.float32), np.float32(deviation or 1))

    def __call__(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.scale


@dataclass(frozen=True)
class Tuned:
    """Fitted to the training rows alone."""

    chosen: Candidate
    validation_error: float
    _scaling: _Scaling

    def predict(self, rows: Floats) -> Classes:
        starts = range(0, len(rows), ROWS_PER_PREDICTION)
        blocks = (self._scaling(rows[start : start + ROWS_PER_PREDICTION]) for start in starts)
        return np.concatenate([self.chosen.predict(block) for block in blocks])


def tune(grid: Grid, train: Rows, valid: Rows) -> Tuned:
    """A tie goes to the smaller γ, and then to the smaller C."""

    def error(candidate: Candidate) -> float:
        return float(np.mean(candidate.valid_predictions != valid.classes))

    scaled = _Scaling.of(train.values)
    fitted = CANDIDATES[grid.method](
        grid, scaled(train.values), train.classes, scaled(valid.values)
    )
    best = min(fitted, key=error)
    return Tuned(best, error(best), scaled)
