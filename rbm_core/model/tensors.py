"""Rows as tensors, without copying the whole set or turning its bytes into floats."""

import warnings

import torch
from torch import Tensor

from rbm_core.system.blocks import RowArray, row_blocks


def rows_on(device: str | torch.device, rows: RowArray) -> Tensor:
    """The rows as a tensor. On the CPU it shares their memory, so nothing may write to it."""
    with warnings.catch_warnings(action="ignore"):  # Ray's shared arrays are read-only
        return torch.from_numpy(rows).to(device)


def unit_sums(x: Tensor) -> Tensor:
    sums = [x[block].float().sum(0) for block in row_blocks(x.shape)]
    return torch.stack(sums).sum(0)
