"""One column's cells: numbers in the narrowest type that holds them, or else text."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[Any]
"""An array of numbers of any type. A missing value is NaN."""
Cells: TypeAlias = Numbers | pa.ChunkedArray

WHOLE_TYPES = (np.uint8, np.int8, np.int32, np.int64)
TRUTH_WORDS = (("false", "true"), ("no", "yes"), ("f", "t"))


def narrowed(numbers: Numbers) -> Numbers:
    """Convert whole numbers to the first of `WHOLE_TYPES` that fits, and others to float32."""
    if numbers.dtype in (np.bool_, np.uint8) or not numbers.size:
        return numbers
    low, high = numbers.min().item(), numbers.max().item()
    if numbers.dtype.kind != "f" or (np.rint(numbers) == numbers).all():
        for kind in WHOLE_TYPES:
            if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
                return numbers.astype(kind)
    with np.errstate(over="ignore"):  # `Table.numbers` reports an infinity, with its cell
        return numbers.astype(np.float32)


def from_arrow(column: pa.Array | pa.ChunkedArray) -> Cells:
    """Convert an Arrow column to narrowed numbers, or else to trimmed text."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if (
        pa.types.is_decimal(kind)
        or pa.types.is_null(kind)
        or (kind == pa.bool_() and column.null_count)
    ):
        kind = pa.float64()
        column = column.cast(kind)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_():
        return narrowed(column.to_numpy(zero_copy_only=False)).copy()  # lets Arrow free its own
    if not pa.types.is_nested(kind):
        try:
            column = pc.utf8_trim_whitespace(column.cast(pa.string()))
        except pa.ArrowException:  # not text, which is an error only if the column is used
            column = column.cast(pa.binary())
    return pa.chunked_array([column]) if isinstance(column, pa.Array) else column


def joined(parts: Sequence[Cells]) -> Cells:
    """Concatenate the blocks of one column. If any block is text, the result is text."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    whole = [as_text(part) if isinstance(part, np.ndarray) else part for part in parts]
    return pa.chunked_array([chunk for part in whole for chunk in part.chunks])


def as_text(numbers: Numbers) -> pa.ChunkedArray:
    """Spell numbers as text, so that 1 and 1.0 are both "1"."""
    return pa.chunked_array([pa.array(numbers, from_pandas=True).cast(pa.string())])


def parsed(texts: pa.ChunkedArray, truth_words: Sequence[Sequence[str]]) -> Numbers | None:
    """Parse text as numbers, or as 0/1 if it all comes from one pair of `truth_words`.

    Missing cells become NaN. Returns None if any other cell can't be parsed.
    """
    if texts.type != pa.string():
        return None
    try:
        return narrowed(texts.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        lower = pc.utf8_lower(texts)
    for words in truth_words:
        if pc.all(pc.is_in(lower.drop_null(), pa.array(words))).as_py():
            return from_arrow(pc.equal(lower, words[1]))
    return None


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return "_" not in text  # Python would take the id 12_3 for 123
