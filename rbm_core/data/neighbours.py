"""Each row's nearest rows of other classes: the pairs of the Bhattacharyya term."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from rbm_core.system.blocks import RowArray, row_blocks

if TYPE_CHECKING:
    from rbm_core.data.approximate_neighbours import Index

DISTANCES_PER_BLOCK = 1 << 22
FEWEST_GROUPS, GROUPS_PER_NEIGHBOUR = 128, 8
MAX_EXACT_ROWS = 20_000
# The index's effort is raised until, on a sample of rows, it finds this share of true neighbours.
RECALL_ROWS, MIN_RECALL = 300, 0.975
EFFORTS = (1, 2, 3, 4, 6, 8, 12, 16)
FIRST_DEPTH, DEPTH_FACTOR = 20, 4

Precision = type[np.float32] | type[np.float64]


class NeighbourSearch:
    """Finds the nearest candidates of other classes, by Euclidean distance.

    The search is exact for up to `MAX_EXACT_ROWS` candidates, and approximate for more. Either way,
    the answer for a smaller k is a prefix of that for a larger one.

    Args:
        candidates: The rows to search among.
        labels: Their class numbers.
        precision: The type in which exact distances are computed.
    """

    def __init__(
        self,
        candidates: NDArray[np.float32],
        labels: NDArray[np.int64],
        precision: Precision = np.float64,
    ) -> None:
        self._candidates, self._labels, self._precision = candidates, labels, precision
        self._index: Index | None = None
        self._efforts: dict[int, int | None] = {}  # for each k. None if no effort was enough
        self.recall: float | None = None  # the lowest on the sample. None while all is exact
        if len(candidates) > MAX_EXACT_ROWS:
            from rbm_core.data import approximate_neighbours  # slow to import

            with threadpool_limits(1):  # so the pairs are the same on any core count
                self._index = approximate_neighbours.Index(candidates, labels)

    def nearest(
        self, rows: NDArray[np.float32], labels: NDArray[np.int64], k: int
    ) -> NDArray[np.int64]:
        """Return rows × k indices into the candidates, nearest first."""
        if self._index is None:
            return self._exact(rows, labels, k)
        # The index's first results depend on how many are asked for. To keep the prefix property,
        # it is asked at fixed depths, and each depth only appends to what the last one found.
        found, depth = np.empty((len(rows), 0), dtype=np.int64), FIRST_DEPTH
        with threadpool_limits(1):
            while found.shape[1] < k:
                reach = min(depth, most_neighbours(self._labels))
                found = _extended(found, self._approximate(self._index, rows, labels, reach))
                depth *= DEPTH_FACTOR
        return np.ascontiguousarray(found[:, :k])

    def _exact(
        self, rows: NDArray[np.float32], labels: NDArray[np.int64], k: int
    ) -> NDArray[np.int64]:
        return nearest_of_other_classes(
            rows, labels, self._candidates, self._labels, k, self._precision
        )

    def _approximate(
        self, index: "Index", rows: NDArray[np.float32], labels: NDArray[np.int64], k: int
    ) -> NDArray[np.int64]:
        if k not in self._efforts:
            self._efforts[k] = self._least_effort(index, k)
        effort = self._efforts[k]
        if effort is None:
            return self._exact(rows, labels, k)
        found = index.nearest(rows, labels, k, effort)
        short = found[:, -1] < 0
        if short.any():
            found[short] = self._exact(rows[short], labels[short], k)
        return found

    def _least_effort(self, index: "Index", k: int) -> int | None:
        sample = np.random.default_rng(0).permutation(len(self._labels))[:RECALL_ROWS]
        rows, labels = self._candidates[sample], self._labels[sample]
        # Recall is judged by distance, since a row that ties with a true neighbour is as good.
        limits = self._distances(rows, self._exact(rows, labels, k)).max(1, keepdims=True)
        for effort in EFFORTS:
            found = index.nearest(rows, labels, k, effort)
            recall = float(np.mean((found >= 0) & (self._distances(rows, found) <= limits)))
            if recall >= MIN_RECALL:
                self.recall = min(recall, self.recall or 1)
                return effort
        return None

    def _distances(self, rows: NDArray[np.float32], to: NDArray[np.int64]) -> NDArray[np.float32]:
        rows = rows.astype(np.float32)
        columns = [np.square(rows - self._candidates[column]).sum(1) for column in to.T]
        return np.stack(columns, axis=1)


def _extended(first: NDArray[np.int64], deeper: NDArray[np.int64]) -> NDArray[np.int64]:
    """Append to each row of `first` the entries of `deeper` that it lacks, up to that width."""
    is_known = np.zeros(deeper.shape, dtype=bool)
    for column in first.T:
        is_known |= deeper == column[:, None]
    new = np.take_along_axis(deeper, np.argsort(is_known, axis=1, kind="stable"), axis=1)
    return np.concatenate([first, new[:, : deeper.shape[1] - first.shape[1]]], axis=1)


def most_neighbours(labels: NDArray[np.int64]) -> int:
    """The largest k that every row can be given."""
    return len(labels) - int(np.bincount(labels).max())


def nearest_of_other_classes(
    rows: RowArray,
    labels: NDArray[np.int64],
    candidates: RowArray,
    candidate_labels: NDArray[np.int64],
    k: int,
    precision: Precision = np.float64,
) -> NDArray[np.int64]:
    """Search exactly, and return rows × k indices into `candidates`, nearest first.

    The distance is Euclidean, and ties go to the lower index.
    """
    is_compact = candidates.dtype == np.uint8  # 0/1 bytes, for which float32 is exact
    precision = np.float32 if is_compact and rows.dtype == np.uint8 else precision
    others: RowArray = candidates if is_compact else candidates.astype(precision)
    parts = [others[part] for part in row_blocks(others.shape)] if is_compact else [others]
    kind: np.dtype[Any] = np.dtype(precision)
    squared_norms = np.einsum("ij,ij->i", others, others, dtype=kind)
    nearest = np.empty((len(rows), k), dtype=np.int64)
    size = max(1, DISTANCES_PER_BLOCK // len(candidates))
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        # A row's own norm is left out, since it doesn't change the order.
        queries = rows[block].astype(kind)
        products = [queries @ part.astype(kind, copy=False).T for part in parts]
        distances = np.hstack(products) if len(parts) > 1 else products[0]
        distances *= -2
        distances += squared_norms
        np.putmask(distances, labels[block, None] == candidate_labels, np.inf)
        nearest[block] = _smallest(distances, k)
    return nearest


def _smallest(distances: NDArray[Any], k: int) -> NDArray[np.int64]:
    """The columns of each row's k smallest values, in order. Ties go to the lower index."""
    # Only values up to a bound are sorted. The bound is the k-th smallest of the minima of groups
    # of columns: it is no less than the k-th smallest value, and much quicker to find.
    rows, columns = distances.shape
    groups = min(columns, max(FEWEST_GROUPS, GROUPS_PER_NEIGHBOUR * k))
    minima = distances[:, : columns - columns % groups].reshape(rows, -1, groups).min(1)
    limits = np.partition(minima, k - 1, axis=1)[:, [k - 1]]
    row, column = np.divmod(np.flatnonzero(distances <= limits), columns)
    ranked = column[np.lexsort((distances[row, column], row))]
    return np.asarray(ranked[np.searchsorted(row, np.arange(rows))[:, None] + np.arange(k)])
