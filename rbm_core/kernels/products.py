"""Matrix products for rows that are mostly zeros, or too few for BLAS to be worth a call.

The matrix is copied a panel at a time, small enough for the first-level cache. A row's result is
then a sum of the panel's rows, held in registers. Where few values are non-zero, only those are
visited. Both ways add the same terms in the same order, so the choice changes no result.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32, uint8, uint64
from numpy.typing import NDArray

from rbm_core.kernels.arrays import Floats
from rbm_core.kernels.compilation import allocating_routine, has_feature, routine
from rbm_core.kernels.lanes import Lanes, filled, interleave, load, multiply_add, store, width

DEPTH, STRIP = 96, 64  # a panel's rows and columns: 24 KiB
ROWS_AT_ONCE = 256
DENSE_LANES = 32 if has_feature("avx512f") else 16  # two registers, for each of four rows

# In cycles, with AVX2. A dense product takes one for 16 multiply-adds.
SCAN_COST, LISTED_ROW_COST = 2.0, 6.5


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


@allocating_routine
def new_workspace() -> Workspace:
    places = np.empty((ROWS_AT_ONCE, DEPTH), uint8)
    return Workspace(np.empty(DEPTH * STRIP, float32), places, np.empty(ROWS_AT_ONCE, uint8))


@routine
def affine(
    rows: Floats, matrix: Floats, is_transposed: bool, bias: Floats, out: Floats, space: Workspace
) -> None:
    """out = rows · matrix + bias, or the same with matrixᵀ."""
    (count, columns), zero = (rows.shape[1], out.shape[1]), float32(0)
    depth = -(-count // -(-count // DEPTH))  # panels of even depth
    for top in range(0, len(rows), ROWS_AT_ONCE):
        block, totals = rows[top : top + ROWS_AT_ONCE], out[top : top + ROWS_AT_ONCE]
        for first in range(0, count, depth):
            terms = Terms(block, first, min(depth, count - first), matrix, is_transposed)
            if is_sparse(block, first, terms.depth, columns):
                _add_listed(terms, bias, totals, space)
            elif columns >= DENSE_LANES:
                _add_all(terms, bias, totals, space.panel, filled(zero, DENSE_LANES))
            elif columns >= 8:
                _add_all(terms, bias, totals, space.panel, filled(zero, 8))
            else:
                _add_all(terms, bias, totals, space.panel, filled(zero, 1))


@routine
def is_sparse(rows: Floats, first: int, count: int, columns: int) -> bool:
    """Whether listing the non-zero values pays, for so many columns of the result."""
    if columns < STRIP:
        return False
    nonzero = int32(0)
    for i in range(len(rows)):
        for k in range(count):
            nonzero = int32(nonzero + int32(rows[i, uint64(first + k)] != 0))
    values, strips = len(rows) * count, -(-columns // STRIP)
    listed = SCAN_COST * values + LISTED_ROW_COST * nonzero * strips
    return bool(listed < values * columns / DENSE_LANES)


@routine
def _add_listed(terms: Terms, bias: Floats, out: Floats, space: Workspace) -> None:
    rows, first, (panel, places, counts) = terms.rows, uint64(terms.first), space
    for i in range(len(rows)):
        found = uint64(0)
        for k in range(terms.depth):  # without a branch, which could not be predicted
            places[i, found] = k
            found += uint64(rows[i, first + uint64(k)] != 0)
        counts[i] = found
    lanes, columns = filled(float32(0), STRIP), out.shape[1]
    for start in range((columns - 1) // STRIP * STRIP, -1, -STRIP):
        left = _pack(terms, start, columns, panel, lanes)
        for i in range(len(rows)):
            total = load(out, i * columns + left, lanes) if first else load(bias, left, lanes)
            for entry in range(counts[i]):
                k = uint64(places[i, entry])
                total = multiply_add(rows[i, first + k], load(panel, k * STRIP, lanes), total)
            store(out, i * columns + left, total)


@routine
def _add_all(terms: Terms, bias: Floats, out: Floats, panel: Floats, lanes: Lanes) -> None:
    """Four rows share each load from the panel. The last row fills up a short four."""
    rows, first, strip, columns = terms.rows, uint64(terms.first), width(lanes), out.shape[1]
    last = len(rows) - 1
    for start in range((columns - 1) // strip * strip, -1, -strip):
        left = _pack(terms, start, columns, panel, lanes)
        for top in range(0, len(rows), 4):
            i, j = uint64(top), uint64(min(top + 1, last))
            m, n = uint64(min(top + 2, last)), uint64(min(top + 3, last))
            a = b = c = d = load(bias, left, lanes)
            if first:
                a, b = load(out, i * columns + left, lanes), load(out, j * columns + left, lanes)
                c, d = load(out, m * columns + left, lanes), load(out, n * columns + left, lanes)
            for k in range(terms.depth):
                row, term = load(panel, k * strip, lanes), first + uint64(k)
                a, b = multiply_add(rows[i, term], row, a), multiply_add(rows[j, term], row, b)
                c, d = multiply_add(rows[m, term], row, c), multiply_add(rows[n, term], row, d)
            store(out, i * columns + left, a)
            store(out, j * columns + left, b)
            store(out, m * columns + left, c)
            store(out, n * columns + left, d)


@routine
def _pack(terms: Terms, start: int, columns: int, panel: Floats, lanes: Lanes) -> int:
    """Copy a strip of the matrix, and give its first column.

    A short last strip reaches into its neighbour, and has zeros there. It goes first, since it
    would otherwise put the bias back in place of the neighbour's first sums.
    """
    matrix, first, count, strip = terms.matrix, terms.first, terms.depth, width(lanes)
    left = min(start, columns - strip)
    if terms.is_transposed:
        transpose(matrix[left : left + strip], first, count, panel)
    else:
        for k in range(count):
            store(panel, k * strip, load(matrix, (first + k) * columns + left, lanes))
    if left < start:
        for k in range(count):
            for j in range(start - left):
                panel[uint64(k * strip + j)] = 0
    return left


@routine
def transpose(source: Floats, first: int, count: int, out: Floats) -> None:
    """Write `count` columns of `source`, from `first`, one after another to the flat `out`."""
    (rows, stride), four = source.shape, filled(float32(0), 4)
    for i in range(0, rows - 3, 4):
        for j in range(0, count - 3, 4):
            at, to = i * stride + first + j, j * rows + i
            low, high = interleave(load(source, at, four), load(source, at + 2 * stride, four))
            odd = interleave(load(source, at + stride, four), load(source, at + 3 * stride, four))
            for column in interleave(low, odd[0]) + interleave(high, odd[1]):
                store(out, to, column)
                to += rows
    for i in range(rows):
        for j in range(count - count % 4 if i < rows - rows % 4 else 0, count):
            out[uint64(j * rows + i)] = source[i, uint64(first + j)]
