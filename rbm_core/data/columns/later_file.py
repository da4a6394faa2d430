"""Matching a later file's columns to those of the training data, which a `Coding` records.

A later file is one of validation or test rows, or one that is given to a trained model.
"""

from dataclasses import replace

import numpy as np

from rbm_core.data.coding.encoding import Coding
from rbm_core.data.columns.roles import Roles, drop_evident_non_units
from rbm_core.data.source import Reading, Source
from rbm_core.data.table import Column, Table
from rbm_core.errors import InputError


def later_reading(table: Table, reading: Reading, known: Coding) -> Reading:
    """Add the training file's roles to `reading`, and drop those whose columns are absent.

    A later file need only have the inputs.
    """
    is_bare = not table.header and len(table.columns) <= known.inputs

    def present(column: Column | None) -> Column | None:
        is_named = isinstance(column, str) and ".." not in column
        return None if is_bare or (is_named and column not in table.names) else column

    is_alike = bool(table.header) or len(table.columns) == known.inputs + len(known.other_columns)
    counts = known.counts if reading.counts is None and is_alike else reading.counts
    has_label = known.label and is_alike and all(present(each) is not None for each in known.label)
    return replace(
        reading,
        label=known.label if reading.label == "auto" and has_label else reading.label,
        drop=tuple(column for column in reading.drop if present(column) is not None),
        id=present(known.id if reading.id is None and is_alike else reading.id),
        group=present(reading.group),
        counts=present(counts),
    )


def later_source(roles: Roles, known: Coding) -> Source:
    """Make a source of the table's inputs, in the order of the training data's."""
    table, inputs = roles.table, _known_inputs(roles, known)
    one_hot = {each.position for each in known.encodings if each.kind == "one_hot"}
    if len(inputs) != known.inputs:
        one_hot = set()  # it is refused for its width, once its cells are read
    present = {at: index for at in one_hot if (index := inputs[at]) is not None}
    # A sparse file leaves out columns that are 0 throughout.
    absent = {at: np.full(table.rows, "0") for at in one_hot - present.keys()}
    return Source(
        str(table.path),
        table.matrix([None if at in one_hot else index for at, index in enumerate(inputs)]),
        known.columns,
        titles=["?" if index is None else table.title(index) for index in inputs],
        categories=absent
        | dict(zip(present, table.all_texts(list(present.values())), strict=True)),
    )


def _known_inputs(roles: Roles, known: Coding) -> list[int | None]:
    """The table's column for each input: by name if both files have headers, else by position.

    None stands for a column that a sparse file lacks.
    """
    table = roles.table
    if table.is_sparse and not known.columns:
        first = int(table.names[0])
        known = replace(known, columns=[str(first + at) for at in range(known.inputs)])
    if not (table.header and known.columns):
        if len(table.columns) == known.inputs + len(known.other_columns):
            earlier = {column for column in known.other_columns if isinstance(column, int)}
            is_alike = roles.taken <= earlier
            drop_evident_non_units(roles, set(roles.free) - earlier, drop_named_label=False)
            roles.taken |= earlier if is_alike else set()
        if len(roles.free) > known.inputs:
            drop_evident_non_units(roles, set(), drop_named_label=True)
        if not roles.free:
            raise InputError(f"{table.path} has no column left for the units. Check data.drop.")
        return [*roles.free]
    wanted = set(known.columns)
    drop_evident_non_units(roles, {at for at in roles.free if table.names[at] in wanted}, True)
    roles.taken |= {at for at, name in enumerate(table.names) if name in known.other_columns}
    position = {table.names[index]: index for index in roles.free}
    if not table.is_sparse and (missing := [n for n in known.columns if n not in position]):
        raise InputError(
            f"{table.path} has no column {missing[0]!r}, which the training data has. "
            "Columns are matched by name: give the file the same header."
        )
    extra = [index for name, index in position.items() if name not in wanted]
    if table.is_sparse:
        if used := [table.names[index] for index in extra if table.numbers(index).any()]:
            roles.notes.append(f"The training data ends before index {used[0]}, which is left out.")
    elif extra:
        raise InputError(
            f"{table.path} has a column {table.names[extra[0]]!r}, which the training data lacks. "
            f"Remove it, or set data.drop=[{table.title(extra[0])}]."
        )
    return [position.get(name) for name in known.columns]
