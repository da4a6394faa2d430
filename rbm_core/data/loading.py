"""From a source's name to a dataset for training, or to rows for a trained model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.built_in import BUILT_IN
from rbm_core.data.coding import Coding, recognise_range, to_units
from rbm_core.data.columns import assign_columns, is_labels_file
from rbm_core.data.dataset import Dataset, Rows, digest
from rbm_core.data.files import read_table
from rbm_core.data.source import Binarize, Reading, Sizes, Source, ValueRange
from rbm_core.data.splitting import assign_splits
from rbm_core.errors import InputError, did_you_mean

# Rows on a scale this wide don't all stay within 0..1 by chance.
WIDE_RANGE = 16


class Part(NamedTuple):
    """One split, with its labels as text."""

    values: NDArray[np.float32]
    labels: NDArray[np.str_] | None
    rows: NDArray[np.int64]  # their numbers in the source, or in a file of their own


@dataclass(frozen=True)
class Splitting:
    """What is left out is as usual for the source."""

    valid: float | None = None
    test: float | Literal["standard"] | None = None
    train: int | None = None
    seed: int = 0

    def sizes(self, usual: Sizes) -> Sizes:
        valid = usual.valid if self.valid is None else self.valid
        test = usual.test if self.test is None else self.test
        if sum(size for size in (valid, test) if size != "standard" and size < 1) >= 1:
            raise InputError(
                f"data.split: {valid:g} for validation and {test:g} for test leave no training "
                "rows. Keep their sum below 1."
            )
        return Sizes(valid, test, self.train or (usual.train if self.test is None else None))


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    raw: Dataset  # the same rows, before any layers below
    test: Part | None  # apart from the dataset, so that no trial can reach it
    splits: NDArray[np.str_]  # of each source row
    sizes: Sizes
    classes: list[str] | None  # what the label numbers stand for
    is_whole_distribution: bool
    notes: tuple[str, ...]
    caveats: tuple[str, ...]

    def split_columns(self) -> dict[str, NDArray[np.generic]]:
        return {"row": np.arange(len(self.splits)), "split": self.splits}

    def other_fingerprints(self) -> dict[str, str]:
        """Of what bears on a sweep's results beside its training and validation rows."""
        test, names = self.test, (self.raw.coding.columns, self.classes)
        return {
            "test": digest(*([test.values, test.labels] if test else [])),
            "columns": digest(*(np.array(each or [], np.str_) for each in names)),
            "below": digest(*(array for layer in self.dataset.below for array in layer)),
        }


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
    source = BUILT_IN[name](reading)
    return replace(source, labels=None) if reading.label == "none" else source


def load_dataset(
    name: str,
    reading: Reading,
    splitting: Splitting,
    binarize: Binarize,
    valid_file: str | None = None,
    test_file: str | None = None,
    known: Coding | None = None,
) -> Loaded:
    """With `known`, rows are prepared as they were for an earlier model."""
    source = read_source(name, reading, known=known)
    sizes = splitting.sizes(source.usual_sizes)
    dealt = replace(sizes, valid=0) if valid_file else sizes
    if test_file:  # it may well hold the published test rows, so those are still kept out
        dealt = replace(dealt, test="standard" if source.standard_test_rows else 0)
    splits = assign_splits(source, dealt, splitting.seed)
    if test_file:
        splits = np.where(splits == "test", "unused", splits)
    if known:
        coding = replace(known, range=reading.range or _range_for_model(source, known.range))
    else:
        coding = Coding(
            units=source.values.shape[1],
            range=reading.range or _range_without_test_rows(source, splits),
            binarize=binarize,
            columns=source.columns,
            other_columns=source.other_columns,
            shape=source.shape,
        )
    units = to_units(source, coding)

    def part(split: str, own_file: str | None = None) -> Part:
        if own_file:
            return _own_file(own_file, f"data.{split}", source, reading, coding)
        rows = np.flatnonzero(splits == split)
        return Part(units[rows], None if source.labels is None else source.labels[rows], rows)

    train, valid, test = part("train"), part("valid", valid_file), part("test", test_file)
    caveats = source.caveats + _class_notes(train, valid, "valid")
    caveats += _class_notes(train, test, "test")
    if test_file and np.array_equal(test.values, units) and not source.is_whole_distribution:
        caveats += ("data.test has the very rows of data.source, so its scores are too good.",)
    if dealt.test and not len(test.rows) and not source.is_whole_distribution:
        caveats += ("There are no test rows, since data.split.test rounds to none. Raise it.",)

    # In order of first appearance: the SVM breaks ties by class number, and names shouldn't matter.
    seen = [str(label) for p in (train, valid) if p.labels is not None for label in p.labels]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(seen))}

    def numbered(part: Part) -> Rows:
        if part.labels is None:
            return Rows(part.values)
        return Rows(part.values, np.array([numbers[label] for label in part.labels], np.int64))

    dataset = Dataset(numbered(train), numbered(valid) if len(valid.rows) else None, coding)
    return Loaded(
        dataset,
        dataset,
        test if len(test.rows) else None,
        splits,
        sizes,
        list(numbers) or None,
        source.is_whole_distribution,
        source.notes,
        caveats,
    )


def _range_without_test_rows(source: Source, splits: NDArray[np.str_]) -> ValueRange:
    """Test rows may lead to an error, but must not change the scale of the others."""
    recognised, others = recognise_range(source), splits != "test"
    if source.known_range or recognised == (0, 1):
        return recognised
    is_scaled = source.values.min(1)[others].min() >= 0 and source.values.max(1)[others].max() <= 1
    return (0, 1) if is_scaled else recognised


def _class_notes(train: Part, held_out: Part, split: str) -> tuple[str, ...]:
    if train.labels is None or held_out.labels is None or not len(held_out.labels):
        return ()
    noun = "validation" if split == "valid" else split
    unseen = np.setdiff1d(held_out.labels, train.labels).tolist()
    if len(unseen) == len(np.unique(held_out.labels)):
        raise InputError(
            f"data.{split}: no {noun} row has a class of the training rows ({unseen[0]!r} against "
            f"{str(train.labels[0])!r}). Spell the labels alike, or check data.split.group."
        )
    notes = []
    if unseen:
        notes.append(f"No training row has {_named(unseen)}, so such {noun} rows count as errors.")
    if absent := np.setdiff1d(train.labels, held_out.labels).tolist():
        notes.append(f"No {noun} row has {_named(absent)}, so the {noun} error leaves it out.")
    return tuple(notes)


def _named(classes: list[str]) -> str:
    return f"the class {classes[0]!r}" + (f" (or {len(classes) - 1} more)" if classes[1:] else "")


def _own_file(name: str, key: str, source: Source, reading: Reading, coding: Coding) -> Part:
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
    return Part(to_units(own, coding), own.labels, np.arange(len(own.values)))


def load_for_model(
    name: str, reading: Reading, coding: Coding
) -> tuple[NDArray[np.float32], Coding, tuple[str, ...]]:
    """All of a source's rows, prepared as a model's training rows were, the coding, and notes."""
    if reading.label == "auto":  # no guess is needed: a label left in would be one unit too many
        reading = replace(reading, label="none")
    source = read_source(name, reading, "DATA", coding)
    coding = replace(coding, range=reading.range or _range_for_model(source, coding.range))
    return to_units(source, coding), coding, source.notes + source.caveats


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
