"""A stack of trained RBMs, as a map from rows to features. It needs no torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.system.blocks import RowArray, row_blocks

Layer = tuple[NDArray[Any], ...]
"""Weights (visible × hidden), the visible bias and the hidden bias."""


def features(layers: Sequence[Layer], rows: RowArray) -> RowArray:
    """E[h|x] of each layer in turn, from the lowest. With no layers, the rows themselves."""
    from scipy.special import expit  # slow to import

    for weights, _, hidden_bias in layers:
        inputs = np.empty((len(rows), len(hidden_bias)), np.float32)
        for block in row_blocks(rows.shape):
            np.matmul(rows[block], weights.astype(np.float32), out=inputs[block])
        inputs += hidden_bias.astype(np.float32)
        rows = expit(inputs, out=inputs)
    return rows


def free_energies(layer: Layer, x: RowArray) -> NDArray[np.float64]:
    weights, visible_bias, hidden_bias = (array.astype(np.float64) for array in layer)
    return np.asarray(-(x @ visible_bias) - np.logaddexp(0, x @ weights + hidden_bias).sum(1))
