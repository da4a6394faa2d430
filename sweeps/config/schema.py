"""Every config key, with its default and its limits. docs/config.md describes them."""

import math
import re
from collections.abc import Mapping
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

from rbm_core.classifiers.hyperparameters import Grid, Method
from rbm_core.data.source import Binarize, Threshold
from rbm_core.effort import SCORE
from rbm_core.peak import DEFAULT_PATIENCE, DEFAULT_TOLERANCE
from rbm_core.settings import (
    CONDITIONAL_SETTINGS,
    Estimator,
    InitialBiases,
    LastVisible,
    Pairs,
    Sampler,
    Training,
    XiVariant,
)
from sweeps.config.durations import seconds_of
from sweeps.config.space import (
    Real,
    RealSetting,
    Section,
    SomeOf,
    Whole,
    WholeSetting,
    choices,
    choosable,
    searchable,
)

Objective = Literal["validation_error", "log_likelihood"]

DEFAULT_K = 5
DEFAULT_TRIALS = 24
MIN_GPU_SHARE = 0.001


def _as_text(value: Any) -> Any:
    """YAML reads 2024 and true as other types, even where the user meant text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _auto_as_none(value: Any) -> Any:
    return None if value == "auto" else value


def _off_as_none(value: Any) -> Any:
    return "none" if value is False else value


def _one_or_many(given: Any) -> Any:
    return [given] if isinstance(given, str | int | float) else given


def _are_columns(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(type(each) in (int, str) for each in given)


Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[Text, Field(min_length=1, max_length=200)]
Column = StrictInt | StrictStr
Label = Column | list[Column]
Finite = Annotated[Real, Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1, lt=2**31)]
Seed = Annotated[Whole, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, lt=1)]
GridValues = Annotated[
    SomeOf[Annotated[Real, Field(ge=1e-6, le=1e6)]], BeforeValidator(_one_or_many)
]


class Split(Section):
    train: Annotated[Whole, Field(ge=2)] | None = None
    valid: int | float | None = None
    test: int | float | Literal["standard"] | None = None
    seed: Seed = 0
    group: Column | None = None
    group_pattern: Text | None = None

    @field_validator("group_pattern")
    @classmethod
    def _is_regular(cls, pattern: str | None, info: ValidationInfo) -> str | None:
        if pattern is not None and info.data.get("group") is None:
            raise ValueError("it needs the column to look in. Set data.split.group too.")
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"this is no regular expression ({error}). Correct it.") from None
        return pattern

    @field_validator("valid", "test", mode="before")
    @classmethod
    def _share_or_count(cls, size: Any, info: ValidationInfo) -> Any:
        if size in (None, "auto") or (size == "standard" and info.field_name == "test"):
            return _auto_as_none(size)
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
    photos: Text | None = None
    seed: Seed = 0


class Data(Section):
    source: Annotated[Text, Field(min_length=1)]
    root: Text | None = None
    valid: Text | None = None
    test: Text | None = None
    split: Split = Split()
    label: Label = "auto"
    valid_label: Label | None = None
    test_label: Label | None = None
    id: Column | None = None
    counts: Column | None = None
    drop: Annotated[list[Column], BeforeValidator(_one_or_many)] = Field(default_factory=list)
    array: Text | None = None
    header: Annotated[bool | None, BeforeValidator(_auto_as_none)] = None
    transpose: Annotated[bool | None, BeforeValidator(_auto_as_none)] = None
    range: Annotated[tuple[Finite, Finite] | None, BeforeValidator(_auto_as_none)] = None
    scale: list[Column] | Literal["all"] = Field(default_factory=lambda: list[Column]())
    threshold: dict[Column, Threshold] | Threshold | None = None
    one_hot: list[Column] | Literal["all", "text"] = Field(default_factory=lambda: list[Column]())
    binarize: Annotated[Binarize, BeforeValidator(_off_as_none)] = "sample"
    through: Text | None = None
    backgrounds: Backgrounds = Backgrounds()

    @field_validator("label", mode="before")
    @classmethod
    def _no_label(cls, label: Any) -> Any:
        return "none" if label is None or label is False else label

    @field_validator("label", "valid_label", "test_label", mode="before")
    @classmethod
    def _one_or_one_hot(cls, label: Any) -> Any:
        if label not in (None, False) and not (label != [] and _are_columns(_one_or_many(label))):
            raise ValueError(f"must be a column's name or index, not {str(label)[:60]}.")
        return label

    @field_validator("scale", "one_hot", mode="before")
    @classmethod
    def _some_columns(cls, given: Any, info: ValidationInfo) -> Any:
        if given is True or given == "all" or (given == "text" and info.field_name == "one_hot"):
            return "all" if given is True else given
        columns = [] if given is None or given is False else _one_or_many(given)
        if not _are_columns(columns):
            raise ValueError("must be all, or a list of columns' names or indices.")
        return columns

    @field_validator("threshold", mode="before")
    @classmethod
    def _thresholds(cls, given: Any) -> Any:
        by_column = given if isinstance(given, dict) else {} if given is None else {0: given}
        is_right = (
            value == "median" or (type(value) in (int, float) and math.isfinite(value))
            for value in by_column.values()
        )
        if not all(is_right) or not _are_columns(list(by_column)):
            raise ValueError("must be a number or median, or those by column, as {age: 40}.")
        return given

    @field_validator("range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("the first value must be below the second. Write it as [low, high].")
        return ends

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if self.backgrounds != Backgrounds() and self.source != "mnist_background":
            raise ValueError("backgrounds belongs to the source mnist_background. Remove it.")
        is_threshold_for_all = self.threshold is not None and not isinstance(self.threshold, dict)
        if (self.scale == "all") + (self.one_hot == "all") + is_threshold_for_all > 1:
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


class Trial(Section):
    lambda_: Annotated[RealSetting, searchable(Annotated[Real, Field(ge=0)])] = Field(
        default=0.0, alias="lambda"
    )
    k: Annotated[WholeSetting, searchable(Count)] | None = None
    pairs: Annotated[Pairs | list[Pairs], choosable(Pairs)] | None = None
    pairs_every: Annotated[WholeSetting, searchable(Count)] = Training.pairs_every
    learning_rate: Annotated[RealSetting, searchable(Annotated[Finite, Field(gt=0)])] = 0.1
    weight_decay: Annotated[RealSetting, searchable(Annotated[Finite, Field(ge=0)])] = 0.0
    hidden_units: Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=1, le=100_000)])] = (
        64
    )
    sampler: Annotated[Sampler | list[Sampler], choosable(Sampler)] = "cd"
    gibbs_steps: Annotated[WholeSetting, searchable(Count)] = 1
    batch_size: Annotated[WholeSetting, searchable(Count)] = 32
    momentum: Annotated[RealSetting, searchable(Share)] = 0.0
    chains: Annotated[
        Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=1, le=1_000_000)])] | None,
        BeforeValidator(_auto_as_none),
    ] = None
    fast_rate: Annotated[RealSetting, searchable(Annotated[Finite, Field(ge=0)])] = (
        Training.fast_rate
    )
    fast_decay: Annotated[RealSetting, searchable(Annotated[Real, Field(gt=0, le=1)])] = (
        Training.fast_decay
    )
    temperatures: Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=2, le=1000)])] = (
        Training.temperatures
    )
    last_visible: Annotated[LastVisible | list[LastVisible], choosable(LastVisible)] = (
        Training.last_visible
    )
    centered: Annotated[bool | list[bool], choosable(bool)] = Training.centered
    averaging: Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=0, lt=2**31)])] = (
        Training.averaging
    )
    initial_weights: Annotated[RealSetting, searchable(Annotated[Real, Field(ge=0, le=100)])] = (
        Training.initial_weights
    )
    initial_biases: Annotated[InitialBiases | list[InitialBiases], choosable(InitialBiases)] = (
        Training.initial_biases
    )
    replicas: Annotated[Whole, Field(ge=1, le=1000)] = Training.replicas

    def settings(self) -> dict[str, Any]:
        """Each setting that some trial may use, under its config name."""
        named = {f.alias or name: getattr(self, name) for name, f in Trial.model_fields.items()}
        return {
            name: setting
            for name, setting in named.items()
            if setting is not None and self.can_use(name)
        }

    def can_use(self, name: str) -> bool:
        return applies(name, {"sampler": self.sampler, "pairs": self.pairs})

    def with_values(self, chosen: dict[str, Any], training_rows: int) -> dict[str, Any]:
        """One trial's settings, given a value for each searched one that it uses."""
        values = self.settings() | chosen
        values.setdefault("chains", min(values["batch_size"], training_rows))
        return {name: value for name, value in values.items() if applies(name, values)}


def applies(setting: str, others: Mapping[str, Any]) -> bool:
    """Whether a setting has any use, given the value, or the list, of the one that owns it."""
    if (owner := CONDITIONAL_SETTINGS.get(setting)) is None:
        return True
    given = others.get(owner.setting) or getattr(Training, owner.setting)
    return any(value in owner.values for value in choices(given))


class Stop(Section):
    xi: Annotated[XiVariant, BeforeValidator(_off_as_none)] = "tracked"
    term: Annotated[bool | None, BeforeValidator(_auto_as_none)] = None
    estimator: Estimator = "auto"
    rows: Literal["valid", "train"] = "valid"
    every: Annotated[Count | None, BeforeValidator(_auto_as_none)] = None
    max_epochs: Count = 2000
    patience: Annotated[Whole, Field(ge=2)] = DEFAULT_PATIENCE
    smoothing: Count = 1
    tolerance: Share = DEFAULT_TOLERANCE

    @field_validator("smoothing")
    @classmethod
    def _centred(cls, points: int) -> int:
        if points % 2 == 0:
            raise ValueError(f"a centred window has an odd number of points. Use {points + 1}.")
        return points


class Rerun(Section):
    top: Annotated[Whole, Field(ge=0)] = 0
    seeds: Annotated[Whole, Field(ge=1, le=1000)] = 3


class Search(Section):
    objective: Annotated[Objective | list[Objective], choosable(Objective)] | None = None
    method: Literal["tpe", "random", "grid", "table"] = "tpe"
    trials: Count | None = None
    per_cell: Count | None = None
    max_time: Annotated[Annotated[Finite, Field(gt=0)] | None, BeforeValidator(seconds_of)] = None
    concurrency: Count | None = None
    ais_steps: Annotated[Whole, Field(ge=100, le=10_000_000)] = SCORE.steps
    recheck: Annotated[Whole, Field(ge=0)] = 3
    rerun: Rerun = Rerun()
    assess: Annotated[bool | None, BeforeValidator(_auto_as_none)] = None


class Classifier(Section):
    method: Literal["auto", Method] = "auto"
    c: GridValues = Field(default_factory=lambda: list(Grid.c))
    gamma: GridValues = Field(default_factory=lambda: list(Grid.gamma))


class Resources(Section):
    cpus: Annotated[Whole, Field(ge=1, le=10_000)] = 1
    gpus: Annotated[Annotated[Real, Field(ge=0, le=1)] | None, BeforeValidator(_auto_as_none)] = 0.0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    kernels: bool = True
    wait: Annotated[Annotated[Real, Field(ge=0)] | None, BeforeValidator(_auto_as_none)] = None

    @model_validator(mode="after")
    def _device_fits_gpus(self) -> Self:
        if self.device == "cuda" and not self.gpus:
            raise ValueError("device: cuda needs a share of a GPU. Set resources.gpus, as to 0.25.")
        if self.device == "cpu" and self.gpus:
            raise ValueError("device: cpu would leave its GPU idle. Set resources.gpus=0.")
        if self.gpus and self.gpus < MIN_GPU_SHARE:
            raise ValueError(f"gpus is too small a share. Set it to 0, or from {MIN_GPU_SHARE}.")
        return self


class Tracking(Section):
    uri: Annotated[str | None, BeforeValidator(_off_as_none)] = None


class Config(Section):
    """As the user wrote it. `sweeps.planning.plan` fills in each None that depends on the data."""

    name: Name | None = None
    seed: Seed = 0
    trial_seed: Annotated[Seed, Field(lt=2**63)] | None = None
    tags: dict[Name, Annotated[Text, Field(max_length=5000)]] = Field(default_factory=dict)
    data: Data
    trial: Trial = Trial()
    stop: Stop = Stop()
    search: Search = Search()
    classifier: Classifier = Classifier()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()

    @model_validator(mode="before")
    @classmethod
    def _empty_sections(cls, document: Any) -> Any:
        """A section whose keys are all commented out reads as null."""
        if not isinstance(document, dict):
            return document
        kept = {
            key: value
            for key, value in document.items()
            if value is not None or key not in cls.model_fields
        }
        return {"data": {}} | kept
