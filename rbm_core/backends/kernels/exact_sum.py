"""The exact log Z with no exp or log in the inner loop.

Σⱼ softplus(aⱼ) is log Πⱼ(1 + e^aⱼ), and e^aⱼ is a product of one factor from each of three parts of
the visible state. With the factors tabulated, a term costs a multiply-add and a multiply. The
innermost part's states lie side by side in the registers.
"""

import math

import numpy as np
from numpy import float64, int64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import views
from rbm_core.backends.kernels.compilation import allocating_routine, kernel, routine
from rbm_core.backends.kernels.lanes import filled, load, multiply_add, store, times
from rbm_core.measures import exact_sum
from rbm_core.model.equations import Parameters

Doubles = NDArray[float64]

INNER_UNITS, MIDDLE_UNITS = 5, 6
LANES = 2**INNER_UNITS
MAX_EXPONENT = 700.0  # e⁷⁰⁹ is the largest float64
MANTISSA_BITS, EXPONENT_BIAS = 52, 1023


def exact_log_z(model: Parameters) -> float:
    """As `rbm_core.measures.exact_sum.exact_log_z`, which takes over where e^a could overflow."""
    weights, visible_bias, hidden_bias = views(model)
    if len(visible_bias) > len(hidden_bias):
        weights, visible_bias, hidden_bias = weights.T, hidden_bias, visible_bias
    log_z = _log_z(
        *(np.ascontiguousarray(a, float64) for a in (weights, visible_bias, hidden_bias))
    )
    return exact_sum.exact_log_z(model) if math.isnan(log_z) else log_z


@kernel
def _log_z(weights: Doubles, visible_bias: Doubles, hidden_bias: Doubles) -> float:
    """NaN where e^a could overflow."""
    ceilings = np.empty(len(hidden_bias))  # of each softplus
    for j in range(len(hidden_bias)):
        reach, highest = abs(hidden_bias[j]), hidden_bias[j]
        for i in range(len(weights)):
            reach, highest = reach + abs(weights[i, j]), highest + max(weights[i, j], 0)
        if not reach < MAX_EXPONENT:
            return np.nan
        ceilings[j] = max(highest, 0) + np.log(2.0)
    low = min(INNER_UNITS, len(weights))
    high = min(low + MIDDLE_UNITS, len(weights))
    by_state, inner_biases = _table(weights[:low], visible_bias[:low])
    middle, middle_biases = _table(weights[low:high], visible_bias[low:high])
    inner, outer = np.zeros((len(hidden_bias), LANES)), np.empty(len(hidden_bias))
    for state in range(len(by_state)):
        for j in range(len(hidden_bias)):
            inner[j, state] = by_state[state, j]
    mantissas, exponents = np.empty(LANES), np.empty(LANES, int64)
    largest, total = -np.inf, 0.0  # Z so far is total · e^largest
    for number in range(2 ** (len(weights) - high)):
        outer_bias = _factors(weights[high:], visible_bias[high:], hidden_bias, number, outer)
        for between in range(len(middle)):
            _products(outer, middle[between], inner, ceilings, mantissas, exponents)
            for state in range(len(by_state)):
                bias = outer_bias + middle_biases[between] + inner_biases[state]
                level = bias + np.log(2.0) * exponents[state]
                if level > largest:
                    largest, total = level, total * np.exp(largest - level)
                total += mantissas[state] * np.exp(level - largest)
    return float(largest + np.log(total))


@allocating_routine
def _table(weights: Doubles, bias: Doubles) -> tuple[Doubles, Doubles]:
    """exp(xᵀW) and bᵀx, for each state x of these units."""
    factors, terms = np.ones((2 ** len(bias), weights.shape[1])), np.zeros(2 ** len(bias))
    for unit in range(len(bias)):
        for state in range(2**unit):
            terms[2**unit + state] = terms[state] + bias[unit]
        for j in range(weights.shape[1]):
            factor = np.exp(weights[unit, j])
            for state in range(2**unit):
                factors[2**unit + state, j] = factors[state, j] * factor
    return factors, terms


@routine
def _factors(
    weights: Doubles, bias: Doubles, hidden_bias: Doubles, number: int, out: Doubles
) -> float:
    """Write exp(c + xᵀW) and give bᵀx, for the state x whose bits make `number`."""
    out[:], term = 0, 0.0
    for unit in range(len(bias)):
        if number >> unit & 1:
            term += bias[unit]
            for j in range(len(out)):
                out[j] += weights[unit, j]
    for j in range(len(out)):
        out[j] = np.exp(out[j] + hidden_bias[j])
    return term


@routine
def _products(
    outer: Doubles,
    middle: Doubles,
    inner: Doubles,
    ceilings: Doubles,
    mantissas: Doubles,
    exponents: NDArray[int64],
) -> None:
    """Πⱼ(1 + outer[j] · middle[j] · inner[j, t]) for each t, as mantissa · 2^exponent."""
    ones, room = filled(1.0, LANES), MAX_EXPONENT
    product, exponents[:] = ones, 0
    for j in range(len(outer)):
        if ceilings[j] > room:
            store(mantissas, 0, product)
            _take_exponents(mantissas, exponents)
            product, room = load(mantissas, 0, ones), MAX_EXPONENT
        room -= ceilings[j]
        terms = multiply_add(outer[j] * middle[j], load(inner, j * LANES, ones), ones)
        product = times(product, terms)
    store(mantissas, 0, product)
    _take_exponents(mantissas, exponents)


@routine
def _take_exponents(values: Doubles, exponents: NDArray[int64]) -> None:
    """Bring each value to between 1 and 2."""
    for t in range(LANES):
        bits = float64(values[t]).view(int64)
        exponent = (bits >> MANTISSA_BITS) - EXPONENT_BIAS
        values[t] = int64(bits - (exponent << MANTISSA_BITS)).view(float64)
        exponents[t] += exponent
