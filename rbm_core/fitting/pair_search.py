"""Which rows the Bhattacharyya term pairs. A table has a row of training indices for each row."""

import numpy as np
import torch
from numpy.typing import NDArray

from rbm_core.data.dataset import Rows
from rbm_core.data.neighbours import NeighbourSearch
from rbm_core.model.equations import Parameters, hidden_inputs
from rbm_core.model.tensors import rows_on
from rbm_core.system.blocks import RowArray


class OtherClasses:
    """For each row, all the training rows of other classes, as `PairTable` holds them."""

    def __init__(self, rows: Rows, train: Rows) -> None:
        order = np.argsort(train.classes, kind="stable")
        own_start, own_end = (
            np.searchsorted(train.classes[order], rows.classes, side) for side in ("left", "right")
        )
        # A run goes from the end of the row's own class, once around, to that class's start.
        self.pool = np.tile(order, 2)
        self.runs = np.stack([own_end, len(order) - (own_end - own_start)], axis=1)

    def draw(self, count: int, seed: int) -> NDArray[np.int64]:
        """`count` partners for each row, drawn with equal chances."""
        bits = np.random.PCG64(seed).random_raw((len(self.runs), count)) >> np.uint64(1)
        starts, lengths = self.runs[:, :1], self.runs[:, 1:]
        # Draws count from the lowest class. Changing that would change the pairs of stored curves.
        places = (bits.astype(np.int64) % lengths + len(self.pool) // 2 - starts) % lengths
        return np.asarray(self.pool[starts + places])


def hard_pairs(model: Parameters, rows: Rows, train: Rows, k: int) -> NDArray[np.int64]:
    """Each row's k nearest training rows of other classes, in the model's hidden space."""
    candidates = _angles(model, train.values)
    search = NeighbourSearch(candidates, train.classes, np.float32)  # it is done many times
    own = candidates if rows is train else _angles(model, rows.values)
    return search.nearest(own, rows.classes, k)


def _angles(model: Parameters, values: RowArray) -> NDArray[np.float32]:
    """θ = arcsin √E[h|x], centred. Log overlap is Σ log cos(θ − θ′), or about −‖θ − θ′‖² / 2."""
    a = hidden_inputs(model, rows_on(model.weights.device, values))
    # A model that has diverged is still asked, until its next point is measured.
    return (torch.atan(torch.exp(a / 2)) - torch.pi / 4).nan_to_num().cpu().numpy()
