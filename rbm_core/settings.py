"""What a fit is told: how to train, and how to watch."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rbm_core.peak import PeakRule

Sampler = Literal["cd", "pcd", "fpcd", "pt", "ptt", "rdm"]
Optimizer = Literal["sgd", "adam"]
Schedule = Literal["constant", "inverse_sqrt", "inverse"]
LastVisible = Literal["sample", "probabilities"]
InitialBiases = Literal["data", "zero", "random"]
XiVariant = Literal["tracked", "complement", "mean_complement", "random", "none"]
Pairs = Literal["nearest", "all", "hard"]
Estimator = Literal["auto", "exact", "particles"]
Level = TypeVar("Level", float, NDArray[np.float64])


class Condition(NamedTuple):
    """When a setting applies: only if `setting` has one of these `values`."""

    setting: str
    values: tuple[str, ...]


CONDITIONAL_SETTINGS = {
    "chains": Condition("sampler", ("pcd", "fpcd", "pt", "ptt", "rdm")),
    "fast_rate": Condition("sampler", ("fpcd",)),
    "fast_decay": Condition("sampler", ("fpcd",)),
    "temperatures": Condition("sampler", ("pt",)),
    "k": Condition("pairs", ("nearest", "hard")),
    "pairs_every": Condition("pairs", ("hard",)),
    "schedule_updates": Condition("schedule", ("inverse_sqrt", "inverse")),
}

SCHEDULE_POWERS = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse": 1.0}
"""After t updates, the learning rate is divided by (1 + t / schedule_updates) to this power."""

# The constants of Kingma and Ba. `Training.momentum`, if it is set, takes the place of β₁.
ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON = 0.9, 0.999, 1e-8


def term_weights(lambda_: float) -> tuple[float, float]:
    """The weights of the likelihood and of the Bhattacharyya term. λ = ∞ is the term alone."""
    return (0.0, 1.0) if math.isinf(lambda_) else (1.0, float(lambda_))


def with_term(log_xi: Level, log_bhattacharyya: Level, lambda_: float) -> Level:
    """log ξ − λ·log B, where B is the Bhattacharyya overlap. It is minus the whole loss."""
    likelihood_weight, term_weight = term_weights(lambda_)
    return likelihood_weight * log_xi - term_weight * log_bhattacharyya


@dataclass(frozen=True)
class Training:
    """How to train. These are a config's `trial` keys, each with one value."""

    hidden_units: int
    learning_rate: float
    batch_size: int
    weight_decay: float = 0.0
    momentum: float = 0.0
    gibbs_steps: int = 1
    lambda_: float = 0.0
    k: int | None = None
    pairs: Pairs = "nearest"
    pairs_every: int = 10  # the epochs between two searches for hard pairs
    sampler: Sampler = "cd"
    chains: int | None = None  # None is as many as a batch has rows
    fast_rate: float = 1.0  # a multiple of the learning rate
    fast_decay: float = 0.05
    temperatures: int = 10
    last_visible: LastVisible = "sample"
    centered: bool = False
    averaging: int = 0  # the updates that the running average remembers
    initial_weights: float = 0.01
    initial_biases: InitialBiases = "data"
    replicas: int = 1
    optimizer: Optimizer = "sgd"
    schedule: Schedule = "constant"
    schedule_updates: int = 10_000
    l1: float = 0.0
    balanced: bool = False  # it acts on the kept weights, once training has ended

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Training":
        """From the `trial` keys of a config, each with one value."""
        return cls(**{"lambda_" if key == "lambda" else key: v for key, v in settings.items()})

    @property
    def chain_count(self) -> int:
        return self.chains or self.batch_size

    @property
    def adam_beta1(self) -> float:
        return self.momentum or ADAM_BETA1

    @property
    def has_varying_rate(self) -> bool:
        return self.optimizer == "adam" or self.schedule != "constant"


@dataclass(frozen=True)
class Watching:
    """How to measure a model while it trains, and when to stop. These are the `stop` keys."""

    every: int  # the epochs between two points of the curve
    rule: PeakRule
    xi: XiVariant = "tracked"
    estimator: Estimator = "auto"
    rows: Literal["train", "valid"] = "valid"
    includes_term: bool = False  # watch log ξ − λ·log B, the whole loss
    measures_features: bool = False  # each point has a `feature_error`
    stops_on_features: bool = False  # and the rule judges that
