"""Finding the non-zero values of rows: eight at a time, and with no branch to mispredict."""

import numpy as np
from numpy import float32, int64, uint8, uint64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Floats
from rbm_core.backends.kernels.compilation import routine
from rbm_core.backends.kernels.lanes import filled, load, nonzero_bits, store

SLACK = 8  # places that may be written beyond a row's last
END = 255  # follows a row's last place

# For each byte, the places of its set bits as the bytes of one number, and how many they are.
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
PLACES = np.argsort(-_BITS, kind="stable").astype(uint8).view(uint64).ravel()
COUNTS = _BITS.sum(1).astype(uint8)
ONE_IN_EACH_BYTE = uint64(0x0101010101010101)


@routine
def list_nonzero(
    rows: Floats, first: int, depth: int, places: NDArray[uint8], counts: NDArray[uint8]
) -> int:
    """List where each row is not 0, among `depth` columns from `first`. Returns how many in all."""
    eight, total = filled(float32(0), 8), 0
    for i in range(len(rows)):
        found = 0
        for k in range(0, depth - 7, 8):
            bits = nonzero_bits(load(rows, i * rows.shape[1] + first + k, eight))
            store(places, i * places.shape[1] + found, PLACES[bits] + uint64(k) * ONE_IN_EACH_BYTE)
            found += int(int64(COUNTS[bits]))
        for k in range(depth - depth % 8, depth):
            places[i, uint64(found)] = k
            found += rows[i, uint64(first + k)] != 0
        counts[i], places[i, uint64(found)] = found, END
        total += found
    return total
