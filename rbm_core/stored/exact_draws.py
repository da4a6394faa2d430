"""Exact samples of a model whose smaller layer has few enough states to list, without torch."""

import numpy as np
from scipy.special import expit, softmax

from rbm_core.data.layers import Layer, free_energies
from rbm_core.stored import gibbs_chains
from rbm_core.stored.gibbs_chains import FairDraws
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray, row_blocks

MOST_TERMS = 5_000_000  # states of the smaller layer × units of the larger


def is_small(stored: StoredModel) -> bool:
    smaller, larger = sorted(stored.arrays[0].shape)
    return bool(2**smaller * larger <= MOST_TERMS)


def draw_exactly(stored: StoredModel, count: int, seed: int) -> FairDraws:
    random, (weights, visible_bias, hidden_bias) = np.random.default_rng(seed), stored.arrays
    if len(visible_bias) <= len(hidden_bias):
        starts = _listed(stored.arrays, count, random)
    else:
        h = _listed((weights.T, hidden_bias, visible_bias), count, random)
        starts = expit(h @ weights.T.astype(np.float32) + visible_bias.astype(np.float32))
    return FairDraws(gibbs_chains.draw(stored.layers, starts, 1, random), count)


def _listed(layer: Layer, count: int, random: np.random.Generator) -> RowArray:
    """Draws of the layer's visible units, from the list of all their states."""
    units, others = layer[0].shape
    states = (np.arange(2**units)[:, None] >> np.arange(units) & 1).astype(np.uint8)
    energies = [free_energies(layer, states[block]) for block in row_blocks(states.shape, others)]
    return np.asarray(random.choice(states, count, p=softmax(-np.concatenate(energies))))
