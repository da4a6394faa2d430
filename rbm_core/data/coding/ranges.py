"""Which stored values stand for 0 and 1, in the columns that have no encoding of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.source import Source, ValueRange
from rbm_core.errors import InputError
from rbm_core.system.blocks import row_blocks

# Grey levels reach near both ends of a byte. Ages and heights, which also fit in one, don't.
DARK, BRIGHT = 31, 224
# If a model's range is this wide, new rows that all lie in 0..1 must have been scaled already.
WIDE_RANGE = 16
MAX_NAMED_COLUMNS = 6
USUAL = ((0, 1), (-1, 1), (0, 255))


def without(source: Source, encoded: Sequence[int]) -> Source:
    """The source without the inputs at the positions `encoded`."""
    if not encoded:
        return source
    plain = np.setdiff1d(np.arange(source.values.shape[1]), encoded)
    values = source.values[:, plain] if len(plain) else np.zeros((len(source.values), 1))
    return replace(source, values=values, titles=[source.title(position) for position in plain])


def recognise_range(source: Source) -> ValueRange:
    """Recognise values as 0..1, ±1 or 0..255. Any others raise an error that asks for a range."""
    if source.known_range:
        return source.known_range
    values = source.values
    lows, highs = values.min(0).astype(float), values.max(0).astype(float)
    low, high = lows.min(), highs.max()
    if low >= 0 and high <= 1:
        return (0, 1)
    if all((np.abs(values[block]) == 1).all() for block in row_blocks(values.shape)):
        return (-1, 1)
    # One column of counts among 0/1 columns must not pass for grey levels.
    mostly_grey = 2 * np.count_nonzero(highs > 1) > np.count_nonzero(highs)
    if 0 <= low <= DARK and BRIGHT <= high <= 255 and mostly_grey and values.dtype.kind != "f":
        return (0, 255)
    raise _unrecognised(source, lows, highs)


def _unrecognised(
    source: Source, lows: NDArray[np.float64], highs: NDArray[np.float64]
) -> InputError:
    """The error for values on no known scale. It names the worst column, and the fixes."""
    odd = np.flatnonzero((lows < 0) | (highs > 1))
    for ends in (-1, 1), (0, 255):  # most columns may be of one of these kinds
        inside = (lows >= ends[0]) & (highs <= ends[1])
        is_typical = (lows == ends[0]) & (highs >= min(ends[1], BRIGHT))
        if 2 * np.count_nonzero(inside & is_typical) > len(lows) and not inside.all():
            odd = np.flatnonzero(~inside)
    worst = int(odd[np.maximum(-lows, highs)[odd].argmax()])
    title, low, high = source.title(worst), lows.min(), highs.max()
    found = (
        f"{source.name}, column {title} runs from {lows[worst]:g} to {highs[worst]:g}, "
        "and units must be 0..1, ±1 or 0..255 throughout."
    )
    if len(odd) <= MAX_NAMED_COLUMNS and 2 * len(odd) <= len(lows):
        listed = f"[{','.join(source.title(int(position)) for position in odd)}]"
        return InputError(
            f"{found} Set data.scale={listed} to scale it to 0..1, data.threshold.{title}=median "
            f"to cut it in two, data.one_hot={listed} if it holds categories, or "
            f"data.drop={listed} to leave it out."
        )
    return InputError(
        f"{found} Set data.range=[{min(low, 0):.9g},{high:.9g}] if all columns share one scale, "
        "data.scale=all to scale each on its own, data.threshold=median to cut each in two, or "
        "data.one_hot=all if they hold categories."
    )


def range_without_test_rows(source: Source, is_test: NDArray[np.bool_]) -> ValueRange:
    """Recognise the range. Test rows may cause an error, but never change the others' scale."""
    recognised = recognise_range(source)
    if source.known_range or recognised == (0, 1):
        return recognised
    lows, highs = source.values.min(1)[~is_test], source.values.max(1)[~is_test]
    if lows.min() >= 0 and highs.max() <= 1:
        return (0, 1)
    if recognised == (0, 255) and (lows.min() > DARK or highs.max() < BRIGHT):
        return recognise_range(replace(source, values=source.values[~is_test]))
    return recognised


def is_scaled(source: Source) -> bool:
    """Whether all values lie in 0..1."""
    return bool(source.values.min() >= 0 and source.values.max() <= 1)


def range_for_model(source: Source, trained_on: ValueRange) -> ValueRange:
    """The range for a model's new rows: its own, unless they are plainly on another scale."""
    low, high = np.float32(trained_on[0]), np.float32(trained_on[1])
    if source.known_range or source.values.min() < low or source.values.max() > high:
        try:
            return (
                recognise_range(source) if source.known_range or trained_on in USUAL else trained_on
            )
        except InputError:
            return trained_on  # `to_units` will then name the value that lies outside it
    if not is_scaled(source) or (low >= 0 and high <= 1):
        return trained_on
    if high - low >= WIDE_RANGE:
        return (0, 1)
    raise InputError(
        f"data.range: the values of {source.name} lie in 0..1, and the model was trained on "
        f"{low:g}..{high:g}. Set data.range=[0,1] if they are scaled already, or "
        f"data.range=[{low:g},{high:g}] if they are not."
    )
