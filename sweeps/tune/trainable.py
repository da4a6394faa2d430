"""A trial as a Tune Trainable."""

import functools
import gc
import time
from collections.abc import Callable
from typing import Any, Protocol

from ray import tune

from rbm_core.system.garbage_collection import garbage_collection_paused
from sweeps.cluster.probe import Probe
from sweeps.folder.records import CutShort, TrialRecord
from sweeps.trial.job import STEP_SECONDS, Job, Report

# After each step, a trial waits until the driver has handled its report. Steps grow longer, up to
# a limit, so that waiting takes at most this share of the time.
MAX_IDLE_SHARE = 0.02
MAX_STEP_SECONDS = 10.0
WAIT_DECAY = 0.7  # of the moving average of those waits


class Steps(Protocol):
    """What the Trainable needs of a trial. Benchmarks supply one that does no training."""

    def step(self, seconds: float) -> Report: ...

    def cut_short(self, reason: CutShort) -> None: ...


@functools.cache
def _trial_class() -> Callable[[Job, TrialRecord], Steps]:
    """Return `Trial`, which is imported on first use so that only workers import torch."""
    with garbage_collection_paused():
        from sweeps.trial.trial import Trial

        gc.freeze()  # modules are never freed, so later collections can skip them
    return Trial


class RBMTrainable(tune.Trainable):
    """Runs trials on one worker, one after another, each in steps that end with a report."""

    def setup(self, config: dict[str, Any], *, job: Job, probe: Probe | None) -> None:  # type: ignore[override]
        self._job, self._pending_probe, self._usual_wait = job, probe, 0.0
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Take on a new trial. The first step builds it, as Tune never retries a failure here."""
        self._record = TrialRecord.from_json(new_config["record"])
        self._trial: Steps | None = None
        self._idle_since = time.monotonic()
        return True

    def new_trial(self, job: Job, record: TrialRecord) -> Steps:
        return _trial_class()(job, record)

    def cut_short(self, reason: CutShort) -> None:
        """The driver calls this between two steps."""
        if self._trial:
            self._trial.cut_short(reason)

    def step(self) -> dict[str, Any]:
        wait = time.monotonic() - self._idle_since
        if self._pending_probe:  # not in `setup`, whose errors reach the driver only as text
            self._pending_probe.require_fit_node()
            self._pending_probe = None
        self._usual_wait = WAIT_DECAY * self._usual_wait + (1 - WAIT_DECAY) * wait
        seconds = min(max(STEP_SECONDS, self._usual_wait / MAX_IDLE_SHARE), MAX_STEP_SECONDS)
        self._trial = self._trial or self.new_trial(self._job, self._record)
        report = self._trial.step(seconds)
        self._idle_since = time.monotonic()
        return {
            # For the stopper.
            "epoch": report.epochs,
            "log_xi": report.watched,
            "cut_short": report.cut_short,
            "early_stop_reason": report.early_stop_reason,
            # For the budget and the terminal.
            "is_compiling": report.is_compiling,
            "compile_seconds": report.compile_seconds,
            # For the ledger.
            "record": report.record.to_json(),
            "points": report.points,
        }
