"""What the leaderboard, the advice and the report are made from, read from a sweep folder once."""

from collections import Counter
from functools import cached_property
from typing import Any

from sweeps.config.loading import validated
from sweeps.config.schema import Config
from sweeps.config.space import Range
from sweeps.folder.ranking import DIRECTIONS
from sweeps.folder.records import TrialRecord
from sweeps.folder.samples import read_fidelity
from sweeps.folder.snapshot import Snapshot
from sweeps.planning.stored_config import as_started

SPLIT_NAMES = {"train": "training", "valid": "validation"}


class Facts(Snapshot):
    """A snapshot of a sweep folder, with the values that are derived from it for display."""

    @cached_property
    def config(self) -> Config:
        return validated(as_started(self.folder))

    @cached_property
    def finished(self) -> list[TrialRecord]:
        """The trials that have a score, best first."""
        return [record for record in self.records if record.is_scored]

    @cached_property
    def space(self) -> dict[str, list[Any] | Range[Any]]:
        """The list or range of each setting that is searched."""
        settings = self.config.trial.settings()
        return {name: settings[name] for name in self.manifest["searched"]}

    @cached_property
    def fidelity(self) -> dict[str, Any] | None:
        """The scores of the winner's samples, once they have been drawn."""
        return read_fidelity(self.folder, self.best.trial_id) if self.best else None

    @property
    def objective(self) -> str:
        """The first objective, by which the trials are ranked."""
        return self.objectives[0]

    @property
    def is_lower_better(self) -> bool:
        return DIRECTIONS[self.objective] == "minimize"

    @property
    def measured_split(self) -> str:
        """The rows on which the likelihood was measured: "training" or "validation"."""
        return SPLIT_NAMES[self.manifest["measured_rows"]]

    @property
    def planned_trials(self) -> int | None:
        """The number of trials that the user asked for. The starter's is only an upper limit."""
        return None if self.manifest.get("has_default_budget") else self.manifest["trials"]

    @property
    def stops(self) -> Counter[str]:
        """How many trials have each stop reason, with "unfinished" for those that have none."""
        return Counter(record.stop_reason or record.status for record in self.records)

    @property
    def tally(self) -> str:
        """How the trials ended, as in "20 xi_peak, 4 max_epochs". Empty if there are none."""
        return ", ".join(f"{count:,} {reason}" for reason, count in self.stops.most_common())

    def score(self, record: TrialRecord, objective: str | None = None) -> float:
        """Return a finished trial's score as it is shown, which for an error is in percent."""
        objective = objective or self.objective
        value = float(getattr(record, objective))
        return 100 * value if objective == "validation_error" else value
