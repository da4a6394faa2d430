"""Choosing a classifier's settings by its error on validation rows."""

from dataclasses import dataclass

import numpy as np

from rbm_core.classifiers import logistic, nystroem, svm
from rbm_core.classifiers.hyperparameters import Candidate, Grid
from rbm_core.classifiers.stored import Classifier
from rbm_core.data.dataset import Rows

CANDIDATES = {
    "svm": svm.candidates,
    "nystroem": nystroem.candidates,
    "logistic": logistic.candidates,
}


@dataclass(frozen=True)
class Tuned:
    """The best classifier of a grid. It is fitted to the training rows alone."""

    chosen: Candidate
    validation_error: float
    classifier: Classifier


def tune(grid: Grid, train: Rows, valid: Rows) -> Tuned:
    """Fit the grid's classifiers to `train`, and return the one with the least error on `valid`.

    A tie goes to the smaller γ, and then to the smaller C.
    """

    def error(candidate: Candidate) -> float:
        return float(np.mean(candidate.valid_predictions != valid.classes))

    # This scaling gives C and γ one meaning for pixels and for any model's features.
    mean = train.values.mean(0, dtype=np.float64).astype(np.float32)
    scale = np.array([np.sqrt(train.values.var(0, dtype=np.float64).sum()) or 1], np.float32)
    scaled_train, scaled_valid = ((rows.values - mean) / scale for rows in (train, valid))
    best = min(CANDIDATES[grid.method](grid, scaled_train, train.classes, scaled_valid), key=error)
    arrays = best.fitted | {"mean": mean, "scale": scale}
    return Tuned(best, error(best), Classifier(grid.method, arrays))
