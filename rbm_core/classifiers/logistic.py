"""Multinomial logistic regression."""

from collections.abc import Iterator

import numpy as np

from rbm_core.classifiers.hyperparameters import Candidate, Classes, Fitted, Floats, Grid

MAX_ITERATIONS = 2000
# The scaled rows have small norms, so scikit-learn's default would stop far from the optimum.
TOLERANCE = 1e-6


def candidates(grid: Grid, train: Floats, labels: Classes, valid: Floats) -> Iterator[Candidate]:
    """Yield a fitted classifier for each C, from the smallest."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    for c in sorted(grid.c):
        model = LogisticRegression(C=c, max_iter=MAX_ITERATIONS, tol=TOLERANCE).fit(train, labels)
        fitted = {"weights": model.coef_, "biases": model.intercept_, "classes": model.classes_}
        yield Candidate(c, None, predict(fitted, valid), fitted)


def predict(fitted: Fitted, rows: Floats) -> Classes:
    scores = rows @ fitted["weights"].T + fitted["biases"]
    chosen = scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
    return np.asarray(fitted["classes"][chosen])
