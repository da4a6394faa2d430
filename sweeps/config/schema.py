"""Every config key, with its type, limits, default and description. `data_section.py` has `data`.

`make schema` copies the descriptions into tune_configs/schema.json and docs/reference/config.md.
Editors show them too, so they hold no links. Where a default of None stands for `auto`, or for a
value that is worked out later, the description ends with "Default:" and says so.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from rbm_core.classifiers.hyperparameters import Grid, Method
from rbm_core.effort import SCORE
from rbm_core.peak import DEFAULT_PATIENCE, DEFAULT_TOLERANCE
from rbm_core.settings import (
    CONDITIONAL_SETTINGS,
    Estimator,
    InitialBiases,
    LastVisible,
    Optimizer,
    Pairs,
    Sampler,
    Schedule,
    Training,
    XiVariant,
)
from sweeps.config.data_section import Data
from sweeps.config.durations import seconds_of
from sweeps.config.field_types import (
    ACCEPTS_AUTO,
    ACCEPTS_OFF,
    Count,
    Finite,
    Seed,
    Share,
    Text,
    as_list,
)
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

Objective = Literal["validation_error", "log_likelihood", "fidelity"]
Name = Annotated[Text, Field(min_length=1, max_length=200)]
HiddenUnits = Annotated[Whole, Field(ge=1, le=100_000)]
Temperatures = Annotated[Whole, Field(ge=2, le=1000)]
GridValues = Annotated[SomeOf[Annotated[Real, Field(ge=1e-6, le=1e6)]], BeforeValidator(as_list)]

DEFAULT_K = 5
DEFAULT_TRIALS = 24
MIN_GPU_SHARE = 0.001


class Trial(Section):
    """The hyperparameters of training. A value is fixed, and a list or a range is searched."""

    lambda_: Annotated[RealSetting, searchable(Annotated[Real, Field(ge=0)])] = Field(
        default=Training.lambda_,
        alias="lambda",
        description="λ, the weight of the Bhattacharyya term, which pushes the hidden features "
        "of different classes apart. Above 0 it needs labels. `inf`, alone or in a list, trains "
        "on that term alone.",
    )
    k: Annotated[WholeSetting, searchable(Count)] | None = Field(
        default=None,
        description="The number of nearest rows of other classes that each row is paired with. "
        "Only `nearest` and `hard` pairs use it. Default: `5`.",
    )
    pairs: Annotated[Pairs | list[Pairs], choosable(Pairs)] | None = Field(
        default=None,
        description="Which rows of other classes the Bhattacharyya term pairs a row with: its "
        "`nearest` in the data, `all` of them, or the `hard` ones, which are nearest in the "
        "hidden layer. It needs labels. Default: `nearest`.",
    )
    pairs_every: Annotated[WholeSetting, searchable(Count)] = Field(
        default=Training.pairs_every,
        description="The number of epochs between two searches for `hard` pairs.",
    )
    learning_rate: Annotated[RealSetting, searchable(Annotated[Finite, Field(gt=0)])] = Field(
        default=0.1, description="The step size of each update."
    )
    weight_decay: Annotated[RealSetting, searchable(Annotated[Finite, Field(ge=0)])] = Field(
        default=Training.weight_decay,
        description="The strength of the L2 penalty on the weights. The biases have none.",
    )
    l1: Annotated[RealSetting, searchable(Annotated[Finite, Field(ge=0)])] = Field(
        default=Training.l1,
        description="The strength of the L1 penalty on the weights, which drives the less useful "
        "ones close to 0. The biases have none.",
    )
    optimizer: Annotated[Optimizer | list[Optimizer], choosable(Optimizer)] = Field(
        default=Training.optimizer,
        description="How a gradient becomes a step. `sgd` multiplies it by the learning rate. "
        "`adam` scales each parameter's step by itself, and needs a far lower rate, such as 0.003.",
    )
    schedule: Annotated[Schedule | list[Schedule], choosable(Schedule)] = Field(
        default=Training.schedule,
        description="How the learning rate falls. After t updates, `inverse` divides it by "
        "1 + t / `trial.schedule_updates`, and `inverse_sqrt` by the square root of that. "
        "`constant` leaves it alone.",
    )
    schedule_updates: Annotated[WholeSetting, searchable(Count)] = Field(
        default=Training.schedule_updates,
        description="The time scale of a falling schedule, in updates. `inverse` has halved the "
        "rate by then.",
    )
    hidden_units: Annotated[WholeSetting, searchable(HiddenUnits)] = Field(
        default=64, description="The number of hidden units."
    )
    sampler: Annotated[Sampler | list[Sampler], choosable(Sampler)] = Field(
        default=Training.sampler,
        description="How the gradient's samples are drawn from the model: `cd` (contrastive "
        "divergence), `pcd` (persistent chains), `fpcd` (persistent chains with fast weights), "
        "`pt` (parallel tempering), `ptt` (parallel trajectory tempering, which is slow and gets "
        "the weights of clusters right) or `rdm` (chains that start at random).",
    )
    gibbs_steps: Annotated[WholeSetting, searchable(Count)] = Field(
        default=Training.gibbs_steps,
        description="The number of Gibbs steps in each update: the n of CD-n.",
    )
    batch_size: Annotated[WholeSetting, searchable(Count)] = Field(
        default=32, description="The number of rows in each update."
    )
    momentum: Annotated[RealSetting, searchable(Share)] = Field(
        default=Training.momentum,
        description="The share of the previous update that is added to the next. It must be "
        "below 1. `adam` takes it as its β₁, and 0.9 if it is 0.",
    )
    chains: Annotated[
        Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=1, le=1_000_000)])] | None,
        ACCEPTS_AUTO,
    ] = Field(
        default=None,
        description="The number of Markov chains, for every sampler but `cd`. `auto` is the "
        "number of rows in a batch. Default: `auto`.",
    )
    fast_rate: Annotated[RealSetting, searchable(Annotated[Finite, Field(ge=0)])] = Field(
        default=Training.fast_rate,
        description="The learning rate of the fast weights of `fpcd`, as a multiple of "
        "`trial.learning_rate`.",
    )
    fast_decay: Annotated[RealSetting, searchable(Annotated[Real, Field(gt=0, le=1)])] = Field(
        default=Training.fast_decay,
        description="The share of the fast weights of `fpcd` that each update forgets.",
    )
    temperatures: Annotated[WholeSetting, searchable(Temperatures)] = Field(
        default=Training.temperatures,
        description="The number of temperatures that `pt` runs its chains at.",
    )
    last_visible: Annotated[LastVisible | list[LastVisible], choosable(LastVisible)] = Field(
        default=Training.last_visible,
        description="Whether the gradient takes the chains' last visible step as a `sample`, or "
        "as its `probabilities`.",
    )
    centered: Annotated[bool | list[bool], choosable(bool)] = Field(
        default=Training.centered,
        description="Whether to use the centred gradient, which measures each unit from its mean.",
    )
    averaging: Annotated[WholeSetting, searchable(Annotated[Whole, Field(ge=0, lt=2**31)])] = Field(
        default=Training.averaging,
        description="The memory, in updates, of a running average of the weights. That average "
        "is the model that is measured and kept. 0 turns averaging off.",
    )
    balanced: Annotated[bool | list[bool], choosable(bool)] = Field(
        default=Training.balanced,
        description="Whether to shift the biases of the kept model, so that each cluster gets the "
        "weight that it has in the training rows. On clustered data that gives much better "
        "samples, and a higher score than the curve shows.",
    )
    initial_weights: Annotated[RealSetting, searchable(Annotated[Real, Field(ge=0, le=100)])] = (
        Field(
            default=Training.initial_weights,
            description="The standard deviation of the random weights that training starts from.",
        )
    )
    initial_biases: Annotated[InitialBiases | list[InitialBiases], choosable(InitialBiases)] = (
        Field(
            default=Training.initial_biases,
            description="How the biases start. `data` fits the visible biases to the data's means. "
            "The other choices are `zero` and `random`.",
        )
    )
    replicas: Annotated[Whole, Field(ge=1, le=1000)] = Field(
        default=Training.replicas,
        description="The number of seeds that each trial trains. Its score is their mean. This "
        "can't be searched.",
    )

    def settings(self) -> dict[str, Any]:
        """Return each setting that some trial may use, by its key in the config."""
        named = {
            field.alias or name: getattr(self, name) for name, field in Trial.model_fields.items()
        }
        return {
            name: setting
            for name, setting in named.items()
            if setting is not None and self.can_use(name)
        }

    def can_use(self, name: str) -> bool:
        """Whether any of the config's samplers, kinds of pairs and schedules uses this setting."""
        deciding = {"sampler": self.sampler, "pairs": self.pairs, "schedule": self.schedule}
        return applies(name, deciding)

    def with_values(self, chosen: dict[str, Any], training_rows: int) -> dict[str, Any]:
        """Return one trial's settings, without those that its sampler and pairs don't use.

        Args:
            chosen: The value that the search chose for each searched setting.
            training_rows: The number of training rows, which caps the default number of chains.
        """
        values = self.settings() | chosen
        values.setdefault("chains", min(values["batch_size"], training_rows))
        return {name: value for name, value in values.items() if applies(name, values)}


def applies(setting: str, others: Mapping[str, Any]) -> bool:
    """Whether a setting has any effect, as `temperatures` has only with the sampler `pt`.

    Args:
        setting: A key of the `trial` section.
        others: The other settings. Where one is a list, any of its values counts.
    """
    condition = CONDITIONAL_SETTINGS.get(setting)
    if condition is None:
        return True
    given = others.get(condition.setting) or getattr(Training, condition.setting)
    return any(value in condition.values for value in choices(given))


DEFAULT_EPOCH_CAP, DISTANT_EPOCH_CAP = 2000, 100_000


class Stop(Section):
    """What a trial measures as it trains, and when it stops."""

    xi: Annotated[XiVariant, ACCEPTS_OFF] = Field(
        default="tracked",
        description="The variant of ξ whose peak stops a trial. `tracked` follows the "
        "log-likelihood. `complement`, `mean_complement` and `random` are the ξ paper's, and "
        "warn if `trial.gibbs_steps` is above 1. With `none`, a trial runs to `stop.max_epochs` "
        "and keeps its last epoch.",
    )
    term: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="Whether the watched curve includes the Bhattacharyya term, and so follows "
        "the whole loss. `auto` includes it if `validation_error` is an objective. Default: "
        "`auto`.",
    )
    features: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=False,
        description="Whether a trial is stopped by how well its features tell the classes apart, "
        "by a quick measure on the validation rows, and keeps the weights from that curve's best "
        "point. ξ is still measured and logged. It needs labels. `auto` does so if "
        "`validation_error` is the only objective, and `stop.xi` and `stop.term` have their "
        "defaults.",
    )
    estimator: Estimator = Field(
        default="auto",
        description="How `tracked` gets log Z. `exact` sums over the smaller layer, which may "
        "have up to 20 units. `particles` estimates it by AIS. `auto` is exact up to 16 units.",
    )
    rows: Literal["valid", "train"] = Field(
        default="valid",
        description="The rows on which every curve, and a trial's log-likelihood, are measured: "
        "`valid` or `train`. The ξ paper uses `train`.",
    )
    every: Annotated[Count | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="The number of epochs between two points of the curve. `auto` spaces them so "
        "that measuring costs little beside training. Default: `auto`.",
    )
    max_epochs: Count = Field(
        default=DEFAULT_EPOCH_CAP,
        description="The most epochs that a trial may train. It is a safety cap. `auto` leaves the "
        "end to the stopper, with a cap of 100,000, or of 2000 if `stop.xi` is `none`.",
    )
    patience: Annotated[Whole, Field(ge=2)] = Field(
        default=DEFAULT_PATIENCE,
        description="The fewest points to wait for after the last gain, before a trial is stopped.",
    )
    smoothing: Count = Field(
        default=1,
        description="The number of points in the moving mean that smooths the curve before it is "
        "judged. It must be odd.",
    )
    tolerance: Share = Field(
        default=DEFAULT_TOLERANCE,
        description="The smallest further gain that is worth training on for, as a share of the "
        "gain so far.",
    )

    @model_validator(mode="before")
    @classmethod
    def _resolve_cap(cls, keys: Any) -> Any:
        if not isinstance(keys, Mapping) or keys.get("max_epochs") != "auto":
            return keys
        has_stopper = keys.get("xi") not in ("none", False)
        return {**keys, "max_epochs": DISTANT_EPOCH_CAP if has_stopper else DEFAULT_EPOCH_CAP}

    @field_validator("smoothing")
    @classmethod
    def _check_odd(cls, points: int) -> int:
        if points % 2 == 0:
            raise ValueError(f"a centred window has an odd number of points. Use {points + 1}.")
        return points


class Rerun(Section):
    """Training the best trials again on fresh seeds, so that no lucky seed wins."""

    top: Annotated[Whole, Field(ge=0)] = Field(
        default=0,
        description="The number of best trials to train again on fresh seeds. 0 turns that off.",
    )
    seeds: Annotated[Whole, Field(ge=1, le=1000)] = Field(
        default=3, description="The number of fresh seeds for each trial that is rerun."
    )


class Search(Section):
    """How trials are chosen and scored, and how many there are."""

    objective: Annotated[Objective | list[Objective], choosable(Objective)] | None = Field(
        default=None,
        description="The score that the search optimises, measured at each trial's peak: "
        "`validation_error`, `log_likelihood`, or the `fidelity` of its samples. A list of two "
        "gives a Pareto front. Default: `validation_error` with labels, else `log_likelihood`.",
    )
    method: Literal["tpe", "random", "grid", "table"] = Field(
        default="tpe",
        description="How each trial's settings are chosen. `tpe` learns from the earlier trials, "
        "after 10 random ones. `random` draws them all at random. `grid` tries every "
        "combination, and takes no ranges. `table` compares each λ and k under the same other "
        "settings.",
    )
    trials: Count | None = Field(
        default=None,
        description="The number of trials. A grid has one for each of its points, and a table "
        "has `search.per_cell` for each cell. Default: 24, or no limit with `search.max_time`.",
    )
    start: Annotated[list[dict[str, Any]] | None, ACCEPTS_AUTO] = Field(
        default_factory=list,
        description="Settings to try first, one trial for each entry, as in "
        "`[{learning_rate: 0.05, k: 5}]`. Each value must lie in its setting's list or range. What "
        "an entry leaves out is searched. `auto` opens with settings that are known to be good, "
        "moved into your lists and ranges. Only `tpe` and `random` take it.",
    )
    prune: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=False,
        description="Whether to end a trial early once its curve shows that it will not catch up "
        "with the leaders. It then gets the status `pruned`, and no score. A table, and a search "
        "for `fidelity` or for two objectives, can't prune. `auto` prunes in any other search, "
        "unless it is a grid or `stop.xi` is `none`.",
    )
    per_cell: Count | None = Field(
        default=None,
        description="The number of trials in each cell of a table. Default: one for each "
        "combination of the other lists, and at least 3 if there is a range.",
    )
    max_time: Annotated[Annotated[Finite, Field(gt=0)] | None, BeforeValidator(seconds_of)] = Field(
        default=None,
        description="A budget of time for the search, in seconds or as in `90m`, `1h30m` or "
        "`1:30:00`.",
    )
    concurrency: Count | None = Field(
        default=None, description="The most trials that run at once. Default: as many as fit."
    )
    ais_steps: Annotated[Whole, Field(ge=100, le=10_000_000)] = Field(
        default=SCORE.steps,
        description="The number of steps of annealed importance sampling (AIS) for each trial's "
        "first estimate of its likelihood, where that is not exact. Fewer steps make it less "
        "sure, and save time where the likelihood is not an objective.",
    )
    recheck: Annotated[Whole, Field(ge=0)] = Field(
        default=3,
        description="The number of best trials whose likelihood is estimated again, with more "
        "effort, when `log_likelihood` is an objective. 0 turns that off.",
    )
    rerun: Rerun = Rerun()
    assess: Annotated[bool | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="Whether to score the test rows at the end, and to train a control with the "
        "winner's settings and λ = 0. Default: true for `run`, false for `train`.",
    )

    @field_validator("objective")
    @classmethod
    def _at_most_two(cls, objective: Any) -> Any:
        if len(choices(objective)) > 2:
            raise ValueError("a Pareto front takes two objectives. Leave one out.")
        return objective


class Classifier(Section):
    """The classifier that scores a model's hidden features on labelled data."""

    method: Literal["auto", Method] = Field(
        default="auto",
        description="The classifier whose error scores a model's hidden features: `svm`, "
        "`nystroem` (a stand-in for the SVM on many rows) or `logistic`. `auto` takes one of the "
        "first two, by the number of training rows.",
    )
    c: GridValues = Field(
        default_factory=lambda: list(Grid.c),
        description="The values of C, the inverse of the penalty's strength, to choose from on "
        "the validation rows.",
    )
    gamma: GridValues = Field(
        default_factory=lambda: list(Grid.gamma),
        description="The values of the RBF kernel's γ to choose from on the validation rows.",
    )


class Resources(Section):
    """The cores and the GPU share of each trial."""

    cpus: Annotated[Whole, Field(ge=1, le=10_000)] = Field(
        default=1,
        description="The number of cores, and so of threads, for each trial. Unless it is set, "
        "`train` gives a large trial all the cores. Another number can change the results.",
    )
    gpus: Annotated[Annotated[Real, Field(ge=0, le=1)] | None, ACCEPTS_AUTO] = Field(
        default=0.0,
        description="The share of one CUDA GPU that each trial asks Ray for. `auto` is 0.25 if a "
        "node has a GPU, and 0 otherwise. This has not been run on a GPU.",
    )
    device: Literal["auto", "cpu", "cuda"] = Field(
        default="auto",
        description="Where trials train. `auto` uses torch on the GPU if Ray grants one. `cuda` "
        "insists that `resources.gpus` asks for one, and `cpu` that it does not.",
    )
    kernels: bool = Field(
        default=True,
        description="Whether to train with the compiled kernels on the CPU. With false, torch is "
        "used there too, which draws other random numbers.",
    )
    wait: Annotated[Annotated[Real, Field(ge=0)] | None, ACCEPTS_AUTO] = Field(
        default=None,
        description="The number of seconds to wait for a node that has room for a trial. `auto` "
        "is 60, or 1,800 if the autoscaler can add such a node. Default: `auto`.",
    )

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
    """Where the sweep is logged in MLflow."""

    uri: Annotated[str | None, ACCEPTS_OFF] = Field(
        default=None,
        description="The MLflow store that the sweep is logged to, or `none` for no logging. "
        "Default: `MLFLOW_TRACKING_URI`, or else the SQLite file `runs/mlflow.db`.",
    )


class Config(Section):
    """A whole config, as the user wrote it.

    `sweeps.planning.plan.plan_of` fills in the defaults that depend on the data.
    """

    name: Name | None = Field(
        default=None,
        description="The name of the sweep's folder and of its MLflow experiment. Default: the "
        "source's name.",
    )
    seed: Seed = Field(
        default=0,
        description="The seed of the search. Each trial's own seed follows from it and from the "
        "trial's number.",
    )
    trial_seed: Annotated[Seed, Field(lt=2**63)] | None = Field(
        default=None, description="One seed for every trial, in place of their own."
    )
    tags: dict[Name, Annotated[Text, Field(max_length=5000)]] = Field(
        default_factory=dict,
        description="Names with free text, which are passed on to MLflow as tags.",
    )
    data: Data
    trial: Trial = Trial()
    stop: Stop = Stop()
    search: Search = Search()
    classifier: Classifier = Classifier()
    resources: Resources = Resources()
    tracking: Tracking = Tracking()

    @model_validator(mode="before")
    @classmethod
    def _drop_null_sections(cls, document: Any) -> Any:
        """Treat null as absent: YAML gives null for a section whose keys are all commented out."""
        if not isinstance(document, dict):
            return document
        kept = {
            key: value
            for key, value in document.items()
            if value is not None or key not in cls.model_fields
        }
        return {"data": {}} | kept  # so that the error names data.source, and not just data
