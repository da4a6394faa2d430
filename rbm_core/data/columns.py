"""Which of a table's columns are units, and which hold labels, groups or row numbers."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding import Coding
from rbm_core.data.files import is_data_file, read_table
from rbm_core.data.source import Reading, Source
from rbm_core.data.table import LABEL_NAMES, Column, Table, is_number
from rbm_core.errors import InputError

ROW_ID_NAME = re.compile(r"|(.*[_ .])?id|index|unnamed: 0|__index_level_\d+__", re.IGNORECASE)
MAX_GUESSED_CLASSES = 100
MIN_ROWS_TO_SEE_COUNTING = 5


def assign_columns(table: Table, reading: Reading, known: Coding | None = None) -> Source:
    """With `known`, a column has the role that its namesake had in that earlier file."""
    names = table.names if table.has_header else []
    known_units = set(known.columns or ()) if known else set()
    excluded = {table.find(column, "data.drop") for column in reading.drop}
    groups = None
    if reading.group is not None:
        group = table.find(reading.group, "data.split.group")
        groups = table.texts(group)
        excluded.add(group)

    notes = list(table.notes)
    label = _label_column(table, reading.label, excluded)
    if label is not None:
        excluded.add(label)
        if reading.label == "auto":
            notes.append(f"Column {table.title(label)} holds the labels.")
    excluded |= {index for index, name in enumerate(names) if known and name in known.other_columns}
    for index, name in enumerate(names):
        is_unused_label = reading.label == "none" and name.lower() in LABEL_NAMES
        is_undecided = index not in excluded and name not in known_units
        if is_undecided and (is_unused_label or ROW_ID_NAME.fullmatch(name)):
            excluded.add(index)
            notes.append(f"Column {table.title(index)} is left out. Rename it if it is a unit.")

    units = [index for index in range(len(table.names)) if index not in excluded]
    if not units:
        raise InputError(f"{table.path} has no column left for the units. Check data.drop.")
    values = np.stack([table.numbers(index) for index in units], axis=1)
    labels = _labels(table, reading.label, label)
    if labels is not None:
        notes += _near_twins(labels)
    if known is None:
        _refuse_row_numbers(table, units, values)
    if labels is None and reading.label == "auto" and table.row_shape is None:
        _refuse_unnamed_labels(table, units, values)
    return Source(
        str(table.path),
        values,
        columns=[names[index] for index in units] if names else None,
        shape=None if excluded else table.row_shape,
        labels=labels,
        groups=groups,
        other_columns=tuple(names[index] for index in sorted(excluded)) if names else (),
        notes=tuple(notes),
    )


def is_labels_file(label: Column) -> bool:
    return isinstance(label, str) and is_data_file(label)


def _label_column(table: Table, label: Column, excluded: set[int]) -> int | None:
    if label == "none" or is_labels_file(label):
        return None
    if label != "auto":
        return table.find(label, "data.label")
    candidates = [
        index
        for index, name in enumerate(table.names)
        if name.lower() in LABEL_NAMES and index not in excluded
    ]
    if len(candidates) > 1:
        first, second = (table.title(index) for index in candidates[:2])
        raise InputError(
            f"data.label: in {table.path}, both {first} and {second} could hold the labels. "
            f"Choose one, as in data.label={first}, and add data.drop=[{second}] unless the other "
            "is a unit."
        )
    return candidates[0] if candidates else None


def _labels(table: Table, label: Column, column: int | None) -> NDArray[np.str_] | None:
    if column is not None:
        return _classes(table, column)
    own = read_table(Path(str(label)), "data.label") if is_labels_file(label) else table.labels
    if own is None or label == "none":
        return None
    rows = table.cells.num_rows
    if own.lines and own.cells.shape == (rows + 1, 1) and own.texts(0)[0] == "0":
        return _classes(own, 0)[1:]  # pandas heads a nameless series with 0
    if own.cells.shape != (rows, 1):
        raise InputError(
            f"data.label: the labels in {own.path} are {own.cells.num_rows} × "
            f"{own.cells.num_columns}. Give one column, with a label for each of the {rows} rows."
        )
    return _classes(own, 0)


def _classes(table: Table, column: int) -> NDArray[np.str_]:
    labels = table.texts(column)
    distinct = np.unique(labels)
    is_measurement = any(is_number(label) and float(label) % 1 for label in distinct)
    if is_measurement and len(distinct) > min(MAX_GUESSED_CLASSES, len(labels) // 2):
        raise InputError(
            f"data.label: {table.path}, column {table.title(column)} holds measurements, not "
            "classes. Name another column, or set data.label=none."
        )
    return labels


def _near_twins(labels: NDArray[np.str_]) -> list[str]:
    """A and a may well be two classes, so they are pointed out, and not merged."""
    spellings: dict[str, str] = {}
    for label in np.unique(labels).tolist():
        plain = normalize("NFKC", label).casefold().rstrip(".")
        twin = spellings.setdefault(str(float(plain)) if is_number(plain) else plain, label)
        if twin != label:
            return [f"The labels {twin!r} and {label!r} count as two classes."]
    return []


def _refuse_row_numbers(table: Table, units: list[int], values: NDArray[np.float32]) -> None:
    if len(values) < MIN_ROWS_TO_SEE_COUNTING:
        return
    for position in (0, -1):
        if (np.diff(values[:, position]) == 1).all():
            title = table.title(units[position])
            raise InputError(
                f"{table.path}, column {title} counts the rows, so it can't be a unit. "
                f"Set data.drop=[{title}] to leave it out."
            )


def _refuse_unnamed_labels(table: Table, units: list[int], values: NDArray[np.float32]) -> None:
    """Ask about a first or last column of class numbers that is unlike the rest."""
    inner = values[:, 1:-1]
    if not inner.size:
        return
    for position in (0, -1):
        distinct = np.unique(values[:, position])
        is_class_numbers = (
            2 <= len(distinct) <= MAX_GUESSED_CLASSES
            and not (distinct % 1).any()
            and np.ptp(distinct) < 2 * len(distinct)
        )
        same_extremes = (distinct[0], distinct[-1]) == (inner.min(), inner.max())
        if is_class_numbers and (not same_extremes or (inner % 1).any()):
            title = table.title(units[position])
            raise InputError(
                f"data.label: {table.path}, column {title} holds whole numbers from "
                f"{distinct[0]:g} to {distinct[-1]:g}, unlike the other columns. "
                f"Set data.label={title} if they are classes, or data.label=none if it is a unit."
            )
