"""Multinomial logistic regression."""

from collections.abc import Iterator

from sklearn.linear_model import LogisticRegression

from rbm_core.classifiers.grid import Candidate, Classes, Floats, Grid

MAX_ITERATIONS = 2000
# The rows are short, so scikit-learn's default would stop far from the optimum.
TOLERANCE = 1e-6


def candidates(grid: Grid, train: Floats, labels: Classes, valid: Floats) -> Iterator[Candidate]:
    for c in sorted(grid.c):
        model = LogisticRegression(C=c, max_iter=MAX_ITERATIONS, tol=TOLERANCE).fit(train, labels)
        yield Candidate(c, None, model.predict(valid), model.predict)
