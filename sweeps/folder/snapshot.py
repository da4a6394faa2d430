"""How a sweep stands. Its files are read one by one, and agree even if it runs meanwhile."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sweeps.folder.ranking import best_of, ranked
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import Ending, SweepFolder, ending_in, objectives_in
from sweeps.storage.places import Place


@dataclass(frozen=True)
class Snapshot:
    folder: SweepFolder
    manifest: dict[str, Any]
    records: list[TrialRecord]  # best first
    assessment: dict[str, Any] | None

    @classmethod
    def of(cls, folder: SweepFolder) -> Self:
        """A sweep writes its records, its assessment and its ending, so they are read backwards."""
        while True:
            manifest, assessment = folder.read_manifest(), folder.read_assessment()
            records = ranked(folder.read_records(), objectives_in(manifest))
            if folder.read_ending() == ending_in(manifest):  # else it has just ended, or resumed
                return cls(folder, manifest, records, assessment)

    @property
    def objectives(self) -> list[str]:
        return objectives_in(self.manifest)

    @property
    def ending(self) -> Ending | None:
        return ending_in(self.manifest)

    @cached_property
    def best(self) -> TrialRecord | None:
        return best_of(self.records, self.objectives)

    @cached_property
    def best_model(self) -> Place | None:
        """The copy in best/ is made after the record, so until the end it may be another's."""
        if not (best := self.best):
            return None
        is_settled = (self.ending or self.assessment) and self.folder.best_model.exists()
        return self.folder.best_model if is_settled else self.folder.model(best.trial_id)
