"""Random numbers, the sigmoid and softplus, without calls or state, so that loops vectorise.

numba widens arithmetic to 64 bits. The casts bring it back to 32, which doubles the lanes.
"""

from numpy import float32, int32, uint32, uint64

from rbm_core.backends.kernels.compilation import kernel, routine

# Beyond this the sigmoid is within 1e-13 of 0 or 1. Clamping also keeps denormals away.
EXPONENT_LIMIT = float32(30)
# Adding this rounds a float32 to a whole n, and leaves the exponent field of 2ⁿ in its lowest bits.
ROUNDER = float32(1.5 * 2**23 + 127)


@kernel
def split_key(key: uint64, index: int) -> uint64:
    """The key of a sub-stream: output number `index` of SplitMix64, seeded with `key`."""
    z = uint64(key) + uint64(index + 1) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return z ^ (z >> uint64(31))


@routine
def _scramble(x: uint32) -> uint32:
    """MurmurHash3's 32-bit finaliser."""
    x = uint32(uint32(x ^ (x >> uint32(16))) * uint32(0x85EBCA6B))
    x = uint32(uint32(x ^ (x >> uint32(13))) * uint32(0xC2B2AE35))
    return uint32(x ^ (x >> uint32(16)))


@kernel
def random_bits(key: uint64, index: int) -> uint32:
    """Number `index` of a stream. Each half of the key enters its own round."""
    x = _scramble(uint32(uint32(index) + uint32(key)))
    return _scramble(uint32(x ^ uint32(key >> uint64(32))))


@kernel
def uniform(key: uint64, index: int) -> float32:
    """The centre of one of 2²³ equal cells of (0, 1). It is never 0 or 1."""
    cell = int32(random_bits(key, index) >> uint32(9))
    return float32(cell) * float32(2.0**-23) + float32(2.0**-24)


@kernel
def sigmoid(a: float32) -> float32:
    return float32(float32(1) / (float32(1) + exp(-a)))


@kernel
def softplus(a: float32) -> float32:
    """max(a, 0) + log(1 + e), with e = e^−|a| and log(1 + e) = 2 artanh(e / (2 + e))."""
    e = exp(-abs(a))
    s = e / (float32(2) + e)
    square = s * s
    series = float32(2 / 11) + square * float32(2 / 13)
    series = float32(2 / 9) + square * series
    series = float32(2 / 7) + square * series
    series = float32(2 / 5) + square * series
    series = float32(2 / 3) + square * series
    return float32((a if a > 0 else float32(0)) + s * (float32(2) + square * series))


@routine
def exp(x: float32) -> float32:
    """2ⁿ eʳ for a whole n, with a series in the small r."""
    x = EXPONENT_LIMIT if x > EXPONENT_LIMIT else x
    x = -EXPONENT_LIMIT if x < -EXPONENT_LIMIT else x
    rounded = float32(x * float32(1.4426950408889634) + ROUNDER)
    r = x - (rounded - ROUNDER) * float32(0.6931471805599453)
    square = r * r  # pairs of terms don't wait for each other
    high = (float32(1 / 24) + r * float32(1 / 120)) + square * float32(1 / 720)
    middle = (float32(1 / 2) + r * float32(1 / 6)) + square * high
    series = (float32(1) + r) + square * middle
    return float32(series * int32(rounded.view(int32) << int32(23)).view(float32))
