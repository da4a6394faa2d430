"""A source's labels as text: from a column, from one-hot columns, or from a table of their own."""

import os
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.column_values import is_number
from rbm_core.data.columns.guessing import ID_NAME, MAX_GUESSED_CLASSES
from rbm_core.data.formats.any_format import is_data_file, read_table
from rbm_core.data.table import Table
from rbm_core.errors import InputError

Texts = NDArray[np.str_]


def is_labels_file(label: object) -> bool:
    """Whether `data.label` names a file, judged by its extension alone."""
    return isinstance(label, str) and is_data_file(label)


def refuse_misnamed_file(label: object, table: Table, key: str) -> None:
    """Explain the error if `label` is no column, but is a file with an unknown extension.

    Such a file is never read as labels, since a stray file could then override a column's name.
    """
    folders = (Path.cwd(), table.path.parent)
    is_file = os.path.isfile  # unlike Path.is_file, it doesn't raise for an overlong name
    if isinstance(label, str) and any(is_file(folder / label) for folder in folders):
        raise InputError(
            f"{key}: {label} is no column of {table.path}, and a labels file needs the extension "
            "of its format. Rename it, so that it ends in .txt, .csv or .npy, for example."
        ) from None


def in_columns(table: Table, columns: Sequence[int], key: str) -> Texts:
    """The labels in one column of classes, or in several one-hot columns."""
    if len(columns) == 1:
        return _classes(table, columns[0], key)
    block = table.matrix(columns)
    is_right = ((block == 1).sum(1) == 1) & np.isin(block, (-1, 0, 1)).all(1)
    if not is_right.all():
        raise InputError(
            f"{key}: {table.place(int(np.argmin(is_right)), columns[0])} and the rest of its "
            f"{len(columns)} columns are not one-hot. Give each row a 1 in exactly one of them."
        )
    names = [table.names[index] for index in columns] if table.header else range(len(columns))
    return np.asarray(np.array(names, np.str_)[block.argmax(1)])


def in_file(name: str, key: str, rows: int, ids: Texts | None) -> Texts:
    return in_table(read_table(Path(name), key), key, rows, ids)


def in_table(own: Table, key: str, rows: int, ids: Texts | None = None) -> Texts:
    """Read labels from a table of their own, in the order of the data's rows.

    Args:
        own: The table of labels. It may also have a column of ids, or be a single row.
        key: The setting that named it, for messages.
        rows: How many rows the data has.
        ids: The data's ids. If the table has ids too, the labels are matched up by them.
    """
    columns, own_ids = list(range(len(own.columns))), None
    if len(columns) > 1 and own.rows > 1:
        is_named = (bool(own.header and ID_NAME.fullmatch(own.names[at])) for at in columns)
        named = [at for at, is_id in zip(columns, is_named, strict=True) if is_id]
        distinct = [at for at in columns[:2] if len(np.unique(own.texts(at))) == own.rows > 2]
        for at in (named or distinct)[:1]:
            columns.remove(at)
            own_ids = own.texts(at)
    if own.rows == 1 and len(columns) == rows > 1:
        return np.concatenate([own.texts(index) for index in columns])
    if own.lines and not own.header and (own.rows, len(columns)) == (rows + 1, 1):
        labels = own.texts(0)
        # pandas heads a nameless series with 0. Any other heading is a word that comes once.
        if labels[0] == "0" or (not is_number(labels[0]) and labels[0] not in labels[1:]):
            return labels[1:]
    if own.rows != rows:
        raise InputError(
            f"{key}: the labels in {own.path} are {own.rows} × {len(columns)}. "
            f"Give one column, with a label for each of the {rows} rows."
        )
    labels = in_columns(own, columns, key)
    if ids is None or own_ids is None or np.array_equal(ids, own_ids):
        return labels
    by_id = dict(zip(own_ids.tolist(), labels.tolist(), strict=True))
    if len(by_id) < rows or not by_id.keys() >= set(ids.tolist()):
        raise InputError(
            f"{key}: the ids in {own.path} are not those of the rows. Give each id once, or "
            "remove that column if the labels are in the rows' order."
        )
    return np.array([by_id[each] for each in ids.tolist()], np.str_)


def similar_label_note(labels: Texts) -> list[str]:
    """A note if two labels differ only in spelling, such as A and a.

    They are not merged, since they may well be two classes.
    """
    spellings: dict[str, str] = {}
    for label in np.unique(labels).tolist():
        plain = normalize("NFKC", label).casefold().rstrip(".")
        twin = spellings.setdefault(str(float(plain)) if is_number(plain) else plain, label)
        if twin != label:
            return [f"The labels {twin!r} and {label!r} count as two classes."]
    return []


def _classes(table: Table, column: int, key: str) -> Texts:
    labels = table.texts(column)
    distinct = np.unique(labels)
    is_measurement = any(is_number(label) and float(label) % 1 for label in distinct)
    if is_measurement and len(distinct) > min(MAX_GUESSED_CLASSES, len(labels) // 2):
        raise InputError(
            f"{key}: {table.path}, column {table.title(column)} holds measurements, not "
            "classes. Name another column, or set data.label=none."
        )
    return labels
