"""Ray Tune, set up to run a plan's trials on the current Ray connection."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from rbm_core.errors import InputError
from sweeps.job import Job
from sweeps.ledger import Ledger
from sweeps.plan import Plan
from sweeps.process_state import environment
from sweeps.records import TrialRecord
from sweeps.searcher import PeakSearcher
from sweeps.stopper import XiPeakStopper
from sweeps.trainable import RBMTrainable, StartBarrier
from sweeps.workers import Item, Result

RETRIES = 2

TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the sweep folder is the log
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C has to reach our own clean-up
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # a buffer would let a trial run past its stop
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # Tune's snapshots are never read
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
}


class LedgerCallback(tune.Callback):
    """Tune calls this after the stopper, which adds `stop_reason` to a result that ends a trial."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        record = TrialRecord.from_json(result["record"])
        self._ledger.report(record, result["points"], result.get("stop_reason"))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        # Ray's account of the last failure, which the log has too, ends with the exception.
        last_line = Path(trial.error_file).read_text(errors="replace").strip().splitlines()[-1]
        has_died = "actor is dead" in last_line or "Worker exit type" in last_line
        cause = "its worker died, perhaps for lack of memory" if has_died else last_line
        self._ledger.fail(trial.config["record"]["trial_id"], cause)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that we never use, and a ledger has threads."""
        return {}


def count_slots(plan: Plan) -> int:
    """How many trials can run at once."""
    available = ray.cluster_resources()
    slots = max(1, int(available.get("CPU", 0)))
    if gpus := plan.config.resources.gpus:
        if not available.get("GPU"):
            raise InputError("resources.gpus: Ray finds no GPU. Set resources.gpus=0.")
        slots = min(slots, int(available["GPU"]) * int(1 / gpus))
    return min(slots, plan.config.search.concurrency or slots)


def run_trials(plan: Plan, job: Job, ledger: Ledger, slots: int) -> tune.ResultGrid:
    barrier: Any = None
    slots = min(slots, plan.trials)
    if slots > 1:
        barrier = ray.remote(StartBarrier).options(num_cpus=0).remote(slots)
    trainable = tune.with_resources(
        tune.with_parameters(RBMTrainable, job=job, barrier=barrier),
        {"cpu": 1, "gpu": plan.config.resources.gpus},
    )
    rule = plan.watching.rule
    stopper = XiPeakStopper(
        patience=rule.patience,
        tolerance=rule.tolerance,
        smoothing=rule.smoothing,
        max_epochs=rule.max_epochs,
    )
    searcher = PeakSearcher(plan, ledger)
    with environment(TUNE_ENVIRONMENT), tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        tuner = tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=plan.trials,
                max_concurrent_trials=slots,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                stop=stopper,
                callbacks=[LedgerCallback(ledger)],
                failure_config=tune.FailureConfig(max_failures=RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        try:
            return tuner.fit()
        finally:
            searcher.close()
            if barrier is not None:
                ray.kill(barrier)


@dataclass(frozen=True)
class RayWorkers:
    job: Job
    gpus: float
    slots: int

    def map(self, task: Callable[[Job, Item], Result], items: list[Item]) -> Iterator[Result]:
        remote: Any = ray.remote(task).options(num_cpus=1, num_gpus=self.gpus)
        shared, waiting = ray.put(self.job), list(items)
        running: list[Any] = []
        while waiting or running:
            while waiting and len(running) < self.slots:
                running.append(remote.remote(shared, waiting.pop(0)))
            (done,), running = ray.wait(running)
            yield ray.get(done)
