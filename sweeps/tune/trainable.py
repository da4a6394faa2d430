"""A trial as a Tune Trainable."""

import functools
import gc
import time
from collections.abc import Callable
from typing import Any, Protocol

from ray import tune

from rbm_core.system.garbage_collection import garbage_collection_paused
from sweeps.cluster.probe import Probe
from sweeps.folder.records import TrialRecord
from sweeps.trial.job import STEP_SECONDS, Job, Report

# A trial idles while the driver gets to its report. So a busy driver is sent fewer, larger ones.
MAX_IDLE_SHARE = 0.02
MAX_STEP_SECONDS = 10.0
WAIT_MEMORY = 0.7


class Steps(Protocol):
    def step(self, seconds: float) -> Report: ...


@functools.cache
def _trial_class() -> Callable[[Job, TrialRecord], Steps]:
    """Imported on first use, so that only workers import torch."""
    with garbage_collection_paused():
        from sweeps.trial.trial import Trial

        gc.freeze()  # modules stay, so no later collection need go through them
    return Trial


class RBMTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], *, job: Job, probe: Probe | None) -> None:  # type: ignore[override]
        if probe:
            probe.insist()
        self._job, self._usual_wait = job, 0.0
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Tune never retries a trial that fails here, so the first step does the work."""
        self._record = TrialRecord.from_json(new_config["record"])
        self._trial: Steps | None = None
        self._idle_since = time.monotonic()
        return True

    def new_trial(self, job: Job, record: TrialRecord) -> Steps:
        return _trial_class()(job, record)

    def step(self) -> dict[str, Any]:
        wait = time.monotonic() - self._idle_since
        self._usual_wait = WAIT_MEMORY * self._usual_wait + (1 - WAIT_MEMORY) * wait
        seconds = min(max(STEP_SECONDS, self._usual_wait / MAX_IDLE_SHARE), MAX_STEP_SECONDS)
        self._trial = self._trial or self.new_trial(self._job, self._record)
        report = self._trial.step(seconds)
        self._idle_since = time.monotonic()
        return {
            # For the stopper.
            "epoch": report.epochs,
            "log_xi": report.watched,
            # For the ledger.
            "record": report.record.to_json(),
            "points": report.points,
        }
