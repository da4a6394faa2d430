"""From a source's stored values to units in 0..1, and from those to 0/1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.source import Binarize, Source, ValueRange
from rbm_core.errors import InputError

# The same for every sweep, so that their likelihoods are of the same binary rows.
BINARISATION_SEED = 0


@dataclass(frozen=True)
class Coding:
    """What a model knows of its data: enough to prepare other rows in the same way."""

    units: int
    range: ValueRange
    binarize: Binarize
    columns: list[str] | None = None
    other_columns: tuple[str, ...] = ()
    shape: tuple[int, ...] | None = None


def recognise_range(source: Source) -> ValueRange:
    """0..1, ±1 or 0..255. Anything else has to be stated."""
    if source.known_range:
        return source.known_range
    values = source.values
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 1:
        return (0, 1)
    if (np.abs(values) == 1).all():
        return (-1, 1)
    highest = values.max(0)
    # One column of counts among 0/1 columns must not pass for grey levels.
    mostly_grey = 2 * np.count_nonzero(highest > 1) > np.count_nonzero(highest)
    if low >= 0 and 127 < high <= 255 and mostly_grey and not (values % 1).any():
        return (0, 255)
    unit = int(np.abs(values - 0.5).max(0).argmax())
    raise InputError(
        f"data.range: the values of {source.name} run from {low:g} to {high:g} "
        f"(see {source.unit_title(unit)}), which is not 0..1, ±1 or 0..255. "
        f"Say which two values stand for 0 and 1, as in data.range=[{min(low, 0):g},{high:g}], "
        "or leave out a column that is not a unit with data.drop."
    )


def to_units(source: Source, coding: Coding) -> NDArray[np.float32]:
    """The source's rows in 0..1, with their columns in the coding's order."""
    low, high = np.float32(coding.range[0]), np.float32(coding.range[1])
    outside = (source.values < low) | (source.values > high)
    if outside.any():
        row, unit = np.argwhere(outside)[0]
        raise InputError(
            f"data.range: {source.name} has {source.values[row, unit]:g} in row {row} (from 0), "
            f"{source.unit_title(unit)}, which is outside [{low:g}, {high:g}]. "
            "Correct the value, or set data.range to cover it."
        )
    units = (_in_order(source, coding) - low) / (high - low)
    if coding.binarize == "threshold":
        units = units >= 0.5
    return np.ascontiguousarray(units, dtype=np.float32)


def _in_order(source: Source, coding: Coding) -> NDArray[np.float32]:
    if source.columns and coding.columns and source.columns != coding.columns:
        position = {name: index for index, name in enumerate(source.columns)}
        if missing := [name for name in coding.columns if name not in position]:
            raise InputError(
                f"{source.name} has no column {missing[0]!r}, which the training data has. "
                "Columns are matched by name: give the file the same header."
            )
        if extra := sorted(position.keys() - set(coding.columns)):
            raise InputError(
                f"{source.name} has a column {extra[0]!r}, which the training data lacks. "
                f"Remove it, or set data.drop=[{extra[0]!r}]."
            )
        return source.values[:, [position[name] for name in coding.columns]]
    if source.values.shape[1] != coding.units:
        raise InputError(
            f"{source.name} has {source.values.shape[1]} units, and the training data had "
            f"{coding.units}. Use the same columns. data.label or data.drop leaves one out."
        )
    return source.values


def is_binary(units: NDArray[np.float32]) -> bool:
    return bool(((units == 0) | (units == 1)).all())


def fixed_binarisation(units: NDArray[np.float32]) -> NDArray[np.float32]:
    """The 0/1 rows on which a likelihood is measured. Binary rows come back unchanged."""
    # NumPy keeps the raw stream fixed across versions, which it doesn't promise of `random`.
    bits = np.random.PCG64(BINARISATION_SEED).random_raw(units.size).reshape(units.shape)
    return ((bits >> np.uint64(11)) * 2.0**-53 < units).astype(np.float32)
