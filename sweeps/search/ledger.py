"""The driver's account of all the trials of a sweep."""

import bisect
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from sweeps.folder.ranking import best_of
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import curve_table, curves_table, trials_table
from sweeps.storage.backlog import Backlog
from sweeps.storage.places import Place, write_atomically, write_parquet
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import signal_handlers_kept

logger = logging.getLogger(__name__)

RECORD_SECONDS = 5  # between two writes of a running trial's record
MAX_SHARE_FOR_PROGRESS = 0.1  # the most of the driver's time that those writes may take


class Listener(Protocol):
    def update(self, record: TrialRecord, points: Curve) -> None:
        """Hear that a trial has new points, or has ended. This must return at once."""


class Ledger:
    """Keeps each trial's record. A change is written to the folder, and then told to the listeners.

    Writes that fail are queued and tried again, so the search survives an outage of the storage.

    Args:
        folder: The sweep's folder.
        objectives: The scores that rank the trials.
        listeners: Those that follow the trials, such as the terminal's display and MLflow.
        warn: Tells the user that the folder can't be written.
        earlier: The records that the folder already holds.
    """

    def __init__(
        self,
        folder: SweepFolder,
        objectives: Sequence[str],
        listeners: Sequence[Listener],
        warn: Callable[[str], None] = logger.warning,
        earlier: Iterable[TrialRecord] = (),
    ) -> None:
        self.folder = folder
        self.records = {record.trial_id: record for record in earlier}
        self._objectives, self._listeners = objectives, listeners
        self._curves: dict[int, dict[str, list[float]]] = {}  # of the trials that have not ended
        self._written_at: dict[int, float] = {}
        self._no_progress_until = 0.0
        self._backlog = Backlog(warn)
        self._saved_best: int | None = None

    @property
    def best(self) -> TrialRecord | None:
        return best_of(self.records.values(), self._objectives)

    def catch_up(self) -> bool:
        """Retry the writes that failed, and return whether the folder is up to date."""
        return self._backlog.catch_up()

    def keep(self, place: Place, content: bytes) -> None:
        """Write another file of the folder, with the same retries as a record."""
        self._backlog.add(place, lambda: write_atomically(place, content))

    def propose(self, record: TrialRecord) -> None:
        """Enter a trial that is about to start."""
        self._write(record)
        self.records[record.trial_id] = record

    def running_curve(self, trial_id: int) -> Curve:
        """The points that a trial which has not ended has reported so far."""
        return self._curves.get(trial_id, {})

    def report(self, record: TrialRecord, points: Curve, stop_reason: str | None) -> None:
        """Enter a step of a trial. A `stop_reason` ends the trial."""
        new_points = self._extend_curve(record.trial_id, points)
        if stop_reason:
            if record.trial_id == self._saved_best:  # it had run out of time, and has a new model
                self._saved_best = None
            self._end(record.stopped(stop_reason), new_points)
        else:
            self.records[record.trial_id] = record
            self._write_progress(record)
            self._tell(record, new_points)

    def revise(self, record: TrialRecord) -> None:
        """Replace the record of a finished trial that has been rechecked or rerun."""
        self._end(record, {})

    def fail(self, trial_id: int, error: str) -> None:
        error = without_credentials(error)
        record = replace(self.records[trial_id], status="failed", stop_reason="error", error=error)
        with signal_handlers_kept(defer=True):
            self.records[trial_id] = record
            self._write_cut_short(record)
            self._tell(record, {})

    def close(self) -> None:
        """Write how far each unfinished trial came, the best model, and the two tables."""
        records = list(self.records.values())
        for record in records:
            if record.trial_id in self._curves:
                self._write_cut_short(record)
        self._save_best()
        self._backlog.finish()
        write_parquet(self.folder.path / "trials.parquet", trials_table(records, self._objectives))
        write_parquet(self.folder.path / "curves.parquet", curves_table(self.folder, records))

    def _end(self, record: TrialRecord, points: Curve) -> None:
        with signal_handlers_kept(defer=True):  # so that the folder and the listeners agree
            self.records[record.trial_id] = record
            self._write(record)
            self._save_best()
            self._curves.pop(record.trial_id, None)  # the trial has saved its own curve
            self._tell(record, points)

    def _extend_curve(self, trial_id: int, points: Curve) -> Curve:
        """Append the points that are new, and return them. A retried trial repeats old ones."""
        curve = self._curves.setdefault(trial_id, {})
        last_epoch = curve["epoch"][-1] if curve.get("epoch") else -1
        known = bisect.bisect(points.get("epoch", []), last_epoch)
        new_points = {name: values[known:] for name, values in points.items()}
        for name, values in new_points.items():
            curve.setdefault(name, []).extend(values)
        return new_points

    def _write_cut_short(self, record: TrialRecord) -> None:
        """Write the record and the curve so far of a trial that failed or was interrupted."""
        self._write(record)
        curve = self._curves.pop(record.trial_id, None)
        # The driver knows only the mean of several replicas, so their last saved curves are kept.
        if curve and record.curve_method and record.settings.get("replicas", 1) == 1:
            table = curve_table(record.trial_id, curve, record.curve_method)
            place = self.folder.curve(record.trial_id)
            self._backlog.add(place, lambda: write_parquet(place, table))

    def _write(self, record: TrialRecord) -> None:
        def write() -> None:
            self.folder.write_record(record)
            if record.status in ("finished", "pruned", "diverged"):
                self.folder.state(record.trial_id).unlink(missing_ok=True)

        self._backlog.add(record.trial_id, write)
        self._written_at[record.trial_id] = time.monotonic()

    def _write_progress(self, record: TrialRecord) -> None:
        started = time.monotonic()
        due = self._written_at.get(record.trial_id, 0) + RECORD_SECONDS
        if started > max(due, self._no_progress_until):
            self._write(record)
            seconds = time.monotonic() - started
            self._no_progress_until = started + seconds / MAX_SHARE_FOR_PROGRESS

    def _tell(self, record: TrialRecord, points: Curve) -> None:
        for listener in self._listeners:
            listener.update(record, points)

    def _save_best(self) -> None:
        best = self.best
        if best and best.trial_id != self._saved_best:
            place, model = self.folder.best_model, self.folder.model(best.trial_id)
            self._backlog.add(place, lambda: write_atomically(place, model.read_bytes()))
            self._saved_best = best.trial_id
