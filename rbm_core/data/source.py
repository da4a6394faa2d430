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
"""A callback that receives a task's title, and the share of it that is done."""


@dataclass(frozen=True)
class Sizes:
    """The sizes of the splits. A size below 1 is a share, and any other is a number of rows."""

    valid: float = 0.2
    test: float | Literal["standard"] = 0.2
    train: int | None = None  # None is all the rest


@dataclass(frozen=True)
class Reading:
    """How to read a source. The fields follow the config's `data` keys: see docs/guides/data.md."""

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
    root: Path | None = None  # a folder with a published set's files. None: download them
    photos: Path | None = None  # a folder of photographs, for mnist_background
    background_seed: int = 0
    on_progress: OnProgress = lambda title, share: None


@dataclass(frozen=True)
class Source:
    """All the rows of a file or a built-in set, before they are split or scaled.

    Its inputs are the columns that become units. `categories`, `scaled` and `thresholds` refer to
    an input by its position among the inputs.
    """

    name: str
    values: Numbers  # rows × inputs, as stored. An input in `categories` is all 0 here
    columns: list[str] | None = None  # the inputs' names, if the file has a header
    titles: Sequence[str] = ()  # how a setting names each input
    lines: Sequence[int] | None = None  # each row's line in a text file
    shape: tuple[int, ...] | None = None  # of one row, for images
    categories: Mapping[int, NDArray[np.str_]] = field(default_factory=dict)
    scaled: frozenset[int] = frozenset()
    thresholds: Mapping[int, Threshold] = field(default_factory=dict)
    labels: NDArray[np.str_] | None = None
    label_columns: tuple[Column, ...] = ()
    groups: NDArray[np.str_] | None = None
    ids: NDArray[np.str_] | None = None  # also None if the ids only number the file's rows
    counts: NDArray[np.int64] | None = None
    id_column: Column | None = None
    group_column: Column | None = None
    counts_column: Column | None = None
    known_range: ValueRange | None = None
    is_whole_distribution: bool = False  # it lists every possible row, so none is held out
    other_columns: tuple[Column, ...] = ()  # the columns that are not inputs, by name or index
    other_splits: tuple[str, ...] = ()  # further splits in the same file, such as x_test
    standard_test_rows: int = 0  # how many of the last rows were published as the test set
    usual_sizes: Sizes = Sizes()
    notes: tuple[str, ...] = ()  # what was guessed
    caveats: tuple[str, ...] = ()  # warnings to show with any result

    def title(self, position: int) -> str:
        """How a message or a setting refers to the input at this position."""
        return self.titles[position] if self.titles else str(position)

    def cases(self) -> NDArray[np.int64]:
        """The rows' numbers, each as often as its count says."""
        rows = np.arange(len(self.values))
        return rows if self.counts is None else np.repeat(rows, self.counts)
