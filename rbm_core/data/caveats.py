"""Warnings that go with a sweep's results, where held-out rows may give misleading scores."""

import numpy as np
from numpy.typing import NDArray

from rbm_core.errors import InputError

Texts = NDArray[np.str_] | None

NOUNS = {"valid": "validation", "test": "test"}


def of_classes(train: Texts, held_out: Texts, split: str) -> tuple[str, ...]:
    """Warn of classes that only the training labels have, or only the held-out ones.

    Raises:
        InputError: If the two have no class in common.
    """
    if train is None or held_out is None or not len(held_out):
        return ()
    noun = NOUNS[split]
    unseen = np.setdiff1d(held_out, train).tolist()
    if len(unseen) == len(np.unique(held_out)):
        raise InputError(
            f"data.{split}: no {noun} row has a class of the training rows ({unseen[0]!r} against "
            f"{str(train[0])!r}). Spell the labels alike, or check data.split.group."
        )
    notes = []
    if unseen:
        notes.append(f"No training row has {_named(unseen)}, so such {noun} rows count as errors.")
    if absent := np.setdiff1d(train, held_out).tolist():
        notes.append(f"No {noun} row has {_named(absent)}, so the {noun} error leaves it out.")
    return tuple(notes)


def of_shared(kind: str, train: Texts, held_out: Texts, split: str, fix: str) -> tuple[str, ...]:
    """Warn of ids or groups, as `kind` calls them, that are in training and held-out rows.

    Rows that merely have equal values are no sign of a leak, since small state spaces repeat.
    """
    if train is None or held_out is None:
        return ()
    shared = np.intersect1d(train, held_out)
    if not len(shared):
        return ()
    return (
        f"{len(shared):,} {kind}, such as {str(shared[0])!r}, occur in both the training and the "
        f"{NOUNS[split]} rows, so the {NOUNS[split]} scores may be too good. {fix}",
    )


def _named(classes: list[str]) -> str:
    return f"the class {classes[0]!r}" + (
        f" (or {len(classes) - 1} more)" if len(classes) > 1 else ""
    )
