"""Spotting labels, ids and counts that no setting names, so that they don't become units.

Where a column's role is unclear, these functions "ask": they raise an `InputError` that offers the
settings which would settle it. `free` and `indices` are columns that have no role yet.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rbm_core.data.column_values import Numbers
from rbm_core.data.table import LABEL_NAMES, Table
from rbm_core.errors import InputError

INDEX_NAME = re.compile(r"|index|unnamed: 0(\.\d)?|__index_level_\d+__", re.IGNORECASE)
ID_NAME = re.compile(rf"(?i:{INDEX_NAME.pattern}|(.*[_ .])?(id|idx|uuid))|.*[a-z]I[dD]")
COUNTS_NAME = re.compile(r"counts?|freq(uency)?|multiplicity", re.IGNORECASE)
ONE_HOT_LABEL_NAME = re.compile(r"(label|class|target)[_ .]?.+|y[_ .]\w+", re.IGNORECASE)
LABEL_LIKE_NAME = re.compile(
    r"(.*[_ .])?(labels?|class|targets?)(\d|[_ .].*)?|y[_ .][a-z]+"
    r"|category|digit|outcome|response|species|diagnosis",
    re.IGNORECASE,
)
MAX_GUESSED_CLASSES = 100
FEW_ROWS, SOME_ROWS, MANY_ROWS = 5, 20, 100  # below these, a pattern may be chance
SMALLEST_IMAGE, LARGE_IMAGE = 8, 16  # in pixels along a side
# A name stands out if this many others share one pattern, such as u0, u1, ..., and few don't.
MIN_NAMESAKES, MAX_ODD_NAMES = 8, 3


class UnclearError(InputError):
    """The first or last column, at `index`, may hold class numbers or may be a unit."""

    def __init__(self, message: str, index: int) -> None:
        super().__init__(message)
        self.index = index


def named_label(table: Table, free: Sequence[int]) -> list[int]:
    """The column with a name such as `label`, or one-hot columns such as `class_0`, if any."""
    if not table.header:
        return []
    found = [index for index in free if table.names[index].lower() in LABEL_NAMES]
    if len(found) > 1:
        first, second = (table.title(index) for index in found[:2])
        raise InputError(
            f"data.label: in {table.path}, both {first} and {second} could hold the labels. "
            f"Choose one, as in data.label={first}, and add data.drop=[{second}] unless the other "
            "is a unit."
        )
    if found and table.names[found[0]].lower() == "y" and {"z", "Z"} & set(table.names):
        raise _label_or_unit(table, found[0], "may be the labels, or just come before z")
    family = [index for index in free if ONE_HOT_LABEL_NAME.fullmatch(table.names[index])]
    is_numeric = len(family) > 1 and not any(map(table.is_text, family))
    return found or (family if is_numeric and _is_one_hot(table.matrix(family)) else [])


def is_named_label(name: str) -> bool:
    return name.lower() in LABEL_NAMES


def named_counts(table: Table, free: Sequence[int]) -> int | None:
    """The column named like a count, if the others are binary. Otherwise it is asked about."""
    if not table.header:
        return None
    for index in free:
        column = table.columns[index]
        if COUNTS_NAME.fullmatch(table.names[index]) and _is_whole(column) and column.max() > 1:
            others = (table.columns[other] for other in free if other != index)
            if all(not isinstance(own, np.ndarray) or own.max() <= 1 for own in others):
                return index
        if COUNTS_NAME.fullmatch(table.names[index]):
            title = table.title(index)
            raise InputError(
                f"{table.path}, column {title} is named like a count. Set data.counts={title} if "
                f"it says how often each row occurs, data.drop=[{title}] to leave it out, or "
                f"data.scale=[{title}] if it is a unit."
            )
    return None


def text_role(table: Table, index: int) -> str | None:
    """ "constant" for a column with one word throughout, and "id" if no word repeats.

    Neither kind can be labels or units. Any other column gives None.
    """
    column = table.columns[index]
    if table.rows < FEW_ROWS or isinstance(column, np.ndarray) or not table.is_text(index):
        return None
    if column.type != pa.string():
        return None
    return {1: "constant", table.rows: "id"}.get(pc.count_distinct(column).as_py())


def ask_about_words(table: Table, indices: Sequence[int], has_labels: bool) -> None:
    """Ask what to do with any column of words."""
    words = [index for index in indices if table.is_text(index)]
    if not words:
        return
    title, example = table.title(words[0]), str(table.texts(words[0])[0])[:40]
    if len(words) == 1 and not has_labels:
        raise InputError(
            f"{table.path}, column {title} holds words, such as {example!r}. Set "
            f"data.label={title} if they are classes, data.one_hot=[{title}] if they are "
            f"categories to make units of, or data.drop=[{title}] to leave them out."
        )
    raise InputError(
        f"{table.path}, column {title} holds words, such as {example!r}"
        + (f", and so do {len(words) - 1} more" if len(words) > 1 else "")
        + ". Set data.one_hot=text to make a unit of each category, or "
        f"data.drop=[{title}] to leave one out."
        + ("" if has_labels else " If one holds the classes, name it as data.label too.")
    )


def ask_about_names(table: Table, indices: Sequence[int], has_labels: bool) -> None:
    """Ask about a column that is named like a label, or unlike all the others.

    Only its name can tell a 0/1 label from 0/1 units.
    """
    if not table.header or table.is_sparse:
        return
    for index in indices:
        is_left_out = has_labels and (ID_NAME.fullmatch(table.names[index]) or table.is_text(index))
        if LABEL_LIKE_NAME.fullmatch(table.names[index]) and not is_left_out:
            raise _label_or_unit(table, index, "is named like a label", has_labels)
    has_other_role = re.compile(f"{ID_NAME.pattern}|(?i:{COUNTS_NAME.pattern})").fullmatch
    indices = [index for index in indices if not has_other_role(table.names[index])]
    stems = {index: re.sub(r"\d+", "0", table.names[index]) for index in indices}
    for usual, count in Counter(stems.values()).most_common(1):
        odd = [index for index in indices if stems[index] != usual and not table.is_text(index)]
        odd = [
            index for index in odd if len(np.unique(table.numbers(index))) <= MAX_GUESSED_CLASSES
        ]
        classes = [index for index in odd if _is_class_numbers(table.numbers(index))]
        if count >= MIN_NAMESAKES and len(indices) - count <= MAX_ODD_NAMES and classes:
            raise _label_or_unit(
                table, classes[-1], "is named unlike the other columns", has_labels
            )


def ask_about_ids_and_counts(
    table: Table, indices: Sequence[int], values: Numbers, declared: Collection[int]
) -> None:
    """Ask about a column of whole numbers that looks like ids or counts.

    `values` holds the columns `indices`. Those in `declared` are skipped, since a setting has named
    them as inputs.
    """
    if table.rows < FEW_ROWS or table.row_shape or table.is_sparse or len(indices) < 2:
        return
    start = values[:SOME_ROWS].astype(float)
    rising = np.flatnonzero((np.diff(start, axis=0) > 0).all(0)).tolist()
    for position in dict.fromkeys([0, len(indices) - 1, *rising]):
        index = indices[position]
        if index in declared:
            continue
        column = table.numbers(index)
        if not _is_whole(column):
            continue
        title, distinct = table.title(index), np.unique(column).astype(np.int64)
        is_run = np.ptp(distinct) == table.rows - 1
        is_rising = table.rows >= SOME_ROWS and (np.diff(column.astype(np.int64)) > 0).all()
        others = np.delete(np.stack([values.min(0), values.max(0)]), position, axis=1)
        if len(distinct) == table.rows and (is_run or is_rising or table.rows >= MANY_ROWS):
            raise InputError(
                f"{table.path}, column {title} has another whole number in each row, as an id has. "
                f"Set data.id={title} or data.drop=[{title}] to leave it out, data.counts={title} "
                f"if it says how often each row occurs, or data.scale=[{title}] if it is a unit."
            )
        is_counts = distinct[0] >= 1 and not _is_class_numbers(column) and distinct[-1] > 1
        if is_counts and others.min() >= -1 and others.max() <= 1:
            raise InputError(
                f"{table.path}, column {title} holds whole numbers from {distinct[0]} to "
                f"{distinct[-1]}, unlike the other columns. Set data.counts={title} if they say "
                f"how often each row occurs, data.label={title} if they are classes, "
                f"data.id={title} if they name the rows, or data.scale=[{title}] if it is a unit."
            )


def unnamed_label(table: Table, indices: Sequence[int], values: Numbers) -> list[int]:
    """Find labels at either end of the table by their values: class numbers, or one-hot.

    They are returned only if the other columns make a square image, and are asked about otherwise.
    `values` holds the columns `indices`.
    """
    if table.row_shape or table.is_sparse or len(indices) < 3:
        return []
    inner = values[:, 1:-1]
    extremes, is_grey = (inner.min(), inner.max()), _has_greys(inner)
    ends = [end for end in (0, -1) if _is_class_numbers(values[:, end])]
    odd = [e for e in ends if is_grey or (values[:, e].min(), values[:, e].max()) != extremes]
    side = _side(len(indices) - 1)
    if table.path.name.lower().endswith((".amat", ".amat.gz")) and side and -1 in ends:
        return [indices[-1]]
    may_be_counts = bool(odd) and values[:, odd[0]].min() >= 1 and extremes[1] <= 1 and not is_grey
    if len(odd) == 1 and side >= SMALLEST_IMAGE and not table.header and not may_be_counts:
        return [indices[odd[0]]]
    if block := _one_hot_end(table, indices, values):
        return block
    if odd:
        index, column = indices[odd[0]], values[:, odd[0]]
        why = f"holds whole numbers from {column.min():g} to {column.max():g}, unlike the others"
        counts = f" If they say how often each row occurs, set data.counts={table.title(index)}."
        question = str(_label_or_unit(table, index, why))
        raise UnclearError(question + counts if may_be_counts else question, index)
    if side >= LARGE_IMAGE and ends:
        raise _label_or_unit(table, indices[ends[-1]], f"is one more than {side}×{side} pixels")
    return []


def _one_hot_end(table: Table, indices: Sequence[int], values: Numbers) -> list[int]:
    """The one-hot columns at either end of a square image. Others at an end are asked about."""
    if table.rows < SOME_ROWS:
        return []
    for step in (-1, 1):
        columns, turned = indices[::step], values[:, ::step]
        width = _one_hot_width(turned)
        if not width or width == len(indices):
            continue
        block = sorted(columns[:width])
        is_alone = not _one_hot_width(turned[:, width:])
        if is_alone and _side(len(indices) - width) >= SMALLEST_IMAGE and not table.header:
            return block
        raise InputError(
            f"data.label: in {table.path}, each row has a 1 in exactly one of the columns "
            f"{table.title(block[0])} to {table.title(block[-1])}. Set "
            f"data.label={table.number(block[0])}..{table.number(block[-1])} "
            "if they are one-hot classes, or data.label=none "
            "if they are units."
        )
    return []


def _one_hot_width(values: Numbers) -> int:
    """How many leading columns together have exactly one 1 in each row. 0 if none do."""
    ones = np.zeros(len(values), np.int64)
    for width, column in enumerate(values.T[:MAX_GUESSED_CLASSES], start=1):
        ones += column == 1
        if ones.max() > 1 or not np.isin(column, (-1, 0, 1)).all():
            break
        if ones.all():
            return width if np.count_nonzero((values[:, :width] == 1).any(0)) > 1 else 0
    return 0


def _is_one_hot(block: Numbers) -> bool:
    return bool(np.isin(block, (0, 1)).all() and (block.sum(1) == 1).all())


def _is_whole(column: object) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "iu"


def _has_greys(values: Numbers) -> bool:
    """Whether a sample of about 1,000 rows has any fraction."""
    return values.dtype.kind == "f" and bool((values[:: len(values) // 1000 + 1] % 1).any())


def _is_class_numbers(column: Numbers) -> bool:
    """Whether a column has a few distinct whole numbers, with few gaps between them."""
    distinct = np.unique(column).astype(float)
    is_few = 2 <= len(distinct) <= MAX_GUESSED_CLASSES
    return is_few and not (distinct % 1).any() and bool(np.ptp(distinct) < 2 * len(distinct))


def _side(pixels: int) -> int:
    """The side of a square image with this many pixels, or 0 if there is none."""
    side = math.isqrt(pixels)
    return side if side**2 == pixels else 0


def _label_or_unit(table: Table, index: int, why: str, has_labels: bool = False) -> InputError:
    title = table.title(index)
    if has_labels:
        return InputError(
            f"{table.path}, column {title} {why}, and the labels are elsewhere. "
            f"Set data.drop=[{title}] to leave it out, or data.scale=[{title}] if it is a unit."
        )
    return InputError(
        f"data.label: {table.path}, column {title} {why}. "
        f"Set data.label={title} if they are classes, or data.label=none if it is a unit."
    )
