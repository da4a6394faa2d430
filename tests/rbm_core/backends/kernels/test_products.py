import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rbm_core.backends.kernels import products
from rbm_core.backends.kernels.products import affine, is_sparse, new_workspace

MARGIN = 80  # more than any vector
UNTOUCHED = 12345


@numba.njit
def multiply(rows, matrix, is_transposed, bias, out):
    affine(rows, matrix, is_transposed, bias, out, new_workspace())


@numba.njit
def takes_the_sparse_way(rows):
    first = rows[:, : products.DEPTH]
    return is_sparse(len(rows), first.shape[1], np.count_nonzero(first))


def between_nans(values, margin=np.nan):
    """A read beyond the array spoils the result."""
    whole = np.full(values.size + 2 * MARGIN, margin, np.float32)
    whole[MARGIN:-MARGIN] = values.ravel()
    return whole[MARGIN:-MARGIN].reshape(values.shape)


def product(rows, matrix, bias, is_transposed=False):
    out = between_nans(np.full((len(rows), len(bias)), np.nan), UNTOUCHED)
    matrix = matrix.T if is_transposed else matrix
    multiply(between_nans(rows), between_nans(matrix), is_transposed, between_nans(bias), out)
    assert (out.base[:MARGIN] == UNTOUCHED).all()
    assert (out.base[-MARGIN:] == UNTOUCHED).all()
    return out


def operands(count, terms, columns, density):
    random = np.random.default_rng(0)
    rows = random.random((count, terms)) * (random.random((count, terms)) < density)
    return rows, random.normal(size=(terms, columns)), random.normal(size=columns)


@given(
    st.integers(0, 9), st.integers(1, 300), st.integers(1, 200), st.sampled_from([0, 0.02, 0.3, 1])
)
@example(600, 97, 65, 0.05)
@example(257, 96, 64, 1)
@example(5, 193, 7, 1)
@example(5, 3, 15, 1)
@example(5, 100, 31, 1)
@example(19, 200, 8, 1)
@example(19, 200, 16, 1)
@example(19, 200, 32, 1)
def test_any_shape_and_density(count, terms, columns, density):
    rows, matrix, bias = operands(count, terms, columns, density)
    for is_transposed in (False, True):
        found = product(rows, matrix, bias, is_transposed)
        np.testing.assert_allclose(found, rows @ matrix + bias, atol=3e-5)


def test_a_row_gets_the_same_bits_on_the_sparse_and_the_dense_way():
    sparse, matrix, bias = operands(20, 250, 150, 0.1)
    crowded = np.vstack([sparse, np.ones((100, 250))])
    assert takes_the_sparse_way(sparse)
    assert not takes_the_sparse_way(crowded)
    assert np.array_equal(product(sparse, matrix, bias), product(crowded, matrix, bias)[:20])


def test_the_products_are_right_on_a_processor_without_avx():
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    test = f"{__file__}::{test_any_shape_and_density.__name__}"
    subprocess.run([sys.executable, "-m", "pytest", test], env=os.environ | plain, check=True)


def test_a_routine_refuses_a_call_from_python():
    with pytest.raises(TypeError, match="only compiled code can call new_workspace"):
        new_workspace()
