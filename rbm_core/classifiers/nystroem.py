"""The Nyström classifier, which replaces the SVM on large sets.

It is least squares on the RBF kernel between the rows and a random subset of them, the landmarks.
It minimises ‖Kα − Y‖² + αᵀK₀α / C, for one-hot Y, the kernel K from rows to landmarks, and K₀ among
the landmarks. Time grows in proportion to the training rows, and memory not at all.
"""

from collections.abc import Iterator

import numpy as np

from rbm_core.classifiers.hyperparameters import LANDMARKS, Candidate, Classes, Fitted, Floats, Grid
from rbm_core.classifiers.rbf import kernel, squared_distances

ROWS_PER_PRODUCT = 4096
JITTER = 1e-4  # equal landmarks would make the system singular


def candidates(grid: Grid, train: Floats, labels: Classes, valid: Floats) -> Iterator[Candidate]:
    """Yield a fitted classifier for each γ and C, from the smallest."""
    landmarks = train[np.random.default_rng(0).permutation(len(train))[:LANDMARKS]]
    classes, count = np.unique(labels), len(landmarks)
    sums = {g: (np.zeros((count, count)), np.zeros((count, len(classes)))) for g in grid.gamma}
    for start in range(0, len(train), ROWS_PER_PRODUCT):
        block = slice(start, start + ROWS_PER_PRODUCT)
        distances = squared_distances(train[block], landmarks)
        for gamma, (squares, targets) in sums.items():
            similarity = kernel(distances, gamma)
            squares += similarity.T @ similarity
            targets += similarity.T @ (labels[block, None] == classes)
    among, valid_distances = (squared_distances(rows, landmarks) for rows in (landmarks, valid))
    for gamma, (squares, targets) in sorted(sums.items()):
        penalty = kernel(among, gamma) + JITTER * np.eye(count)
        valid_similarity = kernel(valid_distances, gamma)
        for c in sorted(grid.c):
            alpha = np.linalg.solve(squares + penalty / c, targets)
            fitted = {"landmarks": landmarks, "gamma": np.array([gamma]), "alpha": alpha}
            predictions = classes[(valid_similarity @ alpha).argmax(1)]
            yield Candidate(c, gamma, predictions, fitted | {"classes": classes})


def predict(fitted: Fitted, rows: Floats) -> Classes:
    similarity = kernel(squared_distances(rows, fitted["landmarks"]), fitted["gamma"][0])
    return np.asarray(fitted["classes"][(similarity @ fitted["alpha"]).argmax(1)])
