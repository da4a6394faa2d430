"""The columns of one table that have turned out to be no inputs, and what was guessed of them."""

from dataclasses import dataclass, field

import numpy as np

from rbm_core.data.columns import guessing
from rbm_core.data.columns.labels import Texts
from rbm_core.data.table import Column, Table
from rbm_core.errors import InputError


@dataclass
class Roles:
    table: Table
    taken: set[int] = field(default_factory=set)  # the columns that are no inputs
    label: list[int] = field(default_factory=list)
    id: int | None = None
    counts: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def free(self) -> list[int]:
        return [index for index in range(len(self.table.columns)) if index not in self.taken]

    def take(self, column: Column | None, key: str) -> int | None:
        index = None if column is None else self.table.find(column, key)
        self.taken |= set() if index is None else {index}
        return index

    def guess(self, indices: list[int], finding: str) -> list[int]:
        self.taken |= set(indices)
        titles = [self.table.title(index) for index in indices]
        if titles:
            subject = (
                f"Columns {titles[0]} to {titles[-1]}" if titles[1:] else f"Column {titles[0]}"
            )
            self.notes.append(f"{subject} {'are' if titles[1:] else 'is'} {finding}")
        return indices

    def setting(self, index: int) -> Column:
        return self.table.names[index] if self.table.header else index


def leave_out_the_evident(roles: Roles, inputs: set[int], is_label_idle: bool) -> None:
    table = roles.table
    for index in roles.free:
        name, role = table.names[index] if table.header else None, guessing.text_role(table, index)
        if index in inputs:
            continue
        if (
            role == "id"
            or index in table.row_names
            or (name is not None and guessing.ID_NAME.fullmatch(name))
        ):
            roles.guess([index], "left out, as an id or an index.")
            is_better = roles.id is None or ids_in(table, roles.id) is None
            roles.id = index if is_better and _is_complete(table, index) else roles.id
        elif role == "constant":
            roles.guess([index], "left out, since it has one word throughout.")
        elif (
            is_label_idle
            and guessing.is_named_label(name or "")
            and not {"z", "Z"} & {*table.names}
        ):
            roles.guess([index], "left out. Rename it if it is a unit.")


def ids_in(table: Table, index: int | None) -> Texts | None:
    if index is None:
        return None
    column = table.columns[index]
    is_index = table.header and guessing.INDEX_NAME.fullmatch(table.names[index])
    may_count = is_index and isinstance(column, np.ndarray) and column[0] in (0, 1)
    if may_count and (column == int(column[0]) + np.arange(table.rows)).all():
        return None  # any other file would have the same numbers
    return table.texts(index)


def _is_complete(table: Table, index: int) -> bool:
    try:
        table.texts(index)
    except InputError:
        return False
    return True
