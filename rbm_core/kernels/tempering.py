"""AIS's walk on the CPU, as `rbm_core.tempering` makes it. Arrays are units × chains."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import float32, float64, uint64
from numpy.typing import NDArray
from torch import Tensor

from rbm_core.kernels.arrays import Arrays, Floats, views
from rbm_core.kernels.columns import add_bias_term, add_softplus_change, sample_columns
from rbm_core.kernels.compilation import kernel
from rbm_core.kernels.elementwise import split_key
from rbm_core.model import Parameters


def temper(
    model: Parameters, base_bias: Tensor, x: Tensor, betas: Sequence[float], seed: int
) -> tuple[Tensor, Tensor]:
    """As `rbm_core.tempering.temper`."""
    states, log_weights = x.numpy().T.copy(), np.zeros(len(x))
    _walk(views(model), base_bias.numpy(), states, log_weights, np.array(betas), uint64(seed))
    return torch.from_numpy(states.T.copy()), torch.from_numpy(log_weights)


@kernel
def _walk(
    model: Arrays,
    base_bias: Floats,
    states: Floats,
    log_weights: NDArray[float64],
    betas: NDArray[float64],
    seed: uint64,
) -> None:
    weights, visible_bias, hidden_bias = model
    bias_change = visible_bias - base_bias
    before = np.empty((len(hidden_bias), len(log_weights)), float32)
    after = np.empty_like(before)
    for step in range(len(betas) - 1):
        old, new = float32(betas[step]), float32(betas[step + 1])
        np.dot(weights.T, states, after)
        for j in range(after.shape[0]):
            for m in range(after.shape[1]):
                a = after[j, m] + hidden_bias[j]
                before[j, m], after[j, m] = old * a, new * a
        add_bias_term(states, bias_change, float64(new) - float64(old), log_weights)
        add_softplus_change(before, after, log_weights)
        sample_columns(after, split_key(seed, 2 * step))
        np.dot(weights, after, states)
        for i in range(states.shape[0]):
            bias = base_bias[i] + new * bias_change[i]
            for m in range(states.shape[1]):
                states[i, m] = bias + new * states[i, m]
        sample_columns(states, split_key(seed, 2 * step + 1))
