"""Clusters of the data in the plane of its first two components. They expose wrong mode weights."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2, vq
from scipy.linalg import eigh

from rbm_core.fidelity.distances import Floats

COMPONENTS, MOST_CLUSTERS = 2, 4


class Clusters(NamedTuple):
    directions: NDArray[np.float64]  # units × components
    centres: NDArray[np.float64]

    @classmethod
    def of(cls, x: Floats, random: np.random.Generator) -> Self:
        units, centred = x.shape[1], (x - x.mean(0)).astype(float)
        largest = max(0, units - COMPONENTS), units - 1
        directions = eigh(centred.T @ centred, subset_by_index=largest)[1]
        points = x @ directions
        count = min(MOST_CLUSTERS, len(np.unique(points.round(6), axis=0)))
        with warnings.catch_warnings(action="ignore"):  # an empty cluster does no harm
            return cls(directions, kmeans2(points, count, minit="++", seed=random)[0])

    def shares(self, x: Floats) -> NDArray[np.float64]:
        members = vq(x @ self.directions, self.centres)[0]
        return np.asarray(np.bincount(members, minlength=len(self.centres)) / len(x))
