"""An SVM with an RBF kernel: scikit-learn's `SVC`, on one distance matrix for the whole grid."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from rbm_core.classifiers.hyperparameters import Candidate, Classes, Fitted, Floats, Grid
from rbm_core.classifiers.rbf import kernel, squared_distances


def candidates(grid: Grid, train: Floats, labels: Classes, valid: Floats) -> Iterator[Candidate]:
    """Yield a fitted SVM for each γ and C, from the smallest, skipping any C that adds nothing."""
    from sklearn.svm import SVC  # slow to import, and no prediction needs it

    distances, valid_distances = squared_distances(train, train), squared_distances(valid, train)
    gram = np.empty(distances.shape)
    for gamma in sorted(grid.gamma):
        kernel(distances, gamma, out=gram)
        for c in sorted(grid.c):
            svm = SVC(C=c, kernel="precomputed").fit(gram, labels)
            sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn flips libsvm's for 2 classes
            fitted = {
                "vectors": train[svm.support_],
                "gamma": np.array([gamma]),
                "counts": svm.n_support_,
                "coefficients": sign * svm.dual_coef_,
                "intercepts": sign * svm.intercept_,
                "classes": svm.classes_,
            }
            yield Candidate(c, gamma, _vote(fitted, valid_distances.take(svm.support_, 1)), fitted)
            if np.abs(svm.dual_coef_).max() < c:
                break  # no row is at the bound, so a larger C has this same solution


def predict(fitted: Fitted, rows: Floats) -> Classes:
    """Predict as `SVC` does, but from the stored support vectors, by matrix products."""
    return _vote(fitted, squared_distances(rows, fitted["vectors"]))


def _vote(fitted: Fitted, distances: Floats) -> Classes:
    """Classify by one-against-one votes, given squared distances to the support vectors."""
    similarity, counts = kernel(distances, fitted["gamma"][0]), fitted["counts"]
    members = [slice(end - n, end) for end, n in zip(np.cumsum(counts), counts, strict=True)]
    # For each class, its vectors' part in the decision against each of the others.
    parts = [similarity[:, own] @ fitted["coefficients"][:, own].T for own in members]
    votes = np.zeros((len(distances), len(parts)), dtype=np.int64)
    pairs = combinations(range(len(parts)), 2)
    for (first, second), intercept in zip(pairs, fitted["intercepts"], strict=True):
        is_first = parts[first][:, second - 1] + parts[second][:, first] + intercept > 0
        votes[:, first] += is_first
        votes[:, second] += ~is_first
    return np.asarray(fitted["classes"][votes.argmax(1)])
