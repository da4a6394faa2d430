"""Seeded splits into training, validation and test rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.source import Source


@dataclass(frozen=True)
class Shares:
    valid: float
    test: float
    seed: int


def assign_splits(source: Source, shares: Shares) -> NDArray[np.str_]:
    """Each row's split. Groups stay together. Without groups, each class is split alike."""
    rows = len(source.values)
    if source.is_whole_distribution:
        return np.full(rows, "train")
    random = np.random.default_rng(shares.seed)
    if source.groups is not None:
        groups, group_of_row = np.unique(source.groups, return_inverse=True)
        return _deal(len(groups), shares, random)[group_of_row]
    splits = np.full(rows, "train")
    classes = np.zeros(rows) if source.labels is None else source.labels
    # In order of first appearance, so that renaming the classes changes nothing.
    for first in sorted(np.unique(classes, return_index=True)[1]):
        members = classes == classes[first]
        splits[members] = _deal(int(members.sum()), shares, random)
    return splits


def _deal(count: int, shares: Shares, random: np.random.Generator) -> NDArray[np.str_]:
    """Shuffled split names, of which at least one is "train"."""
    valid = min(round(count * shares.valid), count - 1)
    test = min(round(count * shares.test), count - 1 - valid)
    names = np.repeat(["test", "valid", "train"], [test, valid, count - valid - test])
    return names[random.permutation(count)]
