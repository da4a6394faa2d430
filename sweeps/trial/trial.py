"""Training one trial, in steps of about a second. It knows nothing of Ray, MLflow or Optuna."""

import math
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from rbm_core.backends.backend import KERNELS
from rbm_core.backends.compile_time import must_compile, timing_the_compiler
from rbm_core.fitting.fit import Fit
from rbm_core.peak import judge
from rbm_core.settings import Training
from rbm_core.system.threads import threads
from sweeps.folder.records import POSITION_COLUMNS, Curve, CutShort, TrialRecord
from sweeps.folder.tables import curve_table
from sweeps.storage.full_disk import is_full_disk
from sweeps.storage.json_files import DamageError
from sweeps.storage.places import write_parquet
from sweeps.trial.checkpoint import Checkpoint
from sweeps.trial.job import STEP_SECONDS, Job, Report
from sweeps.trial.scoring import backend_of, save_and_score

# Training between two points of the curve is cut into slices of about this length, so that a
# checkpoint can be saved between them.
SLICE_SECONDS = 2.0
FIRST_SLICE = 16  # in updates
SLICE_GROWTH = 8  # a slice has at most this many times the updates of the one before


class Trial:
    """A trial that its caller advances by `step`. It resumes from its checkpoint, if it has one."""

    def __init__(self, job: Job, record: TrialRecord) -> None:
        self._job = job
        training = Training.from_settings(record.settings)
        backend = backend_of(job)
        self._must_announce = backend is KERNELS and must_compile(training.sampler)
        self._compile_seconds = 0.0
        self._cut_short: CutShort | None = None
        with threads(job.threads), timing_the_compiler(self._count_compiling):
            self._fit = Fit(job.data, training, job.watching, record.seed, backend)
        self._method = "exact" if self._fit.monitor.is_exact else "tracker"
        self._checkpoint = Checkpoint(job.folder, record)
        if state := self._checkpoint.load():
            self._fit.restore(state)
        self._record = replace(
            record,
            curve_method=self._method,
            host=socket.gethostname(),
            device=backend.device,
            threads=job.threads,
            restored_epoch=self._fit.whole_epochs if state else None,
        )
        self._reported_points = 0
        self._points_when_scored = 0
        self._slice_updates = FIRST_SLICE

    def step(self, seconds: float | None = None) -> Report:
        """Train for about `seconds`, or score the peak if the stop rule fired in the last step."""
        if self._must_announce:
            self._must_announce = False
            return Report(self._progress(), self._new_points(), [], [], is_compiling=True)
        with threads(self._job.threads), timing_the_compiler(self._count_compiling):
            report = self._step(STEP_SECONDS if seconds is None else seconds)
        return replace(report, compile_seconds=self._compile_seconds)

    def cut_short(self, reason: CutShort) -> None:
        """Make the next step the last. A trial that is out of time scores its best point so far."""
        self._cut_short = reason

    def _step(self, seconds: float) -> Report:
        fit = self._fit
        if self._cut_short == "pruned":
            self._save_curve()
            return Report(self._at_peak(), self._new_points(), [], [], "pruned")
        if fit.verdict.reason and self._points_when_scored < fit.points:
            record = self._score()
            epochs, watched = fit.curve["epoch"].tolist(), fit.watched.tolist()
            return Report(record, self._new_points(), epochs, watched)
        if self._cut_short:
            if fit.points:
                self._save_state()
            return Report(self._score(), self._new_points(), [], [], self._cut_short)
        self._train(seconds)
        return Report(self._progress(), self._new_points(), [], [])

    def _count_compiling(self, seconds: float) -> None:
        self._compile_seconds += seconds

    def _train(self, seconds: float) -> None:
        fit = self._fit
        # Epoch 0 is reported at once, since the next point may be far off.
        deadline = time.monotonic() + (seconds if fit.points else 0)
        self._advance()
        while not fit.verdict.reason and time.monotonic() < deadline:
            self._advance()
        if self._checkpoint.is_due(before_scoring=bool(fit.verdict.reason)):
            self._save_state()

    def _save_state(self) -> None:
        try:
            with self._checkpoint.saving(self._fit.state()):
                self._save_curve()
        except OSError as error:
            # Any other fault may pass, and the previous checkpoint is still valid.
            if is_full_disk(error):
                raise

    def _advance(self) -> None:
        """Train for one slice, and size the next one by the time that this one took."""
        fit, started = self._fit, time.perf_counter()
        before = fit.updates
        fit.advance(self._slice_updates)
        if done := fit.updates - before:
            affordable = int(done * SLICE_SECONDS / (time.perf_counter() - started))
            self._slice_updates = max(1, min(affordable, SLICE_GROWTH * self._slice_updates))

    def _score(self) -> TrialRecord:
        fit, record = self._fit, self._at_peak()
        self._points_when_scored = fit.points
        self._save_curve()
        return save_and_score(self._job, record, fit.peak_models) if record.at_peak else record

    def _at_peak(self) -> TrialRecord:
        fit, peak = self._fit, self._fit.verdict.peak
        if peak is None:
            return self._progress()
        at_peak = {name: fit.curve[name][peak] for name in fit.monitor.metric_names}
        return replace(self._progress(), peak_epoch=int(fit.curve["epoch"][peak]), at_peak=at_peak)

    def _progress(self) -> TrialRecord:
        fit = self._fit
        return replace(self._record, last_epoch=fit.epoch, seconds=fit.seconds)

    def _new_points(self) -> Curve:
        first, self._reported_points = self._reported_points, self._fit.points
        return {name: values[first:].tolist() for name, values in self._fit.curve.items()}

    def _save_curve(self) -> None:
        trial_id, tables = self._record.trial_id, []
        for number, replica in enumerate(self._fit.replicas):
            columns = {name: self._fit.curve[name] for name in POSITION_COLUMNS} | replica.curve
            curve = {name: values.tolist() for name, values in columns.items()}
            tables.append(curve_table(trial_id, curve, self._method, number))
        write_parquet(self._job.folder.curve(trial_id), pa.concat_tables(tables))


def steps_until_stopped(
    job: Job, record: TrialRecord, is_out_of_time: Callable[[], bool] = lambda: False
) -> Iterator[tuple[Report, str | None]]:
    """Run a trial without Ray Tune. Yields each report, and with the last one the stop reason."""
    trial = Trial(job, record)
    while True:
        report = trial.step()
        reason = judge(job.watching.rule, report.epochs, report.watched).reason
        yield report, reason or report.early_stop_reason
        if reason or report.cut_short:
            return
        if is_out_of_time():
            trial.cut_short("max_time")


def train_to_its_end(job: Job, record: TrialRecord, until_epoch: float = math.inf) -> TrialRecord:
    """Run a trial outside the search, such as a rerun, and write its record to the folder.

    If the folder already holds its complete result, that record is returned without training.
    Once it has passed `until_epoch`, it is ended as if it had run out of time.
    """
    with suppress(DamageError):  # a damaged record is made again
        earlier = job.folder.read_record(record.trial_id)
        is_same = earlier and earlier.has_ended and earlier.identity == record.identity
        if earlier and is_same and job.folder.has_result(earlier):
            return earlier

    def is_long_enough() -> bool:
        return (record.last_epoch or 0) >= until_epoch

    for report, reason in steps_until_stopped(job, record, is_long_enough):
        record = report.record.stopped(reason) if reason else report.record
    job.folder.write_record(record)
    job.folder.state(record.trial_id).unlink(missing_ok=True)
    return record
