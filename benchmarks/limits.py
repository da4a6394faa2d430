"""How near each kernel comes to what one core can do, at MNIST's sizes.

A limit is the time of the kernel's unavoidable arithmetic at the core's peak rate, which a loop of
multiply-adds in registers finds in the same turn. The update of W is bound by memory instead, so
its limit is NumPy adding one array of that size to another.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import cast

import numba
import numpy as np
import torch
from numpy import float32, uint64
from turns import Table, Target, medians, ratios, seconds, take_turns

from rbm_core.backends.backend import KERNELS
from rbm_core.backends.kernels import ascent
from rbm_core.backends.kernels.arrays import Floats
from rbm_core.backends.kernels.compilation import Function
from rbm_core.backends.kernels.lanes import filled, load, multiply_add, store, times
from rbm_core.backends.kernels.products import DENSE_LANES, affine, new_workspace
from rbm_core.backends.kernels.units import sample
from rbm_core.model.equations import Parameters
from rbm_core.system.threads import one_thread

VISIBLE, HIDDEN = 784, 500
TURNS, REPEATS = 9, 50
PEAK_LANES = 6 * DENSE_LANES  # twelve registers, so that no multiply-add waits for another
THIRD = PEAK_LANES // 3
PEAK_STEPS = 5_000_000
# Vector instructions for each unit drawn: the generator's 19, the sigmoid's 20, and the comparison.
SAMPLE_OPERATIONS = 41
RANDOM = np.random.default_rng(0)


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(function))


@compiled
def _only_multiply_adds(values: Floats) -> None:
    third = filled(float32(0), THIRD)
    a, b, c = load(values, 0, third), load(values, 1, third), load(values, 2, third)
    for _ in range(PEAK_STEPS):
        factor = values[0]
        a, b, c = multiply_add(factor, a, a), multiply_add(factor, b, b), multiply_add(factor, c, c)
    store(values, 0, times(a, times(b, c)))


@compiled
def _products(rows: Floats, matrix: Floats, is_transposed: bool, bias: Floats, out: Floats) -> None:
    space = new_workspace()
    for repeat in range(len(rows)):
        affine(rows[repeat], matrix, is_transposed, bias, out, space)


@compiled
def _samples(inputs: Floats) -> None:
    for repeat in range(REPEATS):
        sample(inputs, uint64(repeat), 0)


@compiled
def _ascents(weights: Floats, gradient: Floats) -> None:
    move, unused = (
        ascent.Move(float32(0.01), float32(0.05), float32(0), float32(0)),
        np.empty(0, float32),
    )
    for _ in range(REPEATS):
        ascent.ascend(weights, unused, unused, gradient, move, float32(1e-4))


def floats(*shape: int) -> Floats:
    return torch.tensor(RANDOM.random(shape), dtype=torch.float32).numpy()  # aligned, as W is


def at_peak(operations: float) -> float:
    started = time.perf_counter()
    _only_multiply_adds(np.zeros(PEAK_LANES, float32))
    return (time.perf_counter() - started) * operations / (PEAK_STEPS * PEAK_LANES)


def compare(
    table: Table, title: str, work: Callable[[], object], limit: Callable[[], float], repeats: int
) -> None:
    sides = {"kernel": lambda: seconds(work) / repeats, "limit": limit}
    taken = take_turns(sides, TURNS)
    shares = [100 * share for share in ratios(taken["limit"], taken["kernel"])]
    table.row(title, shares, Target(unit="%"), medians(taken))


def compare_product(table: Table, count: int, density: float, *, is_down: bool) -> None:
    terms, columns = (HIDDEN, VISIBLE) if is_down else (VISIBLE, HIDDEN)
    rows = (floats(REPEATS, count, terms) < density).astype(float32)
    operands = rows, floats(VISIBLE, HIDDEN), is_down, floats(columns), floats(count, columns)
    title = f"{count} rows, {density:.0%} on, times {'Wᵀ' if is_down else 'W'}"
    limit = partial(at_peak, np.count_nonzero(rows) * columns / REPEATS)
    compare(table, title, partial(_products, *operands), limit, REPEATS)


def main() -> None:
    table = Table()
    for count, density, is_down in [
        (100, 1.0, False),
        (100, 0.13, False),
        (100, 0.3, True),
        (10, 0.13, False),
        (10, 0.2, True),
    ]:
        compare_product(table, count, density, is_down=is_down)

    inputs = floats(100, VISIBLE)
    limit = partial(at_peak, SAMPLE_OPERATIONS * inputs.size / 2)  # four pipes, of which two do FMA
    compare(table, "Drawing 100×784 units", partial(_samples, inputs), limit, REPEATS)

    weights, gradient = floats(VISIBLE * HIDDEN), floats(VISIBLE * HIDDEN)

    def added() -> float:
        return (
            seconds(lambda: [np.add(weights, gradient, weights) for _ in range(REPEATS)]) / REPEATS
        )

    compare(table, "The update of W", partial(_ascents, weights, gradient), added, REPEATS)

    shapes = (VISIBLE, 20), (VISIBLE,), (20,)
    model = Parameters(*(torch.tensor(RANDOM.normal(size=shape)) for shape in shapes))
    limit = partial(at_peak, 4 * VISIBLE * 2**20)  # two operations a term, in half as many lanes
    compare(table, "Exact log Z, 784×20", partial(KERNELS.exact_log_z, model), limit, 1)
    print(f"\nThe core's peak is {2 / at_peak(1e9):.0f} GFLOPS in float32.")


if __name__ == "__main__":
    with one_thread():
        main()
