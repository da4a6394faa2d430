"""The rows that a trial sees. Test rows are never among them."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rbm_core.data.coding.encoding import Coding
from rbm_core.data.layers import Layer, features
from rbm_core.data.neighbours import NeighbourSearch
from rbm_core.data.source import Binarize
from rbm_core.system.blocks import RowArray, row_blocks


@dataclass(frozen=True)
class Rows:
    """One split's values (rows × units, in 0..1), with each row's class number if labelled."""

    values: RowArray
    labels: NDArray[np.int64] | None = None
    neighbours: NDArray[np.int64] | None = None  # the nearest training rows of other classes

    @property
    def classes(self) -> NDArray[np.int64]:
        """The labels, for callers that require them."""
        if self.labels is None:
            raise ValueError("these rows have no labels")
        return self.labels


@dataclass(frozen=True)
class Dataset:
    """The training and validation rows, ready for an RBM."""

    train: Rows
    valid: Rows | None
    coding: Coding  # how the stored values became units, before any layers below
    below: tuple[Layer, ...] = ()  # in a stack, the trained layers whose features these rows are
    feature_binarize: Binarize | None = None  # replaces `coding.binarize` for those features
    pair_recall: float | None = None  # the share of true neighbours found. None if exact

    @property
    def units(self) -> int:
        return int(self.train.values.shape[1])

    @property
    def binarize(self) -> Binarize:
        return self.feature_binarize or self.coding.binarize

    def measured(self, name: str) -> Rows:
        """The "train" or "valid" rows."""
        rows = self.train if name == "train" else self.valid
        if rows is None:
            raise ValueError("this data has no validation rows")
        return rows

    def with_neighbours(self, k: int) -> "Dataset":
        """Give each row its k nearest training rows of other classes."""
        search = NeighbourSearch(self.train.values, self.train.classes)
        paired = self._with_rows(
            lambda rows: replace(rows, neighbours=search.nearest(rows.values, rows.classes, k))
        )
        return replace(paired, pair_recall=search.recall)

    def through(self, layers: tuple[Layer, ...], binarize: Binarize | None = None) -> "Dataset":
        """Replace the rows by their features in `layers`, to train the next layer of a stack."""
        with threadpool_limits(1):  # so the rows are the same on any core count
            passed = self._with_rows(lambda rows: Rows(features(layers, rows.values), rows.labels))
        return replace(passed, below=self.below + layers, feature_binarize=binarize)

    def _with_rows(self, change: Callable[[Rows], Rows]) -> "Dataset":
        return replace(self, train=change(self.train), valid=self.valid and change(self.valid))

    def fingerprint(self) -> str:
        """A hash of the training and validation rows and their labels."""
        splits = filter(None, (self.train, self.valid))
        return digest(*(array for rows in splits for array in (rows.values, rows.labels)))


def digest(*arrays: NDArray[Any] | None) -> str:
    """The SHA-256 of these arrays, skipping any that is None.

    Stored sweeps hold these hashes, so equal rows must always give the same one, whether they are
    held as bytes or as floats.
    """
    found = hashlib.sha256()
    for array in arrays:
        if array is None:
            continue
        if array.dtype.kind == "U":
            found.update(json.dumps(array.tolist()).encode())
        elif array.ndim == 1:
            found.update(array.astype("<i8" if array.dtype.kind == "i" else "<f4").tobytes())
        else:
            found.update(str(array.shape).encode())
            for block in row_blocks(array.shape):
                found.update(array[block].astype("<f4").tobytes())
    return found.hexdigest()
