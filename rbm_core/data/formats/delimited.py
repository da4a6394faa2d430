"""Reading CSV and other delimited text, a block of lines at a time. pyarrow parses the cells."""

import re
from array import array
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rbm_core.data import limits
from rbm_core.data.column_values import TRUTH_WORDS, Cells, from_arrow, joined, parsed
from rbm_core.data.formats.dialect import Dialect, Line, find_dialect, is_blank, squeezed
from rbm_core.data.formats.text_lines import open_text
from rbm_core.data.table import Table
from rbm_core.errors import InputError

SAMPLE_LINES, SAMPLE_CHARACTERS = 200, 1 << 22
BLOCK_CHARACTERS = 1 << 24
MAX_LINES_IN_A_CELL = 100
OPEN_QUOTE = re.compile(r'(^|[\t;,| ])"([^"]|"")*$')
WITH_COMMA = r"^[-+]?\d*(,\d+)?([eE][-+]?\d+)?$"
LIKE_THOUSANDS = r"^[-+]?([1-9]\d{0,2},\d{3}|\d+)$"


class _Block(NamedTuple):
    numbers: list[int]  # each line's number in the file
    lines: list[str]
    comments: int  # how many comment lines were skipped


def read_delimited(path: Path, has_header: bool | None = None) -> Table:
    """Read a delimited file. With `has_header=None`, whether it has a header is guessed."""
    dialect = find_dialect(path, _sample(path), has_header)
    numbers, comments, parts = array("q"), 0, []
    for block in _blocks(path, dialect):
        numbers.extend(block.numbers)
        comments += block.comments
        limits.check_shape(path, (len(numbers), dialect.width))
        if block.lines:
            parts.append(
                [_typed(column, dialect) for column in _parse(path, dialect, block).columns]
            )

    @cache
    def as_written(*indices: int) -> list[pa.ChunkedArray]:
        """Read these columns again as text, which keeps spellings such as 01 and 1.10."""
        blocks = (block for block in _blocks(path, dialect) if block.lines)
        cells = pa.concat_tables(_parse(path, dialect, block, indices) for block in blocks)
        return list(map(from_arrow, cells.columns))

    by_column = list(zip(*parts, strict=True))
    columns = list(map(joined, by_column))
    # A column with words in some blocks and only numbers in others is read again, all as text.
    if mixed := [at for at, own in enumerate(by_column) if len(set(map(type, own))) > 1]:
        for index, column in zip(mixed, as_written(*mixed), strict=True):
            columns[index] = column
    kept = _filled_columns(columns, dialect.header)
    notes = dialect.notes
    if comments:
        notes += (f"Comment lines among the rows of {path.name} are left out: {comments}.",)
    return Table(
        path,
        [columns[index] for index in kept],
        dialect.header and [dialect.header[index] for index in kept],
        numbers,
        notes=notes,
        as_written=lambda indices: as_written(*(kept[index] for index in indices)),
    )


def _content(path: Path) -> Iterator[Line]:
    """Yield the lines that are not blank. A quoted cell that spans lines is joined into one."""
    with open_text(path) as text:
        numbered = enumerate(text, start=1)
        for number, line in numbered:
            if line.count('"') % 2 and OPEN_QUOTE.search(line) and not line.startswith("#"):
                for _, more in islice(numbered, MAX_LINES_IN_A_CELL):
                    line += f" {more}"
                    if more.count('"') % 2:
                        break
                else:
                    raise InputError(f"{path}, line {number}: a quote is never closed. Close it.")
            if not is_blank(line):
                yield number, line


def _sample(path: Path) -> list[Line]:
    """The first lines of the file, from which its dialect is judged."""
    sample, size, rows = [], 0, 0
    for number, line in _content(path):
        sample.append((number, line))
        size += len(line)
        if not line.startswith("#"):
            rows += 1
        if rows >= SAMPLE_LINES or (size > SAMPLE_CHARACTERS and len(sample) > 2):
            break
    return sample


def _blocks(path: Path, dialect: Dialect) -> Iterator[_Block]:
    numbers: list[int] = []
    lines: list[str] = []
    size = comments = 0
    for number, line in _content(path):
        if number < dialect.first_line:
            continue
        if dialect.is_comment(line):
            comments += 1
            continue
        numbers.append(number)
        line = " ".join(line.strip()) if dialect.is_bits else line
        lines.append(squeezed(line) if dialect.separator == " " else line)
        size += len(line) + 64  # a short line still costs a Python string
        if size >= BLOCK_CHARACTERS:
            yield _Block(numbers, lines, comments)
            numbers, lines, size, comments = [], [], 0, 0
    yield _Block(numbers, lines, comments)


def _parse(path: Path, dialect: Dialect, block: _Block, only: tuple[int, ...] = ()) -> pa.Table:
    """Parse a block's cells. If `only` lists columns, parse just those, and as text."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def refuse(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "error"

    body, mark = "\n".join([*block.lines, ""]).encode(), dialect.separator
    if mark != " " and b'"' in body:
        body = body.replace(f'{mark} "'.encode(), f'{mark}"'.encode())
    names, chosen = list(map(str, range(dialect.width))), list(map(str, only))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            # Only the serial reader knows a bad row's number.
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(body) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=mark, invalid_row_handler=refuse),
            pyarrow.csv.ConvertOptions(
                strings_can_be_null=True,
                include_columns=chosen,
                column_types=dict.fromkeys(chosen, pa.string()),
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    found, width = ragged[0].actual_columns, dialect.width
    title = repr(dialect.header[found]) if dialect.header and found < width else min(found, width)
    raise InputError(
        f"{path}, line {block.numbers[ragged[0].number - 1]}: {found} cells, where the file starts "
        f"with {width}, so column {title} is {'missing' if found < width else 'one too many'}. "
        "Give every row the same cells, and remove any note below the table."
    )


def _typed(column: pa.ChunkedArray, dialect: Dialect) -> Cells:
    """Turn a column of text into numbers, if it has decimal commas or true/false throughout."""
    cells = from_arrow(column)
    if isinstance(cells, np.ndarray):
        return cells
    cells = pc.if_else(pc.is_in(cells, pa.array(["", "NA", "?"])), None, cells)
    if pc.all(pc.match_substring_regex(cells, WITH_COMMA)).as_py():
        # The comma in 1,234 may mark thousands, unless the file's semicolons show it is decimal.
        is_unclear = pc.all(pc.match_substring_regex(cells, LIKE_THOUSANDS)).as_py()
        if dialect.separator == ";" or not is_unclear:
            numbers = parsed(pc.replace_substring(cells, ",", "."), ())
            return cells if numbers is None else numbers
    numbers = parsed(cells, TRUTH_WORDS[:1])
    return cells if numbers is None else numbers


def _filled_columns(columns: list[Cells], header: list[str] | None) -> list[int]:
    """The columns to keep. Spreadsheets also save empty ones that were once touched."""
    filled = [
        not isinstance(cells, np.ndarray) or cells.dtype.kind != "f" or not np.isnan(cells).all()
        for cells in columns
    ]
    if header:
        return [at for at, name in enumerate(header[: len(columns)]) if name or filled[at]]
    # Without names, indices must keep their meaning, so only the outer columns can go.
    used = np.flatnonzero(filled)
    return list(range(used[0], used[-1] + 1)) if len(used) else []
