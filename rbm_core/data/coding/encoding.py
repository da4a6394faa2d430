"""From a source's stored values to units in 0..1, and from those to 0/1."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.column_values import Numbers
from rbm_core.data.source import Binarize, Source, ValueRange
from rbm_core.data.table import Column
from rbm_core.errors import InputError
from rbm_core.system import blocks
from rbm_core.system.blocks import RowArray, row_blocks

# The same for every sweep, so that their likelihoods are of the same binary rows.
BINARISATION_SEED = 0


@dataclass(frozen=True)
class Encoding:
    """How one input becomes units, if it has a rule of its own in place of `Coding.range`."""

    position: int
    kind: Literal["scale", "threshold", "one_hot"]
    low: float = 0.0  # the value that scales to 0, or the threshold above which a value is 1
    high: float = 1.0
    categories: tuple[str, ...] = ()  # in the order of their units

    def units(self, source: Source, rows: NDArray[np.int64]) -> Numbers:
        if self.kind == "one_hot":
            return np.asarray(
                source.categories[self.position][rows, None] == np.array(self.categories)
            )
        values = source.values[rows, self.position, None].astype(np.float32)
        if self.kind == "threshold":
            return values > np.float32(self.low)
        return ((values.astype(np.float64) - self.low) / (self.high - self.low)).clip(0, 1)


@dataclass(frozen=True)
class Coding:
    """What a model knows of its data: enough to prepare other rows in the same way."""

    units: int
    range: ValueRange
    binarize: Binarize
    columns: list[str] | None = None  # the inputs' names
    other_columns: tuple[Column, ...] = ()  # those of the training file that were not inputs
    shape: tuple[int, ...] | None = None  # of one row, for images
    encodings: tuple[Encoding, ...] = ()
    # The training file's columns of counts, labels and ids.
    counts: Column | None = None
    label: tuple[Column, ...] = ()
    id: Column | None = None

    @property
    def inputs(self) -> int:
        """The number of input columns. A one-hot input has a unit for each category."""
        return self.units - sum(len(each.categories[1:]) for each in self.encodings)


def to_units(source: Source, coding: Coding, rows: NDArray[np.int64] | None = None) -> RowArray:
    """Encode some or all of a source's rows. Its inputs must be in the coding's order.

    The result is float32, or uint8 if it is large and all 0/1.
    """
    if source.values.shape[1] != coding.inputs:
        raise InputError(
            f"{source.name} has {source.values.shape[1]} units, and the training data had "
            f"{coding.inputs}. Use the same columns. data.label or data.drop leaves one out."
        )
    rows = np.arange(len(source.values)) if rows is None else rows
    is_large = len(rows) * coding.units > blocks.CELLS_PER_BLOCK
    units: RowArray = np.empty((len(rows), coding.units), np.uint8 if is_large else np.float32)
    for block in row_blocks(units.shape):
        own = _block_units(source, coding, rows[block])
        if units.dtype == np.uint8 and not is_binary(own):
            units = units.astype(np.float32)
        units[block] = own
    return units


def _block_units(source: Source, coding: Coding, rows: NDArray[np.int64]) -> RowArray:
    low, high = np.float32(coding.range[0]), np.float32(coding.range[1])
    values = source.values[rows]
    if coding.encodings:
        values = values.astype(np.float32)
        values[:, [each.position for each in coding.encodings]] = low
    if values.min() < low or values.max() > high:
        row, position = np.argwhere((values < low) | (values > high))[0]
        line = f"line {source.lines[rows[row]]}, " if source.lines else ""
        raise InputError(
            f"data.range: {source.name} has {values[row, position]:g} in row {rows[row]} (from 0), "
            f"{line}column {source.title(position)}, which is outside [{low:g}, {high:g}]. "
            "Correct the value, or set data.range to cover it."
        )
    if values.dtype == np.uint8 and coding.range == (0, 1):
        return values
    units = (values.astype(np.float32) - low) / (high - low)
    if coding.encodings:
        columns: list[Numbers] = np.hsplit(units, units.shape[1])
        for each in coding.encodings:
            columns[each.position] = each.units(source, rows)
        units = np.hstack(columns, dtype=np.float32)
    return units >= 0.5 if coding.binarize == "threshold" else units


def is_binary(units: RowArray) -> bool:
    if units.dtype.kind != "f":
        return True
    return all(((units[b] == 0) | (units[b] == 1)).all() for b in row_blocks(units.shape))


def fixed_binarisation(units: RowArray) -> RowArray:
    """Draw 0/1 rows from grey ones with a fixed seed, to measure a likelihood on them.

    Binary rows come back unchanged.
    """
    if is_binary(units):
        return units
    # NumPy keeps the raw stream fixed across versions, which it doesn't promise of `random`.
    stream, binary = np.random.PCG64(BINARISATION_SEED), np.empty_like(units, order="C")
    for block in row_blocks(units.shape):
        bits = stream.random_raw(units[block].size).reshape(units[block].shape)
        binary[block] = (bits >> np.uint64(11)) * 2.0**-53 < units[block]
    return binary
