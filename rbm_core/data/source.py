"""A whole source of rows, and the settings that say how to read one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.column_values import Numbers
from rbm_core.data.table import Column

Binarize = Literal["sample", "threshold", "none"]
ValueRange = tuple[float, float]
"""The stored values that stand for 0 and for 1."""
Threshold = float | Literal["median"]
Label = Column | tuple[Column, ...]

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
    label: Label = "auto"  # or "none", one-hot columns, an array, or the path of a labels file
    drop: tuple[Column, ...] = ()
    id: Column | None = None
    counts: Column | None = None
    group: Column | None = None
    group_pattern: str | None = None
    array: str | None = None
    header: bool | None = None
    transpose: bool | None = None
    range: ValueRange | None = None  # None: recognise it from the values
    scale: tuple[Column, ...] | Literal["all"] = ()
    threshold: Mapping[Column, Threshold] | Threshold | None = None
    one_hot: tuple[Column, ...] | Literal["all", "text"] = ()
    root: Path | None = None  # has the files of a published set. None: download them
    photos: Path | None = None  # for backgrounds
    background_seed: int = 0
    on_progress: OnProgress = lambda title, share: None


@dataclass(frozen=True)
class Source:
    """Its inputs are the columns that become units. Mappings are by an input's position."""

    name: str
    values: Numbers  # rows × inputs, as stored. They are 0 for an input of categories
    columns: list[str] | None = None  # the inputs' names, if the file has a header
    titles: Sequence[str] = ()  # how a setting names each input
    lines: Sequence[int] | None = None
    shape: tuple[int, ...] | None = None  # of one row, for images
    categories: Mapping[int, NDArray[np.str_]] = field(default_factory=dict)
    scaled: frozenset[int] = frozenset()
    thresholds: Mapping[int, Threshold] = field(default_factory=dict)
    labels: NDArray[np.str_] | None = None
    label_columns: tuple[Column, ...] = ()
    groups: NDArray[np.str_] | None = None
    ids: NDArray[np.str_] | None = None  # None too where they only number the file's rows
    counts: NDArray[np.int64] | None = None
    id_column: Column | None = None
    group_column: Column | None = None
    counts_column: Column | None = None
    known_range: ValueRange | None = None
    is_whole_distribution: bool = False  # so there is nothing to hold out
    other_columns: tuple[Column, ...] = ()  # those that are no inputs: by name, or else by index
    other_splits: tuple[str, ...] = ()  # that the same file holds
    standard_test_rows: int = 0  # how many of the last rows were published as the test set
    usual_sizes: Sizes = Sizes()
    notes: tuple[str, ...] = ()  # what was guessed
    caveats: tuple[str, ...] = ()  # what has to be said beside any result

    def title(self, position: int) -> str:
        return self.titles[position] if self.titles else str(position)

    def cases(self) -> NDArray[np.int64]:
        """The rows' numbers, each as often as its count says."""
        rows = np.arange(len(self.values))
        return rows if self.counts is None else np.repeat(rows, self.counts)
