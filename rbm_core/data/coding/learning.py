"""Learning a source's `Coding` from its training rows, and adapting a stored one to new rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbm_core.data import limits
from rbm_core.data.coding import ranges
from rbm_core.data.coding.encoding import Coding, Encoding
from rbm_core.data.source import Binarize, Reading, Source
from rbm_core.errors import InputError

MAX_CATEGORIES = 1000

Indices = NDArray[np.int64]


def learn_coding(
    source: Source, reading: Reading, binarize: Binarize, train: Indices, test: Indices
) -> Coding:
    """Make the coding for a source, given the row numbers of its training and test rows.

    Scales, thresholds and categories come from the training rows alone. The shared range is
    recognised from all rows, but is never decided by the test rows.
    """
    encoded = sorted({*source.categories, *source.scaled, *source.thresholds})
    encodings = tuple(_encoding(source, position, train) for position in encoded)
    units = source.values.shape[1] + sum(len(each.categories[1:]) for each in encodings)
    limits.check_shape(source.name, (len(train), units))
    is_test = np.isin(np.arange(len(source.values)), np.setdiff1d(test, train))
    plain = ranges.without(source, encoded)
    if len(encoded) == source.values.shape[1]:
        plain = replace(plain, known_range=None)
    return Coding(
        units=units,
        range=reading.range or ranges.range_without_test_rows(plain, is_test),
        binarize=binarize,
        columns=source.columns,
        other_columns=source.other_columns,
        shape=None if source.categories else source.shape,
        encodings=encodings,
        counts=source.counts_column,
        label=source.label_columns,
        id=source.id_column,
    )


def adapted(known: Coding, source: Source, reading: Reading) -> Coding:
    """Return an earlier model's coding, with the range that this source is stored in."""
    if reading.range or source.values.shape[1] != known.inputs:
        return replace(known, range=reading.range or known.range)
    if len(known.encodings) == known.inputs:
        return known
    return replace(known, range=ranges.range_for_model(plain_part(source, known), known.range))


def rescaling(known: Coding, coding: Coding) -> tuple[str, ...]:
    """A note for the user if `adapted` changed the range, or else no note."""
    if known.range == coding.range:
        return ()
    ours, theirs = ("{:g}..{:g}".format(*each.range) for each in (coding, known))
    return (f"These values are read as {ours}, and the model's were {theirs}. See data.range.",)


def plain_part(source: Source, coding: Coding) -> Source:
    """The source with only the inputs that `coding.range` applies to."""
    return ranges.without(source, [each.position for each in coding.encodings])


def unseen_categories(source: Source, coding: Coding, rows: Indices, noun: str) -> tuple[str, ...]:
    """Warn of the first category in `rows` that training never saw. `noun` names the rows."""
    for each in (each for each in coding.encodings if each.kind == "one_hot"):
        found = source.categories[each.position][rows]
        is_new = ~np.isin(found, each.categories)
        if is_new.any():
            return (
                f"Some {noun} have a category that no training row has, such as "
                f"{str(found[is_new][0])!r} in column {source.title(each.position)}. "
                "All of that column's units are 0 for them.",
            )
    return ()


def _encoding(source: Source, position: int, train: Indices) -> Encoding:
    if position in source.categories:
        categories = np.unique(source.categories[position][train]).tolist()
        if len(categories) > MAX_CATEGORIES:
            title = source.title(position)
            raise InputError(
                f"data.one_hot: {source.name}, column {title} has {len(categories):,} categories, "
                f"and the limit is {MAX_CATEGORIES:,}. Set data.drop=[{title}], or "
                f"data.scale=[{title}] if it is a measurement."
            )
        return Encoding(position, "one_hot", categories=tuple(categories))
    values = source.values[train, position].astype(np.float32)
    low, high = float(values.min()), float(values.max())
    threshold = source.thresholds.get(position)
    if threshold is None:
        if low == high:
            low, high = (0, 1) if 0 <= low <= 1 else (low, low + max(1, abs(low)))
        return Encoding(position, "scale", low, high)
    if threshold == "median":
        # If the median is the largest value, nothing lies above it, so cut at the next one down.
        threshold = float(np.median(values))
        threshold = float(values[values < high].max()) if low < high == threshold else threshold
    return Encoding(position, "threshold", threshold)
