"""Matrix products for rows that are mostly zeros, or too few for BLAS to be worth a call.

The matrix is taken a panel at a time, small enough for the first-level cache. A row's result is
then a sum of the panel's rows, held in registers. Where few values are non-zero, only those are
visited. Both ways add the same terms in the same order, so the choice changes no finite result.
A short last strip of columns reaches back into its neighbour, and leaves those results alone.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint8, uint64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Floats, flattened
from rbm_core.backends.kernels.compilation import (
    allocating_routine,
    has_feature,
    routine,
    stage,
    summing_routine,
)
from rbm_core.backends.kernels.lanes import (
    Lanes,
    filled,
    load,
    multiply_add,
    store,
    store_beyond,
    width,
)
from rbm_core.backends.kernels.listing import END, SLACK, list_nonzero
from rbm_core.backends.kernels.transposing import transpose

DEPTH, STRIP = 96, 64  # a panel's rows and columns: 24 KiB
ROWS_AT_ONCE = 256
DENSE_LANES = 32 if has_feature("avx512f") else 16  # two registers, for each of four rows
# Cycles for one strip, with AVX2: for each term of a dense row, for each term of a sparse row, and
# once for each sparse row.
TERM_COST, LISTED_TERM_COST, LISTED_ROW_COST = 4, 6, 30
COPY_AFTER = 4  # uses of each row of a panel. With fewer, it is read where it lies

FourRows = tuple[uint64, uint64, uint64, uint64]
FourSums = tuple[Lanes, Lanes, Lanes, Lanes]


class Terms(NamedTuple):
    """Σ rows[:, k] · matrix[k], over `depth` values of k."""

    rows: Floats
    first: int
    depth: int
    matrix: Floats
    is_transposed: bool


class Workspace(NamedTuple):
    panel: Floats
    places: NDArray[uint8]  # for each row, where its non-zero values are
    counts: NDArray[uint8]
    busy: NDArray[uint8]  # the rows that have any


@allocating_routine
def new_workspace() -> Workspace:
    return Workspace(
        np.empty(DEPTH * STRIP, float32),
        np.empty((ROWS_AT_ONCE, DEPTH + SLACK), uint8),
        np.empty(ROWS_AT_ONCE, uint8),
        np.empty(ROWS_AT_ONCE, uint8),
    )


@routine
def affine(
    rows: Floats, matrix: Floats, is_transposed: bool, bias: Floats, out: Floats, space: Workspace
) -> None:
    """out = rows · matrix + bias, or the same with matrixᵀ."""
    (count, columns), zero = (rows.shape[1], out.shape[1]), float32(0)
    panels, depth = -(-count // DEPTH), count
    if panels > 1:  # a tiny product would feel the division
        depth = -(-count // panels)  # panels of even depth,
        depth += -depth % 8  # in whole vectors
    for top in range(0, len(rows), ROWS_AT_ONCE):
        block, totals = rows[top : top + ROWS_AT_ONCE], out[top : top + ROWS_AT_ONCE]
        for number in range(panels):
            first = number * depth
            terms = Terms(block, first, min(depth, count - first), matrix, is_transposed)
            if columns >= STRIP:
                listed = list_nonzero(block, first, terms.depth, space.places, space.counts)
                if is_sparse(len(block), terms.depth, listed):
                    _add_listed(terms, listed, bias, totals, space)
                    continue
            if columns >= DENSE_LANES:
                _add_all(terms, bias, totals, space.panel, filled(zero, DENSE_LANES))
            elif columns >= 16:
                _add_all(terms, bias, totals, space.panel, filled(zero, 16))
            elif columns >= 8:
                _add_all(terms, bias, totals, space.panel, filled(zero, 8))
            else:
                _add_all(terms, bias, totals, space.panel, filled(zero, 1))


@summing_routine
def row_by_row(rows: Floats, matrix: Floats, bias: Floats, out: Floats) -> None:
    """out = rows · matrixᵀ + bias, where transposing would cost more than the product.

    It adds in another order than `affine`, so the choice must not depend on the threads.
    """
    for i in range(len(rows)):
        for j in range(len(matrix)):
            total = float32(0)
            for k in range(matrix.shape[1]):
                total += rows[i, k] * matrix[j, k]
            out[i, j] = bias[j] + total


@routine
def is_sparse(rows: int, depth: int, listed: int) -> bool:
    fours = rows + -rows % 4
    return LISTED_TERM_COST * listed + LISTED_ROW_COST * rows < TERM_COST * fours * depth


@routine
def _add_listed(terms: Terms, listed: int, bias: Floats, out: Floats, space: Workspace) -> None:
    rows, first, (panel, places, counts, busy) = terms.rows, uint64(terms.first), space
    lanes, columns, busy_count = filled(float32(0), STRIP), out.shape[1], 0
    for i in range(len(rows)):
        busy[busy_count] = i
        busy_count += counts[i] > 0
        if not first and not counts[i]:
            for start in range(0, columns, STRIP):
                left = min(start, columns - STRIP)
                store(out, i * columns + left, load(bias, left, lanes))
    is_read_in_place = listed < COPY_AFTER * terms.depth and not terms.is_transposed
    for start in range(0, columns, STRIP):
        left = min(start, columns - STRIP)
        if is_read_in_place:
            source, stride = flattened(terms.matrix)[terms.first * columns + left :], columns
        else:
            _pack(terms, left, panel, lanes)
            source, stride = panel, STRIP
        for place in range(busy_count):
            i = busy[place]
            total = load(out, i * columns + left, lanes) if first else load(bias, left, lanes)
            total = _sum_listed(rows, i, first, places, source, 0, stride, total)
            store_beyond(out, i * columns + left, total, start - left)


@stage
def listed_row(
    rows: Floats, i: int, matrix: Floats, bias: Floats, out: Floats, space: Workspace
) -> None:
    """`affine` for row `i` alone. `list_nonzero` must have seen it all, and `out` fill a strip."""
    lanes, columns = filled(float32(0), STRIP), len(bias)
    for start in range(0, columns, STRIP):
        left = min(start, columns - STRIP)
        total = load(bias, left, lanes)
        store(
            out, left, _sum_listed(rows, i, uint64(0), space.places, matrix, left, columns, total)
        )


@stage
def _sum_listed(
    rows: Floats,
    i: int,
    first: uint64,
    places: NDArray[uint8],
    source: Floats,
    left: int,
    stride: int,
    total: Lanes,
) -> Lanes:
    entry, k = uint64(0), uint64(places[i, 0])
    while k != END:  # LLVM would unroll a counted loop, which is too short to gain by it
        total = multiply_add(rows[i, first + k], load(source, k * stride + left, total), total)
        entry += uint64(1)
        k = uint64(places[i, entry])
    return total


@routine
def _add_all(terms: Terms, bias: Floats, out: Floats, panel: Floats, lanes: Lanes) -> None:
    """Four rows share each load from the panel, or eight if the strip is narrow.

    A multiply-add waits for the one before in its register, so it takes eight to keep a core busy.
    """
    rows, first, strip, columns = terms.rows, uint64(terms.first), width(lanes), out.shape[1]
    is_narrow, last = strip < DENSE_LANES, len(rows) - 1
    for start in range(0, columns, strip):
        left, source = min(start, columns - strip), panel
        if columns == strip and not terms.is_transposed:
            source = flattened(terms.matrix)[terms.first * strip :]
        else:
            _pack(terms, left, panel, lanes)
        for top in range(0, len(rows), 8 if is_narrow else 4):
            upper, lower = _four_from(top, last), _four_from(top + 4, last)
            row = load(bias, left, lanes)
            above = below = (row, row, row, row)
            if first:
                above, below = _loaded(out, upper, left, lanes), _loaded(out, lower, left, lanes)
            for k in range(terms.depth):
                row, term = load(source, k * strip, lanes), first + uint64(k)
                above = _with_term(rows, upper, term, row, above)
                below = _with_term(rows, lower, term, row, below)
            _store(out, upper, left, above, start - left)
            if is_narrow:  # otherwise all work on `below` is compiled away
                _store(out, lower, left, below, start - left)


@stage
def _four_from(top: int, last: int) -> FourRows:
    """Four row numbers from `top`. Where the rows run out, the last one is repeated."""
    i, j, m, n = min(top, last), min(top + 1, last), min(top + 2, last), min(top + 3, last)
    return uint64(i), uint64(j), uint64(m), uint64(n)


@stage
def _loaded(out: Floats, four: FourRows, left: int, lanes: Lanes) -> FourSums:
    (i, j, m, n), columns = four, out.shape[1]
    a, b = load(out, i * columns + left, lanes), load(out, j * columns + left, lanes)
    return a, b, load(out, m * columns + left, lanes), load(out, n * columns + left, lanes)


@stage
def _with_term(rows: Floats, four: FourRows, term: uint64, row: Lanes, sums: FourSums) -> FourSums:
    (i, j, m, n), (a, b, c, d) = four, sums
    a, b = multiply_add(rows[i, term], row, a), multiply_add(rows[j, term], row, b)
    return a, b, multiply_add(rows[m, term], row, c), multiply_add(rows[n, term], row, d)


@stage
def _store(out: Floats, four: FourRows, left: int, sums: FourSums, spared: int) -> None:
    (i, j, m, n), (a, b, c, d), columns = four, sums, out.shape[1]
    store_beyond(out, i * columns + left, a, spared)
    store_beyond(out, j * columns + left, b, spared)
    store_beyond(out, m * columns + left, c, spared)
    store_beyond(out, n * columns + left, d, spared)


@routine
def _pack(terms: Terms, left: int, panel: Floats, lanes: Lanes) -> None:
    matrix, first, depth, strip = terms.matrix, terms.first, terms.depth, width(lanes)
    if terms.is_transposed:
        transpose(matrix[left : left + strip], first, depth, panel)
    else:
        for k in range(depth):
            store(panel, k * strip, load(matrix, (first + k) * matrix.shape[1] + left, lanes))
