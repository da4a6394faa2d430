"""A file's cells as they were read, before any column is given a role."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbm_core.errors import InputError, did_you_mean

LABEL_NAMES = ("label", "labels", "class", "target", "y")
MISSING_TEXTS = ("", "?", "nan", "NaN")
# Codes that reading as a number would merge with others: 01, 1.10, and those too long for a float.
CODE = re.compile(r"0\d+|\d+[.,]\d*[1-9]0+|\d{16,}")

Column = str | int
"""A column's name, or its index from 0. A negative index counts from the end."""


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pa.Table
    has_header: bool
    lines: Sequence[int] | None = None  # each row's line in a text file
    row_shape: tuple[int, ...] | None = None  # of an array with more than two axes
    labels: "Table | None" = None  # stored beside the rows, as in an .npz file
    notes: tuple[str, ...] = ()  # what the reader chose
    as_written: Callable[[str], list[str]] | None = None  # a text file's cells, by column name

    @property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def find(self, column: Column, key: str) -> int:
        """The index of a column that the setting `key` names."""
        count = len(self.names)
        if isinstance(column, int):
            if -count <= column < count:
                return column % count
            raise InputError(
                f"{key}: {self.path} has {count} columns, so there is no column {column}. "
                f"Use an index from 0 to {count - 1}, or -1 for the last."
            )
        if self.has_header and column in self.names:
            return self.names.index(column)
        if not self.has_header:
            raise InputError(
                f"{key}: {self.path} has no header, so no column is named {column!r}. "
                "Give an index instead: 0 for the first column, or -1 for the last."
            )
        raise InputError(
            f"{key}: {self.path} has no column named {column!r}."
            + (did_you_mean(column, self.names) or " Use a name from its header, or an index.")
        )

    def title(self, index: int) -> str:
        """How a user would refer to a column, in a message or a setting."""
        return repr(self.names[index]) if self.has_header else str(index)

    def place(self, row: int, index: int) -> str:
        position = f"line {self.lines[row]}" if self.lines else f"row {row} (from 0)"
        return f"{self.path}, {position}, column {self.title(index)}"

    def numbers(self, index: int) -> NDArray[np.float32]:
        column = self._complete(index)
        try:
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                column = pc.utf8_trim_whitespace(column)
            numbers = np.asarray(column.cast(pa.float32(), safe=False), dtype=np.float32)
        except pa.ArrowException:
            cells = column.to_pylist()
            row = next((row for row, cell in enumerate(cells) if not is_number(str(cell))), 0)
            raise InputError(
                f"{self.place(row, index)}: {str(cells[row])[:40]!r} is not a number. Correct it, "
                f"or set data.label={self.title(index)} if the column holds the classes, "
                f"or data.drop=[{self.title(index)}] to leave it out."
            ) from None
        if not np.isfinite(numbers).all():
            row = int(np.argmin(np.isfinite(numbers)))
            raise InputError(
                f"{self.place(row, index)}: {numbers[row]} is not a usable number. "
                "Correct it, or remove the row."
            )
        return numbers

    def texts(self, index: int) -> NDArray[np.str_]:
        """A column of labels or groups. 1, 1.0 and "1" are one label, and 01 is another."""
        try:
            column = pc.utf8_trim_whitespace(self._complete(index).cast(pa.string()))
        except pa.ArrowException:
            raise InputError(
                f"{self.path}, column {self.title(index)}: its cells are not single values. "
                "Store one number or word for each row."
            ) from None
        texts = [normalize("NFC", text) for text in column.to_pylist()]
        if (row := next((n for n, t in enumerate(texts) if t in MISSING_TEXTS), None)) is not None:
            raise self._missing(row, index)
        if self.as_written and self.names[index]:
            written = (cell.strip() for cell in self.as_written(self.names[index]))
            texts = [
                own.replace(",", ".") if own != text and CODE.fullmatch(own) else text
                for own, text in zip(written, texts, strict=True)
            ]
        return np.array(texts, dtype=np.str_)

    def _complete(self, index: int) -> pa.ChunkedArray:
        column = self.cells.column(index)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        row = pc.index(pc.is_null(column, nan_is_null=True), True).as_py()
        if row >= 0:
            raise self._missing(row, index)
        return column

    def _missing(self, row: int, index: int) -> InputError:
        return InputError(
            f"{self.place(row, index)}: the value is missing. Fill it in, or remove the row."
        )


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
