"""The rows that a trial sees. Test rows are never among them."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding import Coding
from rbm_core.data.neighbours import nearest_of_other_classes


@dataclass(frozen=True)
class Rows:
    values: NDArray[np.float32]  # in 0..1
    labels: NDArray[np.int64] | None = None
    neighbours: NDArray[np.int64] | None = None  # the nearest training rows of other classes


@dataclass(frozen=True)
class Dataset:
    train: Rows
    valid: Rows | None
    coding: Coding

    def measured(self, name: str) -> Rows:
        rows = self.train if name == "train" else self.valid
        if rows is None:
            raise ValueError("this data has no validation rows")
        return rows

    def with_neighbours(self, k: int) -> "Dataset":
        def paired(rows: Rows) -> Rows:
            if rows.labels is None or self.train.labels is None:
                raise ValueError("neighbours need labels")
            nearest = nearest_of_other_classes(
                rows.values, rows.labels, self.train.values, self.train.labels, k
            )
            return replace(rows, neighbours=nearest)

        return replace(self, train=paired(self.train), valid=self.valid and paired(self.valid))

    def fingerprint(self) -> str:
        """A hash of the training and validation rows and their labels."""
        digest = hashlib.sha256()
        for rows in filter(None, (self.train, self.valid)):
            digest.update(str(rows.values.shape).encode())
            digest.update(rows.values.astype("<f4").tobytes())
            if rows.labels is not None:
                digest.update(rows.labels.astype("<i8").tobytes())
        return digest.hexdigest()
