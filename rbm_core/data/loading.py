"""From a source's name to a dataset for training, or to rows for a trained model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.built_in import BUILT_IN
from rbm_core.data.coding import Coding, recognise_range, to_units
from rbm_core.data.columns import assign_columns, is_labels_file
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.data.files import read_table
from rbm_core.data.source import Binarize, Reading, Source, ValueRange
from rbm_core.data.splitting import Shares, assign_splits
from rbm_core.errors import InputError, did_you_mean

# Rows on a scale this wide don't all stay within 0..1 by chance.
WIDE_RANGE = 16

_Part = tuple[NDArray[np.float32], NDArray[np.str_] | None]  # values and labels


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    splits: NDArray[np.str_]  # of each source row
    classes: list[str] | None  # what the label numbers stand for
    is_whole_distribution: bool
    notes: tuple[str, ...]


def read_source(
    name: str, reading: Reading, key: str = "data.source", known: Coding | None = None
) -> Source:
    if name not in BUILT_IN:
        path = Path(name)
        if not path.exists() and not path.suffix:
            raise InputError(
                f"{key}: {path.name!r} is neither a file nor a built-in source."
                f"{did_you_mean(path.name, BUILT_IN)} Give a path, or one of {', '.join(BUILT_IN)}."
            )
        return assign_columns(read_table(path, key), reading, known)
    for_files = {
        "data.label": reading.label not in ("auto", "none"),
        "data.drop": bool(reading.drop),
        "data.split.group": reading.group is not None,
    }
    for setting, is_set in for_files.items():
        if is_set:
            raise InputError(f"{setting}: {name} is built in, and has no columns. Remove this key.")
    source = BUILT_IN[name]()
    return replace(source, labels=None) if reading.label == "none" else source


def load_dataset(
    name: str,
    reading: Reading,
    shares: Shares,
    binarize: Binarize,
    valid_file: str | None = None,
    test_file: str | None = None,
) -> Loaded:
    source = read_source(name, reading)
    coding = Coding(
        units=source.values.shape[1],
        range=reading.range or recognise_range(source),
        binarize=binarize,
        columns=source.columns,
        other_columns=source.other_columns,
        shape=source.shape,
    )
    units = to_units(source, coding)
    splits = assign_splits(
        source,
        Shares(0 if valid_file else shares.valid, 0 if test_file else shares.test, shares.seed),
    )

    def part(split: str) -> _Part:
        chosen = splits == split
        return units[chosen], None if source.labels is None else source.labels[chosen]

    train = part("train")
    valid = (
        _own_file(valid_file, "data.valid", source, reading, coding)
        if valid_file
        else part("valid")
    )
    if test_file:  # only checked, so that a bad file is found before the sweep and not after
        _own_file(test_file, "data.test", source, reading, coding)

    notes = source.notes + _unseen_classes(train[1], valid[1])

    # In order of first appearance: the SVM breaks ties by class number, and names shouldn't matter.
    seen = [str(label) for _, labels in (train, valid) if labels is not None for label in labels]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(seen))}

    def numbered(values: NDArray[np.float32], labels: NDArray[np.str_] | None) -> Rows:
        if labels is None:
            return Rows(values)
        return Rows(values, np.array([numbers[label] for label in labels], dtype=np.int64))

    dataset = Dataset(numbered(*train), numbered(*valid) if len(valid[0]) else None, coding)
    return Loaded(dataset, splits, list(numbers) or None, source.is_whole_distribution, notes)


def _unseen_classes(
    train: NDArray[np.str_] | None, valid: NDArray[np.str_] | None
) -> tuple[str, ...]:
    if train is None or valid is None or not (unseen := np.setdiff1d(valid, train).tolist()):
        return ()
    if len(unseen) == len(np.unique(valid)):
        raise InputError(
            f"data.valid: no validation row has a class of the training rows ({unseen[0]!r} "
            f"against {str(train[0])!r}). Spell the labels alike, or check data.split.group."
        )
    return (f"No training row has the class {unseen[0]!r}, so its rows count as errors.",)


def _own_file(name: str, key: str, source: Source, reading: Reading, coding: Coding) -> _Part:
    if is_labels_file(reading.label):
        raise InputError(
            f"{key}: data.label names a labels file, which covers data.source alone. "
            "Put the labels in a column of each file, and name that column."
        )
    # Groups matter only for splitting, so this file need not have them.
    reading = replace(reading, group=None, label="none" if source.labels is None else reading.label)
    own = read_source(name, reading, key, coding)
    if source.labels is not None and own.labels is None:
        raise InputError(f"{key}: {name} has no labels, and data.source has. Add the same column.")
    if _is_scaled(own) and not _is_scaled(source) and not reading.range:
        raise InputError(
            f"{key}: the values of {name} lie in 0..1, and those of data.source in "
            f"{coding.range[0]:g}..{coding.range[1]:g}. Save both files on one scale, "
            "or state data.range if they are."
        )
    return to_units(own, coding), own.labels


def load_for_model(
    name: str, reading: Reading, coding: Coding
) -> tuple[NDArray[np.float32], Coding, tuple[str, ...]]:
    """All of a source's rows, prepared as a model's training rows were, the coding, and notes."""
    if reading.label == "auto":  # no guess is needed: a label left in would be one unit too many
        reading = replace(reading, label="none")
    source = read_source(name, reading, "DATA", coding)
    coding = replace(coding, range=reading.range or _range_for_model(source, coding.range))
    return to_units(source, coding), coding, source.notes


def _is_scaled(source: Source) -> bool:
    return bool(source.values.min() >= 0 and source.values.max() <= 1)


def _range_for_model(source: Source, trained_on: ValueRange) -> ValueRange:
    """The model's own range, unless the rows are plainly on another scale."""
    low, high = np.float32(trained_on[0]), np.float32(trained_on[1])
    if source.known_range or source.values.min() < low or source.values.max() > high:
        return recognise_range(source)
    if not _is_scaled(source) or (low >= 0 and high <= 1):
        return trained_on
    if high - low >= WIDE_RANGE:
        return (0, 1)
    raise InputError(
        f"data.range: the values of {source.name} lie in 0..1, and the model was trained on "
        f"{low:g}..{high:g}. Set data.range=[0,1] if they are scaled already, or "
        f"data.range=[{low:g},{high:g}] if they are not."
    )
