import itertools

import numba
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from rbm_core.backends.kernels.elementwise import sigmoid, softplus, uniform
from rbm_core.backends.kernels.training import shuffle
from tests.builders import split_key

COUNT = 1_000_000
UNLIKELY = 1e-4


@numba.njit
def stream(key, count):
    return np.array([uniform(key, index) for index in range(count)])


@numba.njit
def sigmoids(inputs):
    return np.array([sigmoid(value) for value in inputs])


def is_uniform_in_the_square(first, second):
    counts = np.histogram2d(first, second, bins=64, range=[(0, 1)] * 2)[0]
    return UNLIKELY < stats.chisquare(counts.ravel()).pvalue < 1 - UNLIKELY


def test_keys_are_splitmix64():
    # The first outputs of Vigna's reference generator, seeded with 0.
    expected = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [split_key(0, index) for index in range(3)] == expected


@pytest.mark.parametrize("seed", range(4))
def test_numbers_are_uniform_into_the_tails(seed):
    numbers = stream(split_key(seed, 0), COUNT).astype(float)
    assert numbers.min() > 0
    assert numbers.max() < 1
    assert stats.kstest(numbers, "uniform").pvalue > UNLIKELY
    for tail in (numbers < 1e-3, numbers > 1 - 1e-3):
        assert stats.binomtest(int(tail.sum()), COUNT, 1e-3).pvalue > UNLIKELY


@pytest.mark.parametrize("lag", [1, 2, 8, 64, 500, 784, 4096, 65536])
def test_numbers_in_a_stream_are_independent(lag):
    pairs = stream(split_key(1, 0), 2 * lag * (COUNT // 2 // lag)).reshape(-1, 2, lag)
    assert is_uniform_in_the_square(pairs[:, 0].ravel(), pairs[:, 1].ravel())


def test_streams_are_independent_of_each_other():
    streams = [stream(split_key(seed, block), COUNT) for seed in (0, 1) for block in (0, 1)]
    assert all(is_uniform_in_the_square(a, b) for a, b in itertools.combinations(streams, 2))


def test_one_position_is_independent_from_batch_to_batch():
    numbers = np.array([uniform(split_key(5, batch), 3) for batch in range(100_000)])
    assert is_uniform_in_the_square(numbers[::2], numbers[1::2])


def test_every_permutation_is_as_likely():
    order, seen = np.empty(4, np.int64), []
    for epoch in range(24_000):
        shuffle(order, split_key(0, epoch))
        seen.append(tuple(order))
    counts = [seen.count(permutation) for permutation in itertools.permutations(range(4))]
    assert sum(counts) == len(seen)
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_the_sigmoid_is_accurate_to_float32():
    inputs = np.linspace(-30, 30, 2_000_001, dtype=np.float32)
    ours, exact = sigmoids(inputs), expit(inputs.astype(float))
    assert np.abs(ours - exact).max() < 2e-7
    assert np.abs(ours / exact - 1).max() < 2e-6


def test_the_sigmoid_saturates():
    for size in (31, 89, 1000, 1e38, np.inf):
        assert sigmoid(np.float32(size)) == 1
        assert 0 <= sigmoid(np.float32(-size)) < 1e-13


def test_softplus_is_accurate_to_float32():
    inputs = np.linspace(-30, 30, 200_001, dtype=np.float32)
    ours, exact = np.array([*map(softplus, inputs)]), np.logaddexp(0, inputs.astype(float))
    assert np.abs(ours / exact - 1).max() < 2e-6
    assert np.abs(ours - exact)[inputs < 1].max() < 2e-7
    assert softplus(np.float32(1e30)) == np.float32(1e30)
    assert 0 <= softplus(np.float32(-1e30)) < 1e-13
    assert np.isnan(softplus(np.float32("nan")))
