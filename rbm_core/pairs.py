"""Which rows the Bhattacharyya term pairs. A table has a row of training indices for each row."""

import numpy as np
import torch
from numpy.typing import NDArray

from rbm_core.blocks import Units
from rbm_core.data.dataset import Rows
from rbm_core.data.neighbours import NeighbourSearch
from rbm_core.model import Parameters, hidden_inputs
from rbm_core.tensors import rows_on


class OtherClasses:
    """Draws partners evenly from all the training rows of other classes."""

    def __init__(self, rows: Rows, train: Rows) -> None:
        self._order = np.argsort(train.classes, kind="stable")
        ordered = train.classes[self._order]
        self._first = np.searchsorted(ordered, rows.classes)[:, None]
        self._own = np.searchsorted(ordered, rows.classes, side="right")[:, None] - self._first

    def draw(self, count: int, seed: int) -> NDArray[np.int64]:
        bits = np.random.PCG64(seed).random_raw((len(self._first), count)) >> np.uint64(1)
        place = bits.astype(np.int64) % (len(self._order) - self._own)
        return np.asarray(self._order[place + self._own * (place >= self._first)])


def hard_pairs(model: Parameters, rows: Rows, train: Rows, k: int) -> NDArray[np.int64]:
    """Each row's k nearest training rows of other classes, in the model's hidden space."""
    candidates = _angles(model, train.values)
    search = NeighbourSearch(candidates, train.classes, np.float32)  # it is done many times
    own = candidates if rows is train else _angles(model, rows.values)
    return search.nearest(own, rows.classes, k)


def _angles(model: Parameters, values: Units) -> NDArray[np.float32]:
    """θ = arcsin √E[h|x], centred. Log overlap is Σ log cos(θ − θ′), or about −‖θ − θ′‖² / 2."""
    a = hidden_inputs(model, rows_on(model.weights.device, values))
    # A model that has diverged is still asked, until its next point is measured.
    return (torch.atan(torch.exp(a / 2)) - torch.pi / 4).nan_to_num().cpu().numpy()
