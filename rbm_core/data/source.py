"""A whole source of rows, and the settings that say how to read one."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.table import Column

Binarize = Literal["sample", "threshold", "none"]
ValueRange = tuple[float, float]
"""The stored values that stand for 0 and for 1."""


@dataclass(frozen=True)
class Reading:
    label: Column = "auto"  # or "none", or the path of a labels file
    drop: tuple[Column, ...] = ()
    group: Column | None = None
    range: ValueRange | None = None  # None: recognise it from the values


@dataclass(frozen=True)
class Source:
    name: str
    values: NDArray[np.float32]  # rows × units, as stored
    columns: list[str] | None = None  # the units' names, if the file has a header
    shape: tuple[int, ...] | None = None  # of one row, for images
    labels: NDArray[np.str_] | None = None
    groups: NDArray[np.str_] | None = None
    known_range: ValueRange | None = None
    is_whole_distribution: bool = False  # so there is nothing to hold out
    other_columns: tuple[str, ...] = ()  # the names of the columns that are not units
    notes: tuple[str, ...] = ()  # what was guessed

    def unit_title(self, unit: int) -> str:
        return f"column {self.columns[unit]!r}" if self.columns else f"unit {unit} (from 0)"
