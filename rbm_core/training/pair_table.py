"""The rows that each training row may be paired with, in the form that an update draws from."""

from typing import NamedTuple

import torch
from torch import Tensor


class PairTable(NamedTuple):
    """Each row's possible partners in the Bhattacharyya term, as a run of entries of `pool`.

    Runs may overlap, so even the pairs of each row with all other classes take little memory.
    """

    pool: Tensor  # indices of training rows
    runs: Tensor  # rows × 2: where each row's run starts, and its length

    @classmethod
    def of_table(cls, table: Tensor) -> "PairTable":
        """From rows × k indices. The pool shares the memory of a contiguous table."""
        rows, k = table.shape
        starts = k * torch.arange(rows, device=table.device)
        return cls(table.reshape(-1), torch.stack([starts, torch.full_like(starts, k)], 1))

    @classmethod
    def none(cls, device: torch.device | str) -> "PairTable":
        return cls.of_table(torch.zeros(0, 0, dtype=torch.int64, device=device))

    def pick(self, rows: Tensor, draws: Tensor) -> Tensor:
        """One partner for each of these rows, chosen by its uniform number in `draws`."""
        starts, lengths = self.runs[rows].unbind(1)
        return self.pool[starts + (draws.double() * lengths).long()]
