"""One trial, in steps of about a second. It knows nothing of Ray, MLflow or Optuna."""

import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import safetensors.torch

from rbm_core.fit import Fit
from rbm_core.peak import StopReason, judge
from rbm_core.settings import Training
from rbm_core.threads import threads
from sweeps.job import STEP_SECONDS, Job, Report
from sweeps.records import POSITION_COLUMNS, Curve, TrialRecord
from sweeps.scoring import backend_of, save_and_score
from sweeps.storage.places import write_atomically, write_parquet
from sweeps.tables import curve_table

CHECKPOINT_SECONDS = 20.0


class Trial:
    def __init__(self, job: Job, record: TrialRecord) -> None:
        """It goes on from its saved state, if the folder has one."""
        self._job = job
        training = Training.from_settings(record.settings)
        backend = backend_of(job)
        with threads(job.threads):
            self._fit = Fit(job.data, training, job.watching, record.seed, backend)
        self._method = "exact" if self._fit.monitor.is_exact else "tracker"
        state = job.folder.state(record.trial_id)
        if state.exists():
            self._fit.restore(safetensors.torch.load(state.read_bytes()))
        self._record = replace(
            record,
            curve_method=self._method,
            host=socket.gethostname(),
            device=backend.device,
            threads=job.threads,
            restored_epoch=self._fit.epoch if self._fit.points else None,
        )
        self._reported = 0
        self._scored_at = 0
        self._saved_at = time.monotonic()

    def step(self, seconds: float | None = None) -> Report:
        """Train for a while, or, if the last step ended with the rule firing, score the peak."""
        fit = self._fit
        with threads(self._job.threads):
            if fit.verdict.reason and self._scored_at < fit.points:
                return self._score()
            self._train(STEP_SECONDS if seconds is None else seconds)
        return Report(self._progress(), self._new_points(), [], [])

    def _train(self, seconds: float) -> None:
        fit = self._fit
        # Epoch 0 is reported at once, since the next point may be far off.
        deadline = time.monotonic() + (seconds if fit.points else 0)
        fit.advance()
        while not fit.verdict.reason and time.monotonic() < deadline:
            fit.advance()
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            state = safetensors.torch.save(fit.state())
            with suppress(OSError):  # the last state still stands, and the storage may come back
                write_atomically(self._job.folder.state(self._record.trial_id), state)
                self._save_curve()
            self._saved_at = time.monotonic()

    def _score(self) -> Report:
        fit, record = self._fit, self._progress()
        self._scored_at = fit.points
        self._save_curve()
        if (peak := fit.verdict.peak) is not None:
            at_peak = {name: fit.curve[name][peak] for name in fit.monitor.metric_names}
            record = replace(record, peak_epoch=int(fit.curve["epoch"][peak]), at_peak=at_peak)
            record = save_and_score(self._job, record, fit.peak_models)
        return Report(record, self._new_points(), fit.curve["epoch"].tolist(), fit.watched.tolist())

    def _progress(self) -> TrialRecord:
        fit = self._fit
        return replace(self._record, last_epoch=fit.epoch, seconds=fit.curve["seconds"][-1])

    def _new_points(self) -> Curve:
        first, self._reported = self._reported, self._fit.points
        return {name: values[first:].tolist() for name, values in self._fit.curve.items()}

    def _save_curve(self) -> None:
        trial_id, tables = self._record.trial_id, []
        for number, replica in enumerate(self._fit.replicas):
            columns = {name: self._fit.curve[name] for name in POSITION_COLUMNS} | replica.curve
            curve = {name: values.tolist() for name, values in columns.items()}
            tables.append(curve_table(trial_id, curve, self._method, number))
        write_parquet(self._job.folder.curve(trial_id), pa.concat_tables(tables))


def steps_until_stopped(
    job: Job, record: TrialRecord
) -> Iterator[tuple[Report, StopReason | None]]:
    """A trial outside Tune, with the stopper's rule applied to each report."""
    trial, reason = Trial(job, record), None
    while reason is None:
        report = trial.step()
        reason = judge(job.watching.rule, report.epochs, report.watched).reason
        yield report, reason


def train_to_its_end(job: Job, record: TrialRecord) -> TrialRecord:
    """For a run that no ledger follows, so it writes its own record."""
    for report, reason in steps_until_stopped(job, record):
        record = report.record.stopped(reason) if reason else report.record
    job.folder.write_record(record)
    job.folder.state(record.trial_id).unlink(missing_ok=True)
    return record
