"""A file's cells as they were read, before any column is given a role."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rbm_core.data.column_values import TRUTH_WORDS, Cells, Numbers, as_text, is_number, parsed
from rbm_core.errors import InputError, did_you_mean

LABEL_NAMES = ("label", "labels", "class", "target", "y")
MISSING_TEXTS = ("", "?", "nan", "NaN")
# Codes that would merge with others if read as numbers: 01, 1.10, and those too long for a float.
CODE = re.compile(r"0\d+|\d+[.,]\d*[1-9]0+|\d{16,}")
# Column names that YAML or a setting would not take as a name, so messages give the index instead.
READ_AS_OTHER_TYPES = re.compile(r"true|false|yes|no|on|off|null|none|auto|~|", re.IGNORECASE)
PLAIN_NAME = re.compile(r"\w([\w .-]*\w)?")
CELLS_PER_TILE = 1 << 20  # so that turning columns into rows stays in the cache

Column = str | int
"""A column's name, or its index from 0. A negative index counts from the end."""


@dataclass(frozen=True)
class Table:
    """The columns of one file, each as numbers or as text. Every format is read into this."""

    path: Path
    columns: list[Cells]
    header: list[str] | None = None
    lines: Sequence[int] | None = None  # each row's line in a text file
    row_shape: tuple[int, ...] | None = None  # of an array with more than two axes
    labels: "Table | None" = None  # stored beside the rows, as in an .npz file
    notes: tuple[str, ...] = ()  # what the reader chose
    # For a text file: reads the given columns again as text, with their original spelling.
    as_written: Callable[[Sequence[int]], list[pa.ChunkedArray]] | None = None
    row_names: tuple[int, ...] = ()  # the columns that the format itself marks as an index
    other_splits: tuple[str, ...] = ()  # further splits in the same file, such as x_test
    is_sparse: bool = False  # libsvm: a column that the file never mentions is all 0

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return self.header or []

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def find(self, column: Column, key: str) -> int:
        """The index of a column that the setting `key` names."""
        count, named = len(self.columns), self._positions.get(normalize("NFC", str(column)))
        is_index = re.fullmatch(r"-?\d+", str(column)) and not (
            self.is_sparse and named is not None
        )
        if is_index and -count <= int(column) < count:
            if named not in (None, int(column) % count):
                raise InputError(
                    f"{key}: in {self.path}, {column} is both a column's name and another's index. "
                    f"Count from the end: {named - count} is the one of that name, and "
                    f"{int(column) % count - count} the other."
                )
            return int(column) % count
        if named is not None:
            return named
        if is_index:
            raise InputError(
                f"{key}: {self.path} has {count} columns, so there is no column {column}. "
                f"Use an index from 0 to {count - 1}, or -1 for the last."
            )
        if not self.header:
            raise InputError(
                f"{key}: {self.path} has no header, so no column is named {column!r}. "
                "Give an index instead: 0 for the first column, or -1 for the last."
            )
        raise InputError(
            f"{key}: {self.path} has no column named {column!r}."
            + (did_you_mean(str(column), self.names) or " Use a name from its header, or an index.")
        )

    def find_all(self, columns: Sequence[Column], key: str) -> list[int]:
        """The indices of several columns. An entry may be FIRST..LAST, or a column of lists."""
        found: list[int] = []
        for column in columns:
            if isinstance(column, str) and ".." in column and column not in self._positions:
                first, last = (self.find(end, key) for end in column.split("..", 1))
                found += range(min(first, last), max(first, last) + 1)
            elif f"{column}[0]" in self._positions:
                found += [at for at, name in enumerate(self.names) if name.startswith(f"{column}[")]
            else:
                found.append(self.find(column, key))
        return list(dict.fromkeys(found))

    def title(self, index: int) -> str:
        """A column's quoted name, or its index if a shell or YAML would alter the name."""
        name = self.header[index] if self.header else ""
        is_plain = PLAIN_NAME.fullmatch(name) and not READ_AS_OTHER_TYPES.fullmatch(name)
        return repr(name) if is_plain and not is_number(name) else self.number(index)

    def number(self, index: int) -> str:
        """A column's index as text, counted from the end if another column has it as a name."""
        if self.is_sparse:
            return self.names[index]
        is_anothers_name = self._positions.get(str(index), index) != index
        return str(index - len(self.columns) if is_anothers_name else index)

    def place(self, row: int, index: int) -> str:
        """Where a cell is, for a message: the file, the line or row, and the column."""
        position = f"line {self.lines[row]}" if self.lines else f"row {row} (from 0)"
        return f"{self.path}, {position}, column {self.title(index)}"

    def is_text(self, index: int) -> bool:
        """Whether a column holds words, as opposed to numbers with a few bad cells."""
        column = self.columns[index]
        if isinstance(column, np.ndarray):
            return False
        if parsed(column, TRUTH_WORDS) is not None:
            return False
        if column.type != pa.string():
            return True
        is_truth = pc.is_in(pc.utf8_lower(column), pa.array(np.ravel(TRUTH_WORDS[:2])))
        is_figure = pc.match_substring_regex(column, r"^[-+]?[\d.,]+([eE][-+]?\d+)?$")
        truths, figures = (
            (pc.sum(each).as_py() or 0) / len(column) for each in (is_truth, is_figure)
        )
        return bool(figures < 0.5 and truths < 0.9)

    def numbers(self, index: int) -> Numbers:
        """A column as finite numbers. Raises an `InputError` that locates any other cell."""
        column = self.columns[index]
        numbers = column if isinstance(column, np.ndarray) else parsed(column, TRUTH_WORDS)
        if numbers is None:
            raise self._not_a_number(index)
        if numbers.dtype.kind == "f" and not np.isfinite(numbers).all():
            row = int(np.argmin(np.isfinite(numbers)))
            if np.isnan(numbers[row]):
                raise self._missing(row, index)
            raise InputError(
                f"{self.place(row, index)}: {numbers[row]} is not a usable number. "
                "Correct it, or remove the row."
            )
        return numbers.view(np.uint8) if numbers.dtype == np.bool_ else numbers

    def matrix(self, indices: Sequence[int | None]) -> Numbers:
        """Rows × these columns, as bytes if they all fit. None stands for a column of zeros."""
        zeros = np.zeros(self.rows, np.uint8)
        columns = [zeros if index is None else self.numbers(index) for index in indices]
        kinds = {column.dtype for column in columns}
        kind: type[np.generic] = np.uint8 if kinds == {np.dtype(np.uint8)} else np.float32
        is_bytes = all(each.itemsize == 1 for each in kinds)
        if kind is np.float32 and is_bytes and all(column.max() < 128 for column in columns):
            kind = np.int8
        matrix = np.empty((self.rows, len(columns)), kind)
        size = max(256, CELLS_PER_TILE // len(columns))
        for start in range(0, self.rows, size):
            tile = slice(start, start + size)
            matrix[tile] = np.array([column[tile] for column in columns], kind).T
        return matrix

    def texts(self, index: int) -> NDArray[np.str_]:
        return self.all_texts([index])[0]

    def all_texts(self, indices: Sequence[int]) -> list[NDArray[np.str_]]:
        """Columns of labels, ids or categories, as text. 1 and 1.0 give "1", but 01 stays "01"."""
        numeric = [index for index in indices if isinstance(self.columns[index], np.ndarray)]
        written = self.as_written(numeric) if self.as_written and numeric else []
        by_index = dict(zip(numeric, written, strict=False))
        return [self._texts(index, by_index.get(index)) for index in indices]

    def _texts(self, index: int, written: pa.ChunkedArray | None) -> NDArray[np.str_]:
        column = self.columns[index]
        texts = as_text(column) if isinstance(column, np.ndarray) else column
        if texts.type != pa.string():
            raise InputError(
                f"{self.path}, column {self.title(index)}: its cells are not single values. "
                f"Store one number or word for each row, or set data.drop=[{self.title(index)}]."
            )
        is_missing = pc.or_(texts.is_null(), pc.is_in(texts, pa.array(MISSING_TEXTS)))
        row = pc.index(is_missing, True).as_py()
        if row >= 0:
            raise self._missing(row, index)
        if written is not None:
            is_code = pc.match_substring_regex(written, f"^({CODE.pattern})$")
            texts = pc.if_else(is_code, pc.replace_substring(written, ",", "."), texts)
        coded = texts.combine_chunks().dictionary_encode()
        distinct = np.array(list(map(_normalised, coded.dictionary.to_pylist())))
        return np.asarray(distinct[coded.indices.to_numpy()], np.str_)

    def _not_a_number(self, index: int) -> InputError:
        cells, title = self.texts(index).tolist(), self.title(index)
        truth = {word for pair in TRUTH_WORDS for word in pair}
        is_bad = (not is_number(c.replace(",", ".")) and c.lower() not in truth for c in cells)
        row = next((row for row, bad in enumerate(is_bad) if bad), None)
        if row is None:
            row = next((row for row, cell in enumerate(cells) if not is_number(cell)), 0)
        return InputError(
            f"{self.place(row, index)}: {cells[row][:40]!r} is not a number. Correct it, "
            f"or set data.label={title} if the column holds the classes, data.one_hot=[{title}] "
            f"if it holds categories, or data.drop=[{title}] to leave it out."
        )

    def _missing(self, row: int, index: int) -> InputError:
        return InputError(
            f"{self.place(row, index)}: the value is missing, or is NA, null or ?, which stand for "
            "that. Fill it in, or remove the row."
        )


def _normalised(text: str) -> str:
    """Normalise a text cell, so that 1.0 or TRUE reads the same among words as among numbers."""
    if text.lower() in TRUTH_WORDS[0]:
        return text.lower()
    whole = re.fullmatch(r"(0|-?[1-9]\d*)\.0+", text)
    return whole[1] if whole else normalize("NFC", text)
