"""What a report is made from, read from the sweep folder once."""

from functools import cached_property
from typing import Any

from sweeps.config.loading import validated
from sweeps.config.schema import Config
from sweeps.config.space import Range
from sweeps.console.display import SHORT_NAMES
from sweeps.folder.ranking import DIRECTIONS
from sweeps.folder.records import TrialRecord
from sweeps.folder.snapshot import Snapshot
from sweeps.planning.stored_config import as_started

OBJECTIVE_TITLES = {"validation_error": "validation error, %", "log_likelihood": "log-likelihood"}


class Facts(Snapshot):
    @cached_property
    def config(self) -> Config:
        return validated(as_started(self.folder))

    @cached_property
    def finished(self) -> list[TrialRecord]:
        return [record for record in self.records if record.status == "finished"]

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
