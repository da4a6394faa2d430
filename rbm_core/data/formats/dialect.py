"""How a delimited file is laid out, judged from its first lines: separator, title and header."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

import numpy as np

from rbm_core.data.column_values import is_number
from rbm_core.data.table import LABEL_NAMES
from rbm_core.errors import InputError

SEPARATORS = "\t;,|"  # tried in order: a file with tabs or semicolons may have decimal commas
BODY_LINES = 20
NOT_NAMES = {"", "true", "false", "na", "n/a", "#n/a", "null"}
COMMENT = re.compile(r'\s*("?sep=|%|//|#(?!N/A|[A-Z/0]+[!?]))')  # a spreadsheet's #DIV/0! is a cell
BITS = re.compile(r"[01]{4,}\s*")
QUOTED = re.compile(r'"[^"]*"')
DECIMAL_COMMAS = re.compile(r"(\s*[-+]?\d+(,\d+)?(?=\s|$)){2,}\s*")

Line = tuple[int, str]
"""A line's number, counted from 1, and its text."""


@dataclass(frozen=True)
class Dialect:
    """The layout of one delimited file."""

    separator: str
    width: int
    header: list[str] | None
    first_line: int  # the rows start at this line number, after any title and header
    starts_with_text: bool  # the first column has words, so a real row may start with # or %
    is_bits: bool  # each row is one word of 0s and 1s, such as 01101
    notes: tuple[str, ...]

    def is_comment(self, line: str) -> bool:
        if not COMMENT.match(line):
            return False
        return not self.starts_with_text or len(split(line, self.separator)) != self.width


def is_blank(line: str) -> bool:
    return not line.strip(SEPARATORS + ' "\x1a\xa0')


def squeezed(line: str) -> str:
    """Reduce each run of whitespace to one space, and strip the ends."""
    return " ".join(line.split()) if "  " in line or "\t" in line else line.strip()


def split(line: str, separator: str) -> list[str]:
    line = squeezed(line) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    return [cell.strip() for cell in cells]


def find_dialect(path: Path, sample: Sequence[Line], has_header: bool | None = None) -> Dialect:
    """Work out a file's separator, titles and header.

    Args:
        path: The file, for messages.
        sample: Its first lines, without the blank ones.
        has_header: `data.header`, or None to guess.
    """
    lines = [line for line in sample if not COMMENT.match(line[1])]
    if len(lines) == 1 and len(sample) > 2 and lines[0] == sample[0]:
        lines = list(sample)  # these are no comments, but rows that start with ids such as #12
    if not lines:
        raise InputError(f"{path} is empty. Choose a file with a row for each case.")
    is_bits = all(BITS.fullmatch(text) and len(text) == len(lines[0][1]) for _, text in lines)
    if is_bits:
        lines = [(number, " ".join(text.strip())) for number, text in lines]
    separator = _separator([text for _, text in lines[-BODY_LINES:]])
    rows = [split(text, separator) for _, text in lines]
    titles = _title_count(rows)
    notes = [f"Line {lines[at][0]} of {path.name} is taken for a title." for at in range(titles)]
    (first_line, _), rows, header = lines[titles], rows[titles:], None
    header_line, above = first_line, [line for line in sample if line[0] < first_line]
    is_sure = has_header is not None
    if has_header is not False and (found := _commented_header(above, separator, rows)):
        header_line, header = found
    elif has_header or (has_header is None and _is_header(rows)):
        header, rows, first_line = rows[0], rows[1:], first_line + 1
        if not rows:
            raise InputError(f"{path} has a header and no rows. Add them, or choose another file.")
        is_sure |= not any(map(is_number, header)) and any(map(_is_value, rows[0]))
        has_row_names = len({row[0] for row in rows}) == len(rows)
        if has_row_names and all(len(row) == len(header) + 1 and row[-1] for row in rows):
            header = ["", *header]  # R writes no heading above its row names
    if header:
        header = [normalize("NFC", name) for name in header]
        fix = "If it is not, set data.header=false."
        refuse_duplicate_names(
            f"{path}, line {header_line}: this reads as a header, and", header, fix
        )
        if not is_sure:
            notes.append(f"Line {header_line} of {path.name} is taken for a header. {fix}")
    starts_with_text = not all(_is_value(row[0]) for row in rows)
    width = len(header or rows[0])
    return Dialect(separator, width, header, first_line, starts_with_text, is_bits, tuple(notes))


def _commented_header(
    above: list[Line], separator: str, rows: list[list[str]]
) -> tuple[int, list[str]] | None:
    """Find a header that looks like a comment, and return its line number and names.

    numpy.savetxt writes such headers, and a first column may be named `#` or `% fat`.
    """
    if _is_header(rows):
        return None
    for number, text in reversed(above):
        names = split(text.strip().lstrip("#"), separator)
        if (
            COMMENT.match(text)
            and len(names) == len(rows[0])
            and not any(map(_is_value, names[1:] or names))
        ):
            # A comment in prose may happen to have the right number of commas.
            is_prose = f"{separator} " in text and any(" " in name for name in names)
            if not is_prose or any(name.lower() in LABEL_NAMES for name in names):
                return number, names
    return None


def refuse_duplicate_names(subject: str, names: Sequence[str], fix: str = "") -> None:
    """Raise if two columns have the same name. The message starts with `subject`."""
    for name, count in Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise InputError(
                f"{subject} has the name {name!r} {count} times. Give each column its own name. "
                + fix
            )


def _separator(lines: list[str]) -> str:
    """The first of `SEPARATORS` that at least half of the lines have, or else a space."""
    bare = [QUOTED.sub("x", line) for line in lines]
    for mark in SEPARATORS:
        if 2 * sum(mark in line for line in bare) >= len(bare):
            has_decimals = mark == "," and all(map(DECIMAL_COMMAS.fullmatch, bare[1:] or bare))
            return " " if has_decimals else mark
    return " "


def _title_count(rows: list[list[str]]) -> int:
    """Count the title lines above the table. A title has words, and differs in width."""
    filled = [[cell for cell in row if cell] for row in rows]
    usual = Counter(len(row) for row in reversed(filled[-BODY_LINES:])).most_common(1)[0][0]

    def is_misfit(at: int) -> bool:
        if len(filled[at]) == 1:
            return usual > 1 and not _is_value(filled[at][0])
        return abs(len(filled[at]) - usual) > 1 and not _is_value(rows[at][0])

    def is_prose(at: int) -> bool:
        words = filled[at]
        is_sentence = any(" " in word for word in words) and not any(map(is_number, words))
        return len(words) == 1 or words[0].endswith(":") or is_sentence

    count = next((at for at in range(len(rows) - 1) if not is_misfit(at)), len(rows) - 1)
    if _is_header(rows[count:]):
        is_two_headers = len(rows) > count + 2 and _is_header(rows[count + 1 :])
        return count + (is_two_headers and len(filled[count]) != usual)
    # With no header below, a short first row of data must not pass for a title.
    return next((at for at in range(count) if not is_prose(at)), count)


def _is_value(cell: str) -> bool:
    """Whether a cell reads as data, and not as a name: a number, true, false or missing."""
    return is_number(cell.replace(",", ".")) or cell.lower() in NOT_NAMES


def _is_header(rows: list[list[str]]) -> bool:
    """Whether the first of these rows names the columns."""
    first, second, below = rows[0], rows[min(1, len(rows) - 1)], rows[1:]
    numbers = [float(cell) for cell in first if is_number(cell)]
    is_indexed = first[0] == "" and second[0] == "0"  # as pandas writes it
    if first == ["", "0"]:  # pandas' header for a series with no name
        return True
    words = [(at, cell) for at, cell in enumerate(first) if not _is_value(cell)]
    if any(row[at : at + 1] == [cell] for at, cell in words for row in below) and numbers:
        return False  # a word that comes again in its column is no name
    if len(numbers) >= 3 - is_indexed and numbers[0] in (0, 1) and set(np.diff(numbers)) == {1}:
        return all(cell.isdecimal() for cell in first if is_number(cell))  # 0, 1, 2, ... as names
    if any(left >= right for left, right in pairwise(numbers)):
        return False  # numbers used as names would rise, so this is data, perhaps with a bad cell
    if any(
        _is_value(under) and not _is_value(top) for top, under in zip(first, second, strict=False)
    ):
        # A word above a value is a name, unless it is the one bad cell in a typical row of data.
        return not numbers or len(numbers) < len(first) - 1 or not _recurs(first, below)
    if len(first) == 1:  # a labels file, whose first word may be a label too
        return first[0].lower() in LABEL_NAMES
    names = first[1:] if first[0] == "" else first
    return not any(map(_is_value, names)) and not _recurs(first, below)


def _recurs(first: list[str], below: list[list[str]]) -> bool:
    """Whether at least half of the first row's cells recur in their columns, unlike names."""
    again = (any(row[at : at + 1] == [cell] for row in below) for at, cell in enumerate(first))
    return 2 * sum(again) >= len(first)
