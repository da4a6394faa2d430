"""A trial as a Tune Trainable, and the barrier at which the first workers meet."""

import asyncio
import contextlib
from typing import Any

import ray
from ray import tune

from sweeps.job import Job
from sweeps.records import TrialRecord

BARRIER_SECONDS = 20


class StartBarrier:
    """Holds the first trials until all their workers have started.

    Otherwise a quick trial frees its worker first. Tune hands that worker to the waiting trial and
    kills the one that is still starting, over and over, so that one core does everything.
    """

    def __init__(self, workers: int) -> None:
        self._missing = workers
        self._open = asyncio.Event()

    async def wait(self) -> None:
        self._missing -= 1
        if self._missing > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._open.wait(), BARRIER_SECONDS)
        self._open.set()


class RBMTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any], *, job: Job, barrier: Any) -> None:  # type: ignore[override]
        self._job = job
        self.reset_config(config)
        if barrier is not None:
            with contextlib.suppress(ray.exceptions.RayActorError):  # it only saves time
                ray.get(barrier.wait.remote())

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        from sweeps.trial import Trial  # here, so that only workers import torch

        self._trial = Trial(self._job, TrialRecord.from_json(new_config["record"]))
        return True

    def step(self) -> dict[str, Any]:
        report = self._trial.step()
        return {
            # For the stopper.
            "epoch": report.epochs,
            "log_xi": report.watched,
            # For the ledger.
            "record": report.record.to_json(),
            "points": report.points,
        }
