"""What is known about a trial: the content of trials/N/trial.json."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from rbm_core.seeds import derive_seed

Status = Literal["unfinished", "finished", "pruned", "diverged", "failed"]
CutShort = Literal["pruned", "max_time"]
"""The stop reasons that come from the search, and not from the peak rule."""
# A trial that ran out of time stays unfinished, so that `resume` can take it further.
STATUS_AFTER: dict[str, Status] = {
    "diverged": "diverged",
    "pruned": "pruned",
    "max_time": "unfinished",
}
Curve = Mapping[str, list[float]]
"""Points as columns: `epoch`, `updates`, `seconds`, and the metrics."""

POSITION_COLUMNS = ("epoch", "updates", "seconds")


@dataclass(frozen=True)
class TrialRecord:
    """A trial's seed, settings, status and scores. Most fields are columns of trials.parquet."""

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
    log_likelihood_spread: float | None = None  # the standard deviation between replicas
    # From a recheck: the score that it replaced, its two estimates, and whether they disagree.
    search_log_likelihood: float | None = None
    ais_log_likelihood: float | None = None
    reverse_log_likelihood: float | None = None
    estimators_disagree: bool | None = None
    validation_error: float | None = None
    validation_error_spread: float | None = None
    fidelity: float | None = None  # only if it is an objective
    classifier_c: float | None = None  # these two are the first replica's
    classifier_gamma: float | None = None
    # From reruns: the means over the fresh seeds, which are None if any of them diverged.
    reruns_diverged: int | None = None
    rerun_validation_error: float | None = None
    rerun_log_likelihood: float | None = None
    rerun_fidelity: float | None = None
    replica_scores: list[dict[str, Any]] = field(default_factory=list)
    curve_method: str | None = None  # of the curve's log_likelihood: exact or tracker
    at_peak: dict[str, float] = field(default_factory=dict)  # the curve's metrics at the peak
    error: str | None = None
    # Where the trial last ran, and the epoch of the checkpoint that it resumed from, if any.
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
        """A copy that the peak rule or the search has stopped for this reason."""
        return replace(self, status=STATUS_AFTER.get(reason, "finished"), stop_reason=reason)

    def afresh(self) -> "TrialRecord":
        """A copy with only the id, the seed and the settings, as before the trial started."""
        return TrialRecord(self.trial_id, self.seed, self.settings)

    @property
    def identity(self) -> str:
        """The seed and the settings as text. Within a sweep, they determine the result."""
        return json.dumps([self.seed, spell_infinity(self.settings)], sort_keys=True)

    @property
    def is_new(self) -> bool:
        return self == self.afresh()

    @property
    def has_ended(self) -> bool:
        return self.status != "unfinished"

    @property
    def ran_out_of_time(self) -> bool:
        """Whether it was scored at its best point so far, because the search's time was up."""
        return self.stop_reason == "max_time"

    @property
    def is_scored(self) -> bool:
        """Whether it has a model and scores, and so can win."""
        return self.status == "finished" or self.ran_out_of_time

    @property
    def is_rerun(self) -> bool:
        return self.reruns_diverged is not None

    @property
    def is_rechecked(self) -> bool:
        return self.search_log_likelihood is not None

    @property
    def awaits_recheck(self) -> bool:
        is_estimate = self.is_scored and self.log_likelihood_method != "exact"
        return is_estimate and not self.is_rechecked

    def score(self, objective: str) -> float | None:
        """The value of an objective, or None unless the trial has been scored."""
        return getattr(self, objective) if self.is_scored else None


def spell_infinity(values: Mapping[str, Any]) -> dict[str, Any]:
    """Replace infinite values, such as λ = ∞, with "inf", since JSON has no infinity."""
    return {name: "inf" if value == math.inf else value for name, value in values.items()}
