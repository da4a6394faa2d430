"""Delimited text: find the separator and the header, and let pyarrow parse the cells."""

import csv
import io
import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rbm_core.data.table import LABEL_NAMES, Table, is_number
from rbm_core.errors import InputError

SEPARATORS = "\t;,|"  # A comma comes after the two that decimal commas are used with.
SAMPLE_LINES = 20
NOT_NAMES = {"", "true", "false", "na", "n/a", "#n/a", "null"}
PREAMBLE = re.compile(r"sep=|#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's #DIV/0! is no comment


def read_delimited(path: Path) -> Table:
    numbers, lines, comment = _content_lines(path)
    sample = lines[-SAMPLE_LINES:]
    separator = next(
        (mark for mark in SEPARATORS if 2 * sum(mark in line for line in sample) >= len(sample)),
        " ",
    )
    if separator == " ":
        comment, *lines = (" ".join(line.split()) for line in (comment, *lines))
    while len(lines) > 1 and _is_title(*(_cells(lines[at], separator) for at in (0, -1))):
        numbers, lines = numbers[1:], lines[1:]
    first, second = (_cells(line, separator) for line in (lines[0], lines[min(1, len(lines) - 1)]))
    has_header = _is_header(first, second)
    names, header_line = first, numbers[0]
    if has_header:
        numbers, lines = numbers[1:], lines[1:]
    else:
        # numpy.savetxt writes its header as a comment.
        names, header_line = _cells(comment, separator), header_line - 1
        has_header = len(names) == len(first) and all(map(_is_name, names))
    if not has_header:
        names = [str(index) for index in range(len(first))]
    name, count = Counter(names).most_common(1)[0]
    if count > 1 and name:
        raise InputError(
            f"{path}, line {header_line}: this reads as a header, and has the name {name!r} "
            f"{count} times. Give each column its own name."
        )
    if not lines:
        raise InputError(f"{path} has a header and no rows. Add the rows, or choose another file.")
    cells = _parse(path, numbers, lines, names, separator)

    def as_written(name: str) -> list[str]:
        return list(_parse(path, numbers, lines, names, separator, name)[name].to_pylist())

    cells = _without_blank_columns(cells, has_header)
    return Table(path, cells, has_header, numbers, as_written=as_written)


def _content_lines(path: Path) -> tuple[list[int], list[str], str]:
    """The numbers and texts of the lines with content, and the last comment above them."""
    with pa.input_stream(str(path)) as stream:  # unpacks .gz
        content = stream.read()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not Unicode text (byte {error.start}). Save it as CSV in UTF-8."
        ) from None
    numbers: list[int] = []
    lines: list[str] = []
    comment = ""
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not lines and PREAMBLE.match(line):
            comment = line.lstrip("#").strip()
        elif line.strip(SEPARATORS + ' "\n'):
            numbers.append(number)
            lines.append(line.rstrip("\n"))
    if not lines:
        raise InputError(f"{path} is empty. Choose a file with a row for each case.")
    return numbers, lines, comment


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def _is_value(cell: str) -> bool:
    return is_number(cell.replace(",", ".")) or cell.lower() in NOT_NAMES


def _is_name(cell: str) -> bool:
    """One word, since a comment in prose may happen to have the right number of commas."""
    return not _is_value(cell) and " " not in cell


def _is_title(first: list[str], last: list[str]) -> bool:
    """One cell of text above a table of several columns."""
    return not _is_value(first[0]) and not any(first[1:]) and sum(map(bool, last)) > 1


def _is_header(first: list[str], second: list[str]) -> bool:
    numbers = [float(cell) for cell in first if is_number(cell)]
    if len(numbers) >= 3 and numbers[0] in (0, 1) and set(np.diff(numbers)) == {1}:
        return all(cell.isdecimal() for cell in first if is_number(cell))  # the columns' numbers
    if any(left >= right for left, right in pairwise(numbers)):
        return False  # numbers that name columns rise, so this is data, if with a bad cell
    # A single column of words is a labels file, whose first word may be a label too.
    if not any(map(_is_value, first)) and (len(first) > 1 or first[0].lower() in LABEL_NAMES):
        return True
    pairs = zip(first, second, strict=False)
    return any(_is_value(below) and not _is_value(top) for top, below in pairs)


def _parse(
    path: Path,
    numbers: list[int],
    lines: list[str],
    names: list[str],
    separator: str,
    only: str = "",
) -> pa.Table:
    """With `only`, that one column, as text."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    body = "\n".join([*lines, ""]).encode()
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # Only the serial reader knows a bad row's number.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=refuse),
            pyarrow.csv.ConvertOptions(
                decimal_point=","
                if separator != "," and b"," in body and b"." not in body
                else ".",
                strings_can_be_null=not only,
                include_columns=[only] if only else [],
                column_types={only: pa.string()} if only else {},
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise InputError(
            f"{path}, line {numbers[row.number - 1]}: {row.actual_columns} cells, where the file "
            f"starts with {row.expected_columns}. Give every row the same cells, and remove any "
            "title or note around the table."
        ) from None


def _without_blank_columns(cells: pa.Table, has_header: bool) -> pa.Table:
    """A spreadsheet saves every column that was ever touched."""
    filled = [column.null_count < len(cells) for column in cells.columns]
    if has_header:
        return cells.select([i for i, name in enumerate(cells.column_names) if name or filled[i]])
    # Without names, indices must keep their meaning, so only the last columns can go.
    return cells.select([i for i in range(len(filled)) if any(filled[i:])])
