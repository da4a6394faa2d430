"""The exact log Z with no exp or log in the inner loop.

Σⱼ softplus(aⱼ) is log Πⱼ(1 + e^aⱼ), and e^aⱼ is a product of one factor from each half of the
visible state. With both tabulated, a term costs a multiply-add and a multiply.
"""

import numpy as np
from numpy.typing import NDArray

from rbm_core import partition
from rbm_core.kernels.compilation import kernel
from rbm_core.model import Parameters

Doubles = NDArray[np.float64]

MAX_EXPONENT = 700.0  # e⁷⁰⁹ is the largest float64


def exact_log_z(model: Parameters) -> float:
    """As `rbm_core.partition.exact_log_z`, which takes over where e^a could overflow."""
    weights, visible_bias, hidden_bias = (t.numpy() for t in partition.smaller_layer_first(model))
    if not (np.abs(weights).sum(0) + np.abs(hidden_bias)).max() < MAX_EXPONENT:
        return partition.exact_log_z(model)
    half = len(visible_bias) // 2
    outer, inner = _all_states(half), _all_states(len(visible_bias) - half)
    terms = _sum_softplus(
        np.exp(outer @ weights[:half] + hidden_bias), np.exp(weights[half:].T @ inner.T)
    )
    terms += (outer @ visible_bias[:half])[:, None] + inner @ visible_bias[half:]
    largest = terms.max()
    return float(largest + np.log(np.exp(terms - largest).sum()))


def _all_states(units: int) -> Doubles:
    return ((np.arange(2**units)[:, None] >> np.arange(units)) & 1).astype(np.float64)


@kernel
def _sum_softplus(outer: Doubles, inner: Doubles) -> Doubles:
    """result[s, t] = Σⱼ log(1 + outer[s, j] · inner[j, t])."""
    units, states = inner.shape
    ceilings = np.array([inner[j].max() for j in range(units)])
    result = np.zeros((len(outer), states))
    product = np.ones(states)
    for s in range(len(outer)):
        exponent = 0.0  # an upper bound on log(product)
        for j in range(units):
            factor = outer[s, j]
            growth = np.log1p(factor * ceilings[j])
            if exponent + growth > MAX_EXPONENT:
                _take_logs(product, result[s])
                exponent = 0.0
            exponent += growth
            for t in range(states):
                product[t] *= 1 + factor * inner[j, t]
        _take_logs(product, result[s])
    return result


@kernel
def _take_logs(product: Doubles, total: Doubles) -> None:
    for t in range(len(product)):
        total[t] += np.log(product[t])
        product[t] = 1
