"""What a report is made from, read from the sweep folder once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweeps.config.loading import validated
from sweeps.config.schema import Config
from sweeps.config.space import Range
from sweeps.display import SHORT_NAMES
from sweeps.folder import SweepFolder
from sweeps.ranking import DIRECTIONS, best_of
from sweeps.records import TrialRecord
from sweeps.snapshot import Snapshot
from sweeps.stored_config import as_started

OBJECTIVE_TITLES = {"validation_error": "validation error, %", "log_likelihood": "log-likelihood"}


@dataclass(frozen=True)
class Facts:
    folder: SweepFolder
    manifest: dict[str, Any]
    config: Config
    objectives: list[str]
    records: list[TrialRecord]  # best first
    assessment: dict[str, Any] | None

    @classmethod
    def of(cls, folder: SweepFolder) -> "Facts":
        now, config = Snapshot.of(folder), validated(as_started(folder))
        return cls(folder, now.manifest, config, now.objectives, now.records, now.assessment)

    @cached_property
    def finished(self) -> list[TrialRecord]:
        return [record for record in self.records if record.status == "finished"]

    @cached_property
    def best(self) -> TrialRecord | None:
        return best_of(self.records, self.objectives)

    @cached_property
    def space(self) -> dict[str, list[Any] | Range[Any]]:
        """The settings that are searched."""
        settings = self.config.trial.settings()
        return {name: settings[name] for name in self.manifest["searched"]}

    @property
    def objective(self) -> str:
        return self.objectives[0]

    @property
    def is_lower_better(self) -> bool:
        return DIRECTIONS[self.objective] == "minimize"

    def score(self, record: TrialRecord, objective: str | None = None) -> float:
        """Of a finished trial, as it is shown: an error in percent."""
        value = float(getattr(record, objective := objective or self.objective))
        return 100 * value if objective == "validation_error" else value


def title_of(setting: str) -> str:
    return SHORT_NAMES["lambda"] if setting == "lambda" else setting.replace("_", " ")
