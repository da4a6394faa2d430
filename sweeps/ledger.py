"""The driver's account of a sweep. It writes the folder first, and then tells the listeners."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from rbm_core.peak import StopReason
from sweeps.folder import SweepFolder, write_atomically, write_parquet
from sweeps.records import Curve, TrialRecord, best_of
from sweeps.tables import curves_table, trials_table


class Listener(Protocol):
    def update(self, record: TrialRecord, points: Curve) -> None:
        """A trial has new points, or has ended. This must return at once."""


class Ledger:
    def __init__(self, folder: SweepFolder, objective: str, listeners: Sequence[Listener]) -> None:
        self.folder = folder
        self.records: dict[int, TrialRecord] = {}
        self._objective, self._listeners = objective, listeners
        self._saved_best: int | None = None

    @property
    def best(self) -> TrialRecord | None:
        return best_of(self.records.values(), self._objective)

    def propose(self, record: TrialRecord) -> None:
        self.folder.write_record(record)
        self.records[record.trial_id] = record

    def report(self, record: TrialRecord, points: Curve, stop_reason: StopReason | None) -> None:
        if stop_reason:
            diverged = stop_reason == "diverged"
            record = replace(
                record, status="diverged" if diverged else "finished", stop_reason=stop_reason
            )
        self._enter(record, points)

    def fail(self, trial_id: int, error: str) -> None:
        self._enter(
            replace(self.records[trial_id], status="failed", stop_reason="error", error=error), {}
        )

    def close(self) -> None:
        """Write the derived files, and how far each unfinished trial came."""
        records = list(self.records.values())
        for record in records:
            if record.status == "unfinished":
                self.folder.write_record(record)
        self._save_best()
        write_parquet(self.folder.path / "trials.parquet", trials_table(records))
        write_parquet(self.folder.path / "curves.parquet", curves_table(self.folder, records))

    def _enter(self, record: TrialRecord, points: Curve) -> None:
        self.records[record.trial_id] = record
        if record.status != "unfinished":
            self.folder.write_record(record)
            self._save_best()
        if record.status in ("finished", "diverged"):
            self.folder.state(record.trial_id).unlink(missing_ok=True)
        for listener in self._listeners:
            listener.update(record, points)

    def _save_best(self) -> None:
        best = self.best
        if best and best.trial_id != self._saved_best:
            write_atomically(self.folder.best_model, self.folder.model(best.trial_id).read_bytes())
            self._saved_best = best.trial_id
