"""The keys of a config's `data` section. `schema.py` has the other keys, and the conventions."""

import math
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictInt,
    StrictStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rbm_core.data.source import Binarize, Threshold
from sweeps.config.field_types import ACCEPTS_AUTO, ACCEPTS_OFF, Finite, Seed, Text, as_list
from sweeps.config.space import Section, Whole

Column = StrictInt | StrictStr  # an index or a name
Label = Column | list[Column]  # a list is one-hot columns


def _are_columns(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(type(each) in (int, str) for each in given)


def _is_threshold(given: Any) -> bool:
    return given == "median" or (type(given) in (int, float) and math.isfinite(given))


class Split(Section):
    """How the source's rows are divided into training, validation and test rows."""

    train: Annotated[Whole, Field(ge=2)] | None = Field(
        default=None, description="The number of training rows. Default: all the other rows."
    )
    valid: int | float | None = Field(
        default=None,
        description="The size of the validation split: a share below 1, or a number of rows. "
        "Default: 0.2, or a published set's own size.",
    )
    test: int | float | Literal["standard"] | None = Field(
        default=None,
        description="The size of the test split: a share below 1, a number of rows, or "
        "`standard` for a published set's own test rows. Default: 0.2, or a published set's own "
        "size.",
    )
    seed: Seed = Field(default=0, description="The seed that decides which split each row goes to.")
    group: Column | None = Field(
        default=None,
        description="A column that groups the rows. Rows with the same value in it stay in the "
        "same split.",
    )
    group_pattern: Text | None = Field(
        default=None,
        description="A regular expression that cuts the group's name out of each value of "
        "`data.split.group`, by its first pair of parentheses.",
    )

    @field_validator("group_pattern")
    @classmethod
    def _check_pattern(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        if pattern is not None and info.data.get("group") is None:
            raise ValueError("it needs the column to look in. Set data.split.group too.")
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"this is not a regular expression ({error}). Correct it.") from None
        return pattern

    @field_validator("valid", "test", mode="before")
    @classmethod
    def _share_or_count(cls, size: Any, info: ValidationInfo) -> Any:
        if size in (None, "auto"):
            return None
        if size == "standard" and info.field_name == "test":
            return size
        if isinstance(size, int | float) and not isinstance(size, bool):
            if 0 <= size < 1:
                return size
            if 2 <= size < 2**53 and size % 1 == 0:
                return int(size)
        raise ValueError(
            f"must be a share below 1, such as 0.2, or a whole number of rows from 2, not {size!r}."
        )

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        sizes = [size or 0 for size in (self.valid, self.test)]
        if sum(size for size in sizes if size != "standard" and size < 1) >= 1:
            raise ValueError("valid and test leave no training rows. Keep their sum below 1.")
        return self


class Backgrounds(Section):
    """How the `mnist_background` set is rebuilt from MNIST and photographs."""

    photos: Text | None = Field(
        default=None,
        description="A folder of photographs from which to rebuild `mnist_background`.",
    )
    seed: Seed = Field(
        default=0,
        description="The seed that picks each image's background when `mnist_background` is "
        "rebuilt.",
    )


class Data(Section):
    """Where the data is, and how its columns become visible units."""

    source: Annotated[Text, Field(min_length=1)] = Field(
        description="The data to train on: a file, a URI, or the name of a built-in set such as "
        "`digits`."
    )
    root: Text | None = Field(
        default=None,
        description="The folder that holds a published set's files. Relative paths in "
        "`data.source`, `data.valid`, `data.test` and the labels files start from it too.",
    )
    valid: Text | None = Field(
        default=None, description="A file of validation rows, in place of a share of the source."
    )
    test: Text | None = Field(
        default=None, description="A file of test rows, in place of a share of the source."
    )
    split: Split = Split()
    label: Label = Field(
        default="auto",
        description="Where the class labels are: a column's name or index, several one-hot "
        "columns, a named array, or a labels file. `none` uses no labels, and `auto` looks for "
        "them.",
    )
    valid_label: Label | None = Field(
        default=None,
        description="Where the labels of the `data.valid` file are. Default: as `data.label`.",
    )
    test_label: Label | None = Field(
        default=None,
        description="Where the labels of the `data.test` file are. Default: as `data.label`.",
    )
    id: Column | None = Field(
        default=None, description="A column that identifies each row. It is not trained on."
    )
    counts: Column | None = Field(
        default=None, description="A column that says how many times each row is repeated."
    )
    drop: Annotated[list[Column], BeforeValidator(as_list)] = Field(
        default_factory=list, description="Columns to leave out."
    )
    array: Text | None = Field(
        default=None,
        description="The name of the array that holds the rows, in a file with several arrays.",
    )
    header: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=None, description="Whether a text file has a header line. Default: `auto`."
    )
    transpose: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="Whether the array is stored with one case in each column, and not in each "
        "row. Default: `auto`.",
    )
    range: Annotated[tuple[Finite, Finite] | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="The stored values that stand for 0 and 1, such as `[0, 16]`. Default: `auto`.",
    )
    scale: list[Column] | Literal["all"] = Field(
        default_factory=lambda: list[Column](),
        description="Columns to scale to 0..1, from their least to their greatest training "
        "value: a list, or `all`.",
    )
    threshold: dict[Column, Threshold] | Threshold | None = Field(
        default=None,
        description="Turns columns into 1 above a threshold, and 0 otherwise. Give a number or "
        "`median`, either once for all columns or by column, as in `{age: 40, pay: median}`.",
    )
    one_hot: list[Column] | Literal["all", "text"] = Field(
        default_factory=lambda: list[Column](),
        description="Columns that get one unit for each of their categories: a list, `text` for "
        "the columns of text, or `all`.",
    )
    binarize: Annotated[Binarize, ACCEPTS_OFF] = Field(
        default="sample",
        description="What training does with grey values, those between 0 and 1. `sample` draws "
        "0 or 1 afresh in each batch, `threshold` rounds them, and `none` keeps them.",
    )
    through: Text | None = Field(
        default=None,
        description="A trained model, or a sweep folder. The data passes through it, and the new "
        "RBM trains on its hidden features, as the next layer of a stack.",
    )
    backgrounds: Backgrounds = Backgrounds()

    @field_validator("label", mode="before")
    @classmethod
    def _null_or_false_as_none(cls, label: Any) -> Any:
        return "none" if label is None or label is False else label

    @field_validator("label", "valid_label", "test_label", mode="before")
    @classmethod
    def _check_label(cls, label: Any) -> Any:
        if label in (None, False):
            return label
        if label == [] or not _are_columns(as_list(label)):
            raise ValueError(f"must be a column's name or index, not {str(label)[:60]}.")
        return label

    @field_validator("scale", "one_hot", mode="before")
    @classmethod
    def _all_or_columns(cls, given: Any, info: ValidationInfo) -> Any:
        if given is True or given == "all":
            return "all"
        if given == "text" and info.field_name == "one_hot":
            return given
        columns = [] if given is None or given is False else as_list(given)
        if not _are_columns(columns):
            raise ValueError("must be all, or a list of columns' names or indices.")
        return columns

    @field_validator("threshold", mode="before")
    @classmethod
    def _check_thresholds(cls, given: Any) -> Any:
        if isinstance(given, dict):
            is_valid = _are_columns(list(given)) and all(map(_is_threshold, given.values()))
        else:
            is_valid = given is None or _is_threshold(given)
        if not is_valid:
            raise ValueError(
                "must be a number or median, for all columns or by column, as in {age: 40}."
            )
        return given

    @field_validator("range")
    @classmethod
    def _check_order(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("the first value must be below the second. Write it as [low, high].")
        return ends

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.backgrounds != Backgrounds() and self.source != "mnist_background":
            raise ValueError("backgrounds belongs to the source mnist_background. Remove it.")
        is_threshold_for_all = self.threshold is not None and not isinstance(self.threshold, dict)
        if [self.scale == "all", self.one_hot == "all", is_threshold_for_all].count(True) > 1:
            raise ValueError(
                "only one of scale, threshold and one_hot can be for all columns. "
                "List the columns for the others."
            )
        for split in ("valid", "test"):
            if getattr(self, f"{split}_label") is not None and not getattr(self, split):
                raise ValueError(f"{split}_label belongs to a file. Name that as data.{split}.")
        if self.through and self.binarize == "threshold":
            raise ValueError(
                "a stack can't have a threshold between its layers. With data.through, set "
                "data.binarize to sample or none."
            )
        return self
