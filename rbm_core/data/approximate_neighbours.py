"""An approximate search for the nearest rows of other classes in a large set, with faiss.

The index keeps four bits for each of the rows' leading principal components, and divides that space
into cells. A search scans the nearest cells, and ranks its shortlist by the true distance.
"""

import math
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from rbm_core.system.blocks import RowArray, row_blocks

COMPONENTS = 256
ROWS_TO_FIT = 40  # the index is trained on this many rows for each cell
CELLS_PROBED = 12  # at an effort of 1


class Index:
    """A faiss index over labelled rows."""

    def __init__(self, rows: RowArray, labels: NDArray[np.int64]) -> None:
        self._labels = labels
        count, units = rows.shape
        cells = math.isqrt(count)
        sample = rows[np.random.default_rng(0).permutation(count)[: ROWS_TO_FIT * cells]]
        components = min(COMPONENTS, units, len(sample))
        whole = "Refine(SQ8_direct)" if rows.dtype == np.uint8 else "RFlat"
        recipe = f"PCAR{components},IVF{cells},PQ{components}x4fs,{whole}"
        self._index: Any = faiss.index_factory(units, recipe)
        faiss.extract_index_ivf(self._index).cp.min_points_per_centroid = 1  # silences a warning
        self._index.train(sample)
        for block in row_blocks(rows.shape):
            self._index.add(rows[block])

    def nearest(
        self, rows: RowArray, labels: NDArray[np.int64], k: int, effort: int
    ) -> NDArray[np.int64]:
        """Return rows × k indices of indexed rows of other classes, nearest first.

        A higher `effort` scans more cells and ranks a longer shortlist. Where fewer than k are
        found, the rest are −1.
        """
        nearest = np.empty((len(rows), k), dtype=np.int64)
        for label in np.unique(labels):
            # faiss holds bare pointers, so each part needs a name that keeps it alive.
            allowed = np.packbits(self._labels != label, bitorder="little")
            selector = faiss.IDSelectorBitmap(allowed)
            cells = faiss.SearchParametersIVF(sel=selector, nprobe=CELLS_PROBED * effort)
            search = faiss.IndexRefineSearchParameters(k_factor=1 + effort, base_index_params=cells)
            members = np.flatnonzero(labels == label)
            for own in (members[block] for block in row_blocks((len(members), rows.shape[1]))):
                nearest[own] = self._index.search(rows[own], k, params=search)[1]
        return nearest
