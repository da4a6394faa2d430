"""Seeded splits into training, validation and test rows."""

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.source import Sizes, Source
from rbm_core.errors import InputError

SPLITS = ("test", "valid", "train", "unused")


def assign_splits(source: Source, sizes: Sizes, seed: int) -> NDArray[np.str_]:
    """Name the split of each of `source.cases()`, as one of `SPLITS`.

    Groups stay together. Without groups, the split is stratified by class.
    """
    cases = source.cases()
    rows = len(cases)
    if source.is_whole_distribution:
        return np.full(rows, "train")
    if sizes.test == "standard" and not source.standard_test_rows:
        raise InputError(
            f"data.split.test: {source.name} has no standard test rows. Give a share, such as 0.2, "
            "a number of rows, or a file as data.test."
        )
    random = np.random.default_rng(seed)
    if source.groups is not None:
        groups, group_of_row = np.unique(source.groups[cases], return_inverse=True)
        return _stratified(np.zeros(len(groups)), sizes, random, "groups")[group_of_row]
    classes = np.zeros(rows) if source.labels is None else source.labels[cases]
    if sizes.test != "standard":
        return _stratified(classes, sizes, random, "rows")
    others = _stratified(classes[: -source.standard_test_rows], sizes, random, "rows")
    return np.concatenate([others, np.full(source.standard_test_rows, "test")])


def _stratified(
    classes: NDArray[np.generic], sizes: Sizes, random: np.random.Generator, noun: str
) -> NDArray[np.str_]:
    """Split items at random, stratified by class. `noun` is what messages call the items."""
    # In order of first appearance, so that renaming the classes changes nothing.
    members = [
        classes == classes[first] for first in sorted(np.unique(classes, return_index=True)[1])
    ]
    left = np.array([mask.sum() for mask in members])
    totals, counts = left.copy(), {}

    def take(split: str, size: float, room: NDArray[np.int64]) -> NDArray[np.int64]:
        if size < 1:
            return np.asarray(np.minimum(np.round(totals * size).astype(np.int64), room))
        if size > room.sum():
            raise InputError(
                f"data.split.{split}: {size:,.0f} {noun} are more than the {room.sum():,} that are "
                f"left of {totals.sum():,}. Ask for fewer, or make another split smaller."
            )
        return _apportion(int(size), totals, room)

    # Every class keeps a training row.
    for split, size in ("valid", sizes.valid), ("test", sizes.test):
        counts[split] = take(split, 0 if size == "standard" else float(size), left - 1)
        left = left - counts[split]
    counts["train"] = take("train", sizes.train, left) if sizes.train else left
    if not counts["train"].all():
        raise InputError(
            f"data.split.train: with {sizes.train:,} {noun}, a small class gets none. Raise it."
        )
    counts["unused"] = left - counts["train"]
    splits = np.full(len(classes), "unused")
    for index, mask in enumerate(members):
        names = np.repeat(SPLITS, [counts[split][index] for split in SPLITS])
        splits[mask] = names[random.permutation(len(names))]
    return splits


def _apportion(count: int, totals: NDArray[np.int64], room: NDArray[np.int64]) -> NDArray[np.int64]:
    """Share `count` out in proportion to `totals`, by largest remainders, within `room`."""
    fair = count * totals / totals.sum()
    given = np.minimum(fair.astype(np.int64), room)
    for _ in range(count - given.sum()):
        given[np.argmax(np.where(given < room, fair - given, -np.inf))] += 1
    return np.asarray(given)
