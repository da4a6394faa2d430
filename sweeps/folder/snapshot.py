"""A consistent view of a sweep folder, even of one that is being written."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sweeps.folder.ranking import best_of, ranked
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import Ending, SweepFolder, ending_in, objectives_in
from sweeps.storage.places import Place


@dataclass(frozen=True)
class Snapshot:
    """A sweep's manifest, records and assessment, which agree with each other."""

    folder: SweepFolder
    manifest: dict[str, Any]
    records: list[TrialRecord]  # best first
    assessment: dict[str, Any] | None

    @classmethod
    def of(cls, folder: SweepFolder) -> Self:
        """Read the folder, and read it again if the sweep ended or resumed meanwhile.

        A sweep writes its records, then its assessment, then its ending. They are read in the
        opposite order, so that a sweep is never seen as complete with records that are out of date.
        """
        while True:
            manifest, assessment = folder.read_manifest(), folder.read_assessment()
            records = ranked(folder.read_records(), objectives_in(manifest))
            if folder.read_ending() == ending_in(manifest):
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
        """The best trial's model file, or None if no trial has finished.

        Until the sweep ends, this is the trial's own file. The copy in best/ is written after the
        record, so for a moment it may still be an earlier leader's.
        """
        if not self.best:
            return None
        is_settled = (self.ending or self.assessment) and self.folder.best_model.exists()
        return self.folder.best_model if is_settled else self.folder.model(self.best.trial_id)
