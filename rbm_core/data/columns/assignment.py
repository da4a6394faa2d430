"""From a table to a source: its inputs, and beside them its labels, ids, groups and counts."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbm_core.data import limits
from rbm_core.data.coding.encoding import Coding
from rbm_core.data.columns import guessing, labels
from rbm_core.data.columns.labels import Texts, is_labels_file
from rbm_core.data.columns.later_file import later_reading, later_source
from rbm_core.data.columns.roles import Roles, ids_in
from rbm_core.data.columns.training_file import declared_inputs, training_source
from rbm_core.data.source import Reading, Source
from rbm_core.data.table import Table
from rbm_core.errors import InputError

PAIRED_ID = re.compile(r"(.+)[_.-]([ABab12])")


def assign_columns(
    table: Table, reading: Reading, known: Coding | None = None, label_key: str = "data.label"
) -> Source:
    """Give each column its role, from the settings or else by guessing.

    Args:
        table: The file's cells.
        reading: The user's settings.
        known: The coding of an earlier file. If given, columns take the roles and the order that
            they had there.
        label_key: The setting that named the labels, for messages.
    """
    roles = Roles(table, notes=list(table.notes))
    if known:
        reading = later_reading(table, reading, known)
    roles.taken |= set(table.find_all(reading.drop, "data.drop"))
    group = roles.take(reading.group, "data.split.group")
    roles.id = roles.take(reading.id, "data.id")
    roles.counts = roles.take(reading.counts, "data.counts")
    declared = {} if known else declared_inputs(table, reading)
    _find_label(roles, reading, set(declared), label_key, is_first=known is None)
    source = later_source(roles, known) if known else training_source(roles, reading, declared)
    ids = ids_in(table, roles.id)
    found = _labels(roles, reading, label_key, ids)
    groups = None if group is None else _groups(table, group, reading.group_pattern)
    if found is not None:
        roles.notes += labels.similar_label_note(found)
    if ids is not None and groups is None and roles.id is not None and not known:
        roles.notes += _paired_ids(ids, table.title(roles.id))
    return replace(
        source,
        lines=table.lines,
        shape=None if roles.taken else table.row_shape,
        labels=found,
        label_columns=tuple(map(roles.setting, roles.label)),
        groups=groups,
        ids=ids,
        counts=None if roles.counts is None else _counts(table, roles.counts),
        id_column=None if roles.id is None else roles.setting(roles.id),
        group_column=None if group is None else roles.setting(group),
        counts_column=None if roles.counts is None else roles.setting(roles.counts),
        other_columns=tuple(map(roles.setting, sorted(roles.taken))),
        other_splits=table.other_splits,
        notes=tuple(roles.notes),
    )


def _find_label(
    roles: Roles, reading: Reading, declared: set[int], key: str, is_first: bool
) -> None:
    """Set `roles.label` to the columns that `data.label` names, or that are named as labels."""
    table, label = roles.table, reading.label
    is_beside = table.labels is not None and isinstance(label, str) and ".." not in label
    free = [index for index in roles.free if index not in declared]
    if label == "auto" and not is_beside:
        roles.label = roles.guess(guessing.named_label(table, free), "taken for the labels.")
    elif (
        not (label in ("auto", "none") or is_beside or is_labels_file(label))
        or label in table.names
    ):
        try:
            roles.label = table.find_all(label if isinstance(label, tuple) else [label], key)
        except InputError:
            labels.refuse_misnamed_file(label, table, key)
            raise
        roles.taken |= set(roles.label)
    if is_first and label != "none":
        has_labels = label != "auto" or is_beside or bool(roles.label)
        guessing.ask_about_names(table, [at for at in free if at not in roles.taken], has_labels)


def _labels(roles: Roles, reading: Reading, key: str, ids: Texts | None) -> Texts | None:
    """Each row's label: from its columns, a labels file, or an array stored beside the rows."""
    table = roles.table
    if roles.label:
        return labels.in_columns(table, roles.label, key)
    if is_labels_file(reading.label):
        return labels.in_file(str(reading.label), key, table.rows, ids)
    if table.labels is None or reading.label == "none":
        return None
    found = labels.in_table(table.labels, key, table.rows)
    is_filler = table.is_sparse and reading.label == "auto" and len(set(found)) == 1
    return None if is_filler else found  # libsvm needs a label even in unlabelled data


def _groups(table: Table, index: int, pattern: str | None) -> Texts:
    """Each row's group: its cell, or the pattern's first parentheses, or its whole match."""
    texts = table.texts(index)
    if pattern is None:
        return texts
    matches = [re.search(pattern, text) for text in texts.tolist()]
    if None in matches:
        row = matches.index(None)
        raise InputError(
            f"data.split.group_pattern: {table.place(row, index)}: {str(texts[row])!r} does not "
            f"match {pattern}. Write a pattern that fits every row."
        )
    return np.array([m[1 if m.re.groups else 0] or "" for m in matches if m], np.str_)


def _paired_ids(ids: Texts, title: str) -> list[str]:
    """Suggest grouping if the ids come in pairs, such as HG00097_A and HG00097_B."""
    matches = [PAIRED_ID.fullmatch(each) for each in ids.tolist()]
    stems = [found[1] for found in matches if found]
    if len(stems) < len(ids) or len(set(stems)) == len(set(ids.tolist())):
        return []
    return [
        f"Some ids differ only in their endings, as a person's two haplotypes do. To keep those in "
        f"one split, set data.split.group={title} 'data.split.group_pattern=(.+)[_.-]'."
    ]


def _counts(table: Table, index: int) -> NDArray[np.int64]:
    counts = table.numbers(index)
    is_bad = (counts < 0) | (counts % 1 != 0)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise InputError(
            f"data.counts: {table.place(row, index)}: {counts[row]:g} is no count. "
            "Give whole numbers from 0. For frequencies, multiply by the number of samples."
        )
    total = int(counts.sum(dtype=np.float64))
    if not total:
        raise InputError(f"data.counts: all counts in {table.path} are 0. Name another column.")
    limits.check_shape(f"{table.path}, with its rows repeated,", (total, len(table.columns) - 1))
    return counts.astype(np.int64)
