"""Features and free energies of trained RBMs, in NumPy, for code that must not import torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.system.blocks import RowArray, row_blocks

Layer = tuple[NDArray[Any], ...]
"""Weights (visible × hidden), the visible bias and the hidden bias."""


def features(layers: Sequence[Layer], rows: RowArray) -> RowArray:
    """Pass rows up a stack, taking E[h|x] in each layer. With no layers, return the rows."""
    from scipy.special import expit  # slow to import

    for weights, _, hidden_bias in layers:
        inputs = np.empty((len(rows), len(hidden_bias)), np.float32)
        for block in row_blocks(rows.shape):
            np.matmul(rows[block], weights.astype(np.float32), out=inputs[block])
        inputs += hidden_bias.astype(np.float32)
        rows = expit(inputs, out=inputs)
    return rows


def free_energies(layer: Layer, x: RowArray) -> NDArray[np.float64]:
    """F(x) for each row, where P(x) = exp(−F(x)) / Z."""
    weights, visible_bias, hidden_bias = (array.astype(np.float64) for array in layer)
    return np.asarray(-(x @ visible_bias) - np.logaddexp(0, x @ weights + hidden_bias).sum(1))
