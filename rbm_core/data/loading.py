"""Loading a source by its name or path, and splitting it into the rows of a sweep."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbm_core.data import caveats as warn
from rbm_core.data.coding import learning, ranges
from rbm_core.data.coding.encoding import Coding, to_units
from rbm_core.data.columns.assignment import assign_columns
from rbm_core.data.columns.labels import is_labels_file
from rbm_core.data.dataset import Dataset, Rows, digest
from rbm_core.data.formats.any_format import read_table
from rbm_core.data.published.built_in import BUILT_IN
from rbm_core.data.source import Binarize, Label, Reading, Sizes, Source
from rbm_core.data.splitting import assign_splits
from rbm_core.errors import InputError, did_you_mean
from rbm_core.system.blocks import RowArray

# The settings of `Reading` that apply to files only, and are refused for a built-in source.
FOR_FILES = (
    "drop",
    "id",
    "counts",
    "group",
    "array",
    "header",
    "transpose",
    "scale",
    "threshold",
    "one_hot",
)


class Part(NamedTuple):
    """The rows of one split, with their labels as text."""

    values: RowArray
    labels: NDArray[np.str_] | None
    rows: NDArray[np.int64]  # their row numbers in the source, or in the split's own file
    ids: NDArray[np.str_] | None = None


@dataclass(frozen=True)
class Splitting:
    """The split that the user asked for. A size of None takes the source's usual one."""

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
    """A dataset, with its test rows and the record of how it was read and split."""

    dataset: Dataset
    raw: Dataset  # the same rows, before any layers below
    parts: dict[str, Part]  # the splits that have rows
    splits: NDArray[np.str_]  # each case's split: "train", "valid", "test" or "unused"
    cases: NDArray[np.int64]  # each case's row in the source. A count of n makes n cases
    sizes: Sizes
    classes: list[str] | None  # what the label numbers stand for
    is_whole_distribution: bool
    other_splits: tuple[str, ...]  # further splits in the source's file, such as x_test
    notes: tuple[str, ...]  # what was guessed while reading
    caveats: tuple[str, ...]  # warnings to show with any result

    @property
    def test(self) -> Part | None:
        """The test rows. They are kept out of `dataset`, so that no trial can reach them."""
        return self.parts.get("test")

    def split_columns(self) -> dict[str, NDArray[np.generic]]:
        return {"row": self.cases, "split": self.splits}

    def other_fingerprints(self) -> dict[str, str]:
        """Hashes of what affects a sweep's results besides its training and validation rows."""
        test, names = self.test, (self.raw.coding.columns, self.classes)
        return {
            "test": digest(*([test.values, test.labels] if test else [])),
            "columns": digest(*(np.array(each or [], np.str_) for each in names)),
            "below": digest(*(array for layer in self.dataset.below for array in layer)),
        }


def read_source(
    name: str,
    reading: Reading,
    key: str = "data.source",
    known: Coding | None = None,
    label_key: str = "data.label",
) -> Source:
    """Read a built-in source or a file, and give its columns their roles.

    Args:
        name: A key of `BUILT_IN`, or a path.
        reading: How to read it.
        key: The setting or argument that named it.
        known: The coding of earlier data, whose columns this source must match.
        label_key: The setting that named its labels, for messages.
    """
    if name not in BUILT_IN:
        path = Path(name)
        if not path.exists() and not path.suffix:
            raise InputError(
                f"{key}: {path.name!r} is neither a file nor a built-in source."
                f"{did_you_mean(path.name, BUILT_IN)} Give a path, or one of {', '.join(BUILT_IN)}."
            )
        return assign_columns(read_table(path, key, reading), reading, known, label_key)
    given = [setting for setting in FOR_FILES if getattr(reading, setting) not in (None, ())]
    if reading.label not in ("auto", "none"):
        given.insert(0, "label")
    if given:
        raise InputError(
            f"data.{given[0].replace('group', 'split.group')}: {name} is built in, and has no "
            "columns. Remove this key."
        )
    if known and known.encodings:
        raise InputError(f"{key}: {name} is built in, and lacks the model's encoded columns.")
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
    own_labels: tuple[Label | None, Label | None] = (None, None),
) -> Loaded:
    """Read a source, split it, and turn its values into units.

    Args:
        name: A built-in source, or a path.
        reading: How to read it.
        splitting: The sizes and the seed of the split.
        binarize: How training turns grey values into 0/1.
        valid_file: A file of validation rows, to use in place of a share of the source.
        test_file: Likewise, for the test rows.
        known: An earlier model's coding, to use in place of one learned from the training rows.
        own_labels: `data.valid_label` and `data.test_label`, for those two files.
    """
    source = read_source(name, reading, known=known)
    sizes, cases = splitting.sizes(source.usual_sizes), source.cases()
    source_sizes = replace(sizes, valid=0) if valid_file else sizes
    if test_file:  # it may be a copy of the published test rows, so never train on those
        source_sizes = replace(source_sizes, test="standard" if source.standard_test_rows else 0)
    splits = assign_splits(source, source_sizes, splitting.seed)
    if test_file:
        splits = np.where(splits == "test", "unused", splits)
    rows = {split: cases[splits == split] for split in ("train", "valid", "test")}
    if known:
        coding = learning.adapted(known, source, reading)
        source = replace(source, notes=source.notes + learning.rescaling(known, coding))
    else:
        coding = learning.learn_coding(source, reading, binarize, rows["train"], rows["test"])
    parts = {"train": _part(source, coding, rows["train"])}
    notes, caveats = source.notes, source.caveats
    for split, file, label in zip(
        ("valid", "test"), (valid_file, test_file), own_labels, strict=True
    ):
        own = _own_file(file, split, label, source, reading, coding) if file else source
        own_rows = own.cases() if file else rows[split]
        parts[split] = _part(own, coding, own_rows)
        notes += own.notes
        caveats += _caveats(source, rows["train"], own, own_rows, split, coding)
        if file and np.array_equal(own.values, source.values) and _equal_values_mean_a_copy(source):
            caveats += (
                f"data.{split} has the very rows of data.source, so its scores are too good.",
            )
    train, valid, test = parts.values()
    if (
        source_sizes.test
        and not len(test.rows)
        and not source.is_whole_distribution
        and not test_file
    ):
        caveats += ("There are no test rows, since data.split.test rounds to none. Raise it.",)

    # Classes are numbered in order of first appearance. The SVM breaks ties by class number, so
    # sorting them would let their names change the result.
    seen = [label for p in (train, valid) if p.labels is not None for label in p.labels.tolist()]
    numbers = {label: number for number, label in enumerate(dict.fromkeys(seen))}

    def numbered(part: Part) -> Rows:
        if part.labels is None:
            return Rows(part.values)
        return Rows(part.values, np.array([numbers[n] for n in part.labels.tolist()], np.int64))

    dataset = Dataset(numbered(train), numbered(valid) if len(valid.rows) else None, coding)
    return Loaded(
        dataset,
        dataset,
        {split: part for split, part in parts.items() if len(part.rows)},
        splits,
        cases,
        sizes,
        list(numbers) or None,
        source.is_whole_distribution,
        source.other_splits,
        tuple(dict.fromkeys(notes)),
        caveats,
    )


def _equal_values_mean_a_copy(source: Source) -> bool:
    """Whether another file with the same `values` must be a copy of this sample."""
    has_more = source.counts is not None or source.ids is not None or source.categories
    return not source.is_whole_distribution and not has_more


def _part(source: Source, coding: Coding, rows: NDArray[np.int64]) -> Part:
    return Part(
        to_units(source, coding, rows), _of(source.labels, rows), rows, _of(source.ids, rows)
    )


def _of(texts: NDArray[np.str_] | None, rows: NDArray[np.int64]) -> NDArray[np.str_] | None:
    return None if texts is None else texts[rows]


def _caveats(
    source: Source,
    train: NDArray[np.int64],
    own: Source,
    rows: NDArray[np.int64],
    split: str,
    coding: Coding,
) -> tuple[str, ...]:
    """Warnings about a held-out split, which is `rows` of `own`: the source, or another file."""
    found = warn.of_classes(_of(source.labels, train), _of(own.labels, rows), split)
    found += learning.unseen_categories(own, coding, rows, f"{warn.NOUNS[split]} rows")
    if own is source and source.counts is not None:
        return found  # a row's repeats share its id
    fix = "Set data.split.group to their column." if own is source else "Keep each in one file."
    shared = warn.of_shared("ids", _of(source.ids, train), _of(own.ids, rows), split, fix)
    groups = _of(source.groups, train), _of(own.groups, rows)
    return found + (shared or warn.of_shared("groups", *groups, split, fix))


def _own_file(
    name: str, split: str, label: Label | None, source: Source, reading: Reading, coding: Coding
) -> Source:
    """Read the file of a validation or test split, with the same columns as the source."""
    key = f"data.{split}"
    if label is None and is_labels_file(reading.label):
        raise InputError(
            f"{key}: data.label names a labels file, which covers data.source alone. "
            f"Name this one's as {key}_label."
        )
    if label is None:  # the coding knows the columns' roles, by name where they have names
        label = "auto" if source.label_columns else reading.label
    label_key = f"{key}_label" if is_labels_file(label) else "data.label"
    reading = replace(
        reading,
        label="none" if source.labels is None else label,
        drop=tuple(column for column in reading.drop if isinstance(column, str)),
        id=None,
        counts=None,
        group=source.group_column,
    )
    own = read_source(name, reading, key, coding, label_key)
    if source.labels is not None and own.labels is None:
        raise InputError(
            f"{key}: {name} has no labels, and data.source has. Add the same column, or name "
            f"them as {key}_label."
        )
    if own.values.shape[1] == coding.inputs and not reading.range:
        theirs, ours = (ranges.is_scaled(learning.plain_part(s, coding)) for s in (own, source))
        if theirs and not ours:
            raise InputError(
                f"{key}: the values of {name} lie in 0..1, and those of data.source in "
                f"{coding.range[0]:g}..{coding.range[1]:g}. Save both files on one scale, "
                "or state data.range if they are."
            )
    return own
