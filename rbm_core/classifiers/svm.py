"""An SVM with an RBF kernel: scikit-learn's `SVC`, on one distance matrix for the whole grid."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from sklearn.svm import SVC

from rbm_core.classifiers.grid import Candidate, Classes, Floats, Grid
from rbm_core.classifiers.rbf import kernel, squared_distances


def candidates(grid: Grid, train: Floats, labels: Classes, valid: Floats) -> Iterator[Candidate]:
    distances, valid_distances = squared_distances(train, train), squared_distances(valid, train)
    gram = np.empty(distances.shape)
    for gamma in sorted(grid.gamma):
        kernel(distances, gamma, out=gram)
        for c in sorted(grid.c):
            svm = SVC(C=c, kernel="precomputed").fit(gram, labels)
            voter = _Voter(svm, train[svm.support_], gamma)
            votes = voter.from_distances(valid_distances.take(svm.support_, axis=1))
            yield Candidate(c, gamma, votes, voter.from_rows)
            if np.abs(svm.dual_coef_).max() < c:
                break  # no row is at the bound, so a larger C has this same solution


class _Voter:
    """Predicts as `SVC` does, but from the support vectors alone, and by matrix products."""

    def __init__(self, svm: SVC, vectors: Floats, gamma: float) -> None:
        self._vectors, self._gamma, self._classes = vectors, gamma, svm.classes_
        ends = np.cumsum(svm.n_support_)
        self._members = [slice(end - n, end) for end, n in zip(ends, svm.n_support_, strict=True)]
        sign = -1 if len(svm.classes_) == 2 else 1  # scikit-learn turns libsvm's round for two
        self._coefficients, self._intercepts = sign * svm.dual_coef_, sign * svm.intercept_

    def from_rows(self, rows: Floats) -> Classes:
        return self.from_distances(squared_distances(rows, self._vectors))

    def from_distances(self, distances: Floats) -> Classes:
        similarity = kernel(distances, self._gamma)
        # For each class, its vectors' part in the decision against each of the others.
        parts = [similarity[:, own] @ self._coefficients[:, own].T for own in self._members]
        votes = np.zeros((len(distances), len(parts)), dtype=np.int64)
        pairs = combinations(range(len(parts)), 2)
        for (first, second), intercept in zip(pairs, self._intercepts, strict=True):
            is_first = parts[first][:, second - 1] + parts[second][:, first] + intercept > 0
            votes[:, first] += is_first
            votes[:, second] += ~is_first
        return np.asarray(self._classes[votes.argmax(1)])
