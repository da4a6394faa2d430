"""Every config key, with its default and its limits. docs/config.md describes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictInt, StrictStr, field_validator, model_validator

from rbm_core.data.source import Binarize
from rbm_core.peak import DEFAULT_PATIENCE, DEFAULT_TOLERANCE
from rbm_core.settings import (
    SAMPLER_SETTINGS,
    Estimator,
    InitialBiases,
    LastVisible,
    Sampler,
    Training,
    XiVariant,
)
from sweeps.config.space import (
    Real,
    RealSetting,
    Section,
    Whole,
    WholeSetting,
    choices,
    choosable,
    searchable,
)

Objective = Literal["validation_error", "log_likelihood"]

DEFAULT_K = 5
DEFAULT_TRIALS = 24


def _as_text(value: Any) -> Any:
    """YAML reads 2024 and true as other types, even where the user meant text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _auto_as_none(value: Any) -> Any:
    return None if value == "auto" else value


def _off_as_none(value: Any) -> Any:
    return "none" if value is False else value


Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[Text, Field(min_length=1, max_length=200)]
Column = StrictInt | StrictStr
Finite = Annotated[Real, Field(allow_inf_nan=False)]
Count = Annotated[Whole, Field(ge=1, lt=2**31)]
Seed = Annotated[Whole, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, lt=1)]


class Split(Section):
    valid: Share = 0.2
    test: Share = 0.2
    seed: Seed = 0
    group: Column | None = None

    @model_validator(mode="after")
    def _leave_training_rows(self) -> Self:
        if self.valid + self.test >= 1:
            raise ValueError("valid and test leave no training rows. Keep their sum below 1.")
        return self


class Data(Section):
    source: Annotated[Text, Field(min_length=1)]
    root: Text | None = None
    valid: Text | None = None
    test: Text | None = None
    split: Split = Split()
    label: Column = "auto"
    drop: list[Column] = Field(default_factory=list)
    range: Annotated[tuple[Finite, Finite] | None, BeforeValidator(_auto_as_none)] = None
    binarize: Annotated[Binarize, BeforeValidator(_off_as_none)] = "sample"

    @field_validator("label", mode="before")
    @classmethod
    def _no_label(cls, label: Any) -> Any:
        return "none" if label is None or label is False else label

    @field_validator("drop", mode="before")
    @classmethod
    def _one_or_many(cls, drop: Any) -> Any:
        return [drop] if isinstance(drop, str | int) else drop

    @field_validator("range")
    @classmethod
    def _rising(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("the first value must be below the second. Write it as [low, high].")
        return ends


class Trial(Section):
    lambda_: Annotated[RealSetting, searchable(Annotated[Real, Field(ge=0)])] = Field(
        default=0.0, alias="lambda"
    )
    k: Annotated[WholeSetting, searchable(Count)] | None = None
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
        return any(applies(name, sampler) for sampler in choices(self.sampler))

    def with_values(self, chosen: dict[str, Any], training_rows: int) -> dict[str, Any]:
        """One trial's settings, given a value for each searched one that its sampler uses."""
        values = self.settings() | chosen
        values.setdefault("chains", min(values["batch_size"], training_rows))
        return {name: value for name, value in values.items() if applies(name, values["sampler"])}


def applies(setting: str, sampler: str) -> bool:
    return setting not in SAMPLER_SETTINGS or sampler in SAMPLER_SETTINGS[setting]


class Stop(Section):
    xi: Annotated[XiVariant, BeforeValidator(_off_as_none)] = "tracked"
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


class Search(Section):
    objective: Objective | None = None
    method: Literal["tpe", "random", "grid"] = "tpe"
    trials: Count | None = None
    concurrency: Count | None = None
    recheck: Annotated[Whole, Field(ge=0)] = 3

    @field_validator("objective", mode="before")
    @classmethod
    def _one_objective(cls, objective: Any) -> Any:
        if not isinstance(objective, list):
            return objective
        if len(objective) != 1:
            raise ValueError(
                "a sweep has one objective. Choose validation_error or log_likelihood."
            )
        return objective[0]


class Resources(Section):
    gpus: Annotated[Real, Field(ge=0, le=1)] = 0.0
    kernels: bool = True


class Tracking(Section):
    uri: Annotated[str | None, BeforeValidator(_off_as_none)] = None


class Config(Section):
    """As the user wrote it. `sweeps.plan` fills in each None that depends on the data."""

    name: Name | None = None
    seed: Seed = 0
    tags: dict[Name, Annotated[Text, Field(max_length=5000)]] = Field(default_factory=dict)
    data: Data
    trial: Trial = Trial()
    stop: Stop = Stop()
    search: Search = Search()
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
