"""Ray Tune, set up to run a plan's trials on the current Ray connection."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial

from sweeps.cluster.capacity import LOOK_SECONDS, Capacity
from sweeps.ledger import Ledger
from sweeps.plan import Plan
from sweeps.process_state import environment
from sweeps.records import TrialRecord
from sweeps.scheduler import NewestFirst
from sweeps.searcher import PeakSearcher
from sweeps.stopper import XiPeakStopper
from sweeps.storage.appending import appendable
from sweeps.trainable import RBMTrainable
from sweeps.workers import Item, Result

TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the newer output prints a banner at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # the sweep folder is the log
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C has to reach our own clean-up
    "TUNE_RESULT_BUFFER_LENGTH": "1",  # a buffer would let a trial run past its stop
    "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher holds trials back, and not Tune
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


def run_trials(plan: Plan, shared_job: Any, ledger: Ledger, capacity: Capacity) -> None:
    """`shared_job` is the `Job`'s reference in Ray's object store."""
    trainable = tune.with_parameters(RBMTrainable, job=shared_job, probe=capacity.probe)
    rule = plan.watching.rule
    stopper = XiPeakStopper(
        patience=rule.patience,
        tolerance=rule.tolerance,
        smoothing=rule.smoothing,
        max_epochs=rule.max_epochs,
    )
    with ExitStack() as stack:
        journal = stack.enter_context(appendable(ledger.folder.study))
        searcher = stack.enter_context(closing(PeakSearcher(plan, ledger, journal, capacity)))
        stack.enter_context(environment(TUNE_ENVIRONMENT))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="rbm-sweep-"))
        tuner = tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=NewestFirst(capacity),
                num_samples=plan.trials,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                stop=stopper,
                callbacks=[LedgerCallback(ledger)],
                failure_config=tune.FailureConfig(max_failures=capacity.retries),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        )
        tuner.fit()


@dataclass(frozen=True)
class RayWorkers:
    shared_job: Any
    capacity: Capacity

    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterator[Result]:
        capacity, remote = self.capacity, ray.remote(task)
        shared, waiting = list(map(ray.put, common)), list(items)
        running: list[Any] = []
        while waiting or running:
            capacity.work = len(waiting) + len(running)
            while waiting and len(running) < capacity.slots:
                placed: Any = remote.options(
                    num_cpus=capacity.request.cpus,
                    num_gpus=capacity.request.gpus,
                    label_selector=capacity.node_selector,
                    max_retries=capacity.retries,
                )
                running.append(placed.remote(self.shared_job, waiting.pop(0), *shared))
            done, running = ray.wait(running, timeout=LOOK_SECONDS)
            yield from ray.get(done)
        capacity.work = 0
