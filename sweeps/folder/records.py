"""What is known about a trial: the content of trials/N/trial.json."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from rbm_core.seeds import derive_seed

Status = Literal["unfinished", "finished", "diverged", "failed"]
Curve = Mapping[str, list[float]]
"""Points as columns: `epoch`, `updates`, `seconds`, and the metrics."""

POSITION_COLUMNS = ("epoch", "updates", "seconds")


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
    classifier_c: float | None = None  # these two are the first replica's
    classifier_gamma: float | None = None
    # From reruns: the means over the fresh seeds, which are None if any of them diverged.
    reruns_diverged: int | None = None
    rerun_validation_error: float | None = None
    rerun_log_likelihood: float | None = None
    replica_scores: list[dict[str, Any]] = field(default_factory=list)
    curve_method: str | None = None  # of the curve's log_likelihood: exact or tracker
    at_peak: dict[str, float] = field(default_factory=dict)  # the curve's metrics there
    error: str | None = None
    # Where it last ran, and the epoch of the saved state from which it went on there.
    host: str | None = None
    device: str | None = None
    threads: int | None = None
    restored_epoch: int | None = None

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

    def stopped(self, reason: str) -> "TrialRecord":
        status: Status = "diverged" if reason == "diverged" else "finished"
        return replace(self, status=status, stop_reason=reason)

    def afresh(self) -> "TrialRecord":
        return TrialRecord(self.trial_id, self.seed, self.settings)

    @property
    def identity(self) -> str:
        """Within a sweep, this decides the result."""
        return json.dumps([self.seed, spell_infinity(self.settings)], sort_keys=True)

    @property
    def has_ended(self) -> bool:
        return self.status != "unfinished"

    @property
    def is_rerun(self) -> bool:
        return self.reruns_diverged is not None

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
