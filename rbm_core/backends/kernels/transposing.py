"""Transposing, in tiles of eight rows and four columns that are shuffled in the registers."""

from numpy import float32, uint64

from rbm_core.backends.kernels.arrays import Floats
from rbm_core.backends.kernels.compilation import routine
from rbm_core.backends.kernels.lanes import Lanes, filled, interleave, join, load, store


@routine
def transpose(source: Floats, first: int, count: int, out: Floats) -> None:
    """Write `count` columns of `source`, from `first`, one after another to the flat `out`."""
    rows, stride = source.shape
    if rows < 8 or count < 4:
        for i in range(rows):
            for j in range(count):
                out[uint64(j * rows + i)] = source[i, uint64(first + j)]
        return
    # Along the rows: down a column, a width such as 1,024 would put all in one set of the cache.
    for top in range(0, rows, 8):
        i = min(top, rows - 8)  # the last tiles overlap the ones before
        for left in range(0, count, 4):
            j = min(left, count - 4)
            at, to = i * stride + first + j, j * rows + i
            even = interleave(_fours(source, at), _fours(source, at + 2 * stride))
            odd = interleave(_fours(source, at + stride), _fours(source, at + 3 * stride))
            for column in interleave(even[0], odd[0]) + interleave(even[1], odd[1]):
                store(out, to, column)
                to += rows


@routine
def _fours(source: Floats, place: int) -> Lanes:
    """Four values, and those that lie four rows below them."""
    four = filled(float32(0), 4)
    return join(load(source, place, four), load(source, place + 4 * source.shape[1], four))
