"""What is known about a trial: the content of trials/N/trial.json."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from rbm_core.seeds import derive_seed

Status = Literal["unfinished", "finished", "diverged", "failed"]
Curve = Mapping[str, list[float]]
"""Points as columns: `epoch`, `updates`, `seconds`, and the metrics."""

POSITION_COLUMNS = ("epoch", "updates", "seconds")
DIRECTIONS: dict[str, Literal["minimize", "maximize"]] = {
    "validation_error": "minimize",
    "log_likelihood": "maximize",
}


@dataclass(frozen=True)
class TrialRecord:
    trial_id: int
    seed: int
    settings: dict[str, Any]  # the `trial` keys, each with one value
    status: Status = "unfinished"
    stop_reason: str | None = None
    peak_epoch: int | None = None
    last_epoch: int | None = None
    seconds: float | None = None
    log_likelihood: float | None = None
    log_likelihood_method: str | None = None  # exact, ais, reverse_ais or floor
    log_likelihood_stderr: float | None = None
    log_likelihood_spread: float | None = None  # the deviation between replicas
    # From a recheck: the score that it replaced, its own two estimates, and its finding.
    search_log_likelihood: float | None = None
    ais_log_likelihood: float | None = None
    reverse_log_likelihood: float | None = None
    estimators_disagree: bool | None = None
    validation_error: float | None = None
    validation_error_spread: float | None = None
    replica_scores: list[dict[str, Any]] = field(default_factory=list)
    curve_method: str | None = None  # of the curve's log_likelihood: exact or tracker
    at_peak: dict[str, float] = field(default_factory=dict)  # the curve's metrics there
    error: str | None = None

    @classmethod
    def new(cls, sweep_seed: int, trial_id: int, settings: dict[str, Any]) -> "TrialRecord":
        return cls(trial_id, derive_seed(sweep_seed, "trial", trial_id), settings)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TrialRecord":
        settings = {name: math.inf if v == "inf" else v for name, v in stored["settings"].items()}
        # A later release may add keys within this format version.
        known = {key.name: stored[key.name] for key in fields(cls) if key.name in stored}
        return replace(cls(**known), settings=settings)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"settings": spell_infinity(self.settings)}

    @property
    def is_rechecked(self) -> bool:
        return self.search_log_likelihood is not None

    @property
    def awaits_recheck(self) -> bool:
        is_estimate = self.status == "finished" and self.log_likelihood_method != "exact"
        return is_estimate and not self.is_rechecked

    def score(self, objective: str) -> float | None:
        return getattr(self, objective) if self.status == "finished" else None


def spell_infinity(values: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so λ = ∞ is written as "inf"."""
    return {name: "inf" if value == math.inf else value for name, value in values.items()}


def ranked(records: Iterable[TrialRecord], objective: str) -> list[TrialRecord]:
    """Best first, and those without a score last. A tie goes to the earlier trial."""
    sign = 1 if DIRECTIONS[objective] == "minimize" else -1

    def rank(record: TrialRecord) -> tuple[float, int]:
        score = record.score(objective)
        return math.inf if score is None else sign * score, record.trial_id

    return sorted(records, key=rank)


def best_of(records: Iterable[TrialRecord], objective: str) -> TrialRecord | None:
    return next((r for r in ranked(records, objective) if r.status == "finished"), None)
