"""Keeping track of which columns are not inputs, such as labels, ids and counts."""

from dataclasses import dataclass, field

import numpy as np

from rbm_core.data.columns import guessing
from rbm_core.data.columns.labels import Texts
from rbm_core.data.table import Column, Table
from rbm_core.errors import InputError


@dataclass
class Roles:
    """The roles given so far to one table's columns, by index, with a note for each guess."""

    table: Table
    taken: set[int] = field(default_factory=set)  # the columns that are not inputs
    label: list[int] = field(default_factory=list)
    id: int | None = None
    counts: int | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def free(self) -> list[int]:
        """The columns that have no role yet. Those that remain at the end are the inputs."""
        return [index for index in range(len(self.table.columns)) if index not in self.taken]

    def take(self, column: Column | None, key: str) -> int | None:
        """Take the column that the setting `key` names out of the inputs, and return its index."""
        if column is None:
            return None
        index = self.table.find(column, key)
        self.taken.add(index)
        return index

    def guess(self, indices: list[int], finding: str) -> list[int]:
        """Take columns out of the inputs, with the note "Column ... is `finding`". Return them."""
        self.taken |= set(indices)
        titles = [self.table.title(index) for index in indices]
        if len(titles) == 1:
            self.notes.append(f"Column {titles[0]} is {finding}")
        elif titles:
            self.notes.append(f"Columns {titles[0]} to {titles[-1]} are {finding}")
        return indices

    def setting(self, index: int) -> Column:
        """How a stored coding refers to a column: by name, or by index if there is no header."""
        return self.table.names[index] if self.table.header else index


def drop_evident_non_units(roles: Roles, inputs: set[int], drop_named_label: bool) -> None:
    """Take out the columns that are plainly not units: ids, indices and constant words.

    Args:
        roles: Updated in place.
        inputs: Columns that stay inputs, whatever they look like.
        drop_named_label: Whether to take out an unused column that is named like a label.
    """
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
            drop_named_label
            and guessing.is_named_label(name or "")
            and not {"z", "Z"} & {*table.names}
        ):
            roles.guess([index], "left out. Rename it if it is a unit.")


def ids_in(table: Table, index: int | None) -> Texts | None:
    """A column's ids as text. None if there is no column, or it only numbers the rows."""
    if index is None:
        return None
    column = table.columns[index]
    is_index = table.header and guessing.INDEX_NAME.fullmatch(table.names[index])
    may_count = is_index and isinstance(column, np.ndarray) and column[0] in (0, 1)
    if may_count and (column == int(column[0]) + np.arange(table.rows)).all():
        return None  # any other file would have the same numbers
    return table.texts(index)


def _is_complete(table: Table, index: int) -> bool:
    """Whether the column can be read as text, with no missing cell."""
    try:
        table.texts(index)
    except InputError:
        return False
    return True
