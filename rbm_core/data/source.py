"""A whole source of rows, and the settings that say how to read one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.table import Column

Binarize = Literal["sample", "threshold", "none"]
ValueRange = tuple[float, float]
"""The stored values that stand for 0 and for 1."""


OnProgress = Callable[[str, float], None]
"""Is told what is being done, and the share of it that is done."""


@dataclass(frozen=True)
class Sizes:
    """Of the splits. Below 1 a size is a share, and above it a count."""

    valid: float = 0.2
    test: float | Literal["standard"] = 0.2
    train: int | None = None  # None is all the rest


@dataclass(frozen=True)
class Reading:
    label: Column = "auto"  # or "none", or the path of a labels file
    drop: tuple[Column, ...] = ()
    group: Column | None = None
    range: ValueRange | None = None  # None: recognise it from the values
    root: Path | None = None  # has the files of a published set. None: download them
    photos: Path | None = None  # for backgrounds
    background_seed: int = 0
    on_progress: OnProgress = lambda title, share: None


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
    standard_test_rows: int = 0  # how many of the last rows were published as the test set
    usual_sizes: Sizes = Sizes()
    notes: tuple[str, ...] = ()  # what was guessed
    caveats: tuple[str, ...] = ()  # what has to be said beside any result

    def unit_title(self, unit: int) -> str:
        return f"column {self.columns[unit]!r}" if self.columns else f"unit {unit} (from 0)"
