"""How busy the driver keeps many slots, and how far MLflow lags behind them.

The trials sleep in place of training, so one machine can stand for a cluster. All else is real:
Tune, TPE, the stopper, the folder and an SQLite store, with a worker process for each slot.
"""

import argparse
import contextlib
import io
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil

import sweeps
from rbm_core.stored.model_file import StoredModel, model_bytes, read_model
from sweeps.folder.records import CutShort, TrialRecord
from sweeps.storage.places import write_atomically
from sweeps.trial.job import Job, Report
from sweeps.tune.ray_connection import connected_to_ray
from sweeps.tune.trainable import RBMTrainable

TRIAL_SECONDS, EPOCHS = (45, 75), 120  # a minute on average, with two points a second
METRICS = "log_xi log_xi_tracked log_xi_complement log_xi_random log_likelihood log_reconstruction"
TARGET_SLOTS, MIN_BUSY = 64, 0.9
SPARE_BYTES = 3e9


class SleepingTrial:
    def __init__(self, job: Job, record: TrialRecord) -> None:
        self._job, self._record = job, replace(record, curve_method="exact")
        self._pace = random.Random(record.seed).uniform(*TRIAL_SECONDS) / EPOCHS
        self._spans: list[tuple[float, float]] = []  # of each epoch, by the wall clock

    def step(self, seconds: float) -> Report:
        first = len(self._spans)
        if first > EPOCHS:
            self._save()
            score = -abs(np.log10(self._record.settings["learning_rate"]) + 1.5)
            record = replace(self._record, log_likelihood=score, log_likelihood_method="exact")
            epochs = list(map(float, range(EPOCHS + 1)))
            return Report(replace(record, peak_epoch=EPOCHS), {"epoch": []}, epochs, epochs)
        deadline = time.time() + (seconds if first else 0)
        while len(self._spans) == first or (len(self._spans) <= EPOCHS and time.time() < deadline):
            started = time.time()
            time.sleep(self._pace if self._spans else 0)
            self._spans.append((started, time.time()))
        self._record = replace(self._record, last_epoch=len(self._spans) - 1)
        epochs = list(map(float, range(first, len(self._spans))))
        columns = ("epoch", "updates", "seconds", *METRICS.split())
        return Report(self._record, dict.fromkeys(columns, epochs), [], [])

    def cut_short(self, reason: CutShort) -> None:
        raise NotImplementedError("this benchmark neither prunes nor limits the time")

    def _save(self) -> None:
        """A blank model, which the report and MLflow can read. Its metadata carries the times."""
        job, record = self._job, self._record
        shape = job.data.units, record.settings["hidden_units"]
        weights, visible, hidden = (np.zeros(size, np.float32) for size in (shape, *shape))
        facts = job.provenance | {"seed": record.seed, "epoch": EPOCHS, "settings": record.settings}
        facts |= {"worker": os.getpid(), "spans": self._spans}
        model = StoredModel((weights, visible, hidden), job.data.coding, facts)
        write_atomically(job.folder.model(record.trial_id), model_bytes(model))


class SleepingTrainable(RBMTrainable):
    def new_trial(self, job: Job, record: TrialRecord) -> SleepingTrial:
        return SleepingTrial(job, record)


def measure(slots: int, rounds: int, scratch: Path) -> tuple[float, float]:
    """The busy share of slot time, and the memory that a slot took."""
    from sweeps.tracking.runs import SweepRuns

    arrivals: list[tuple[int, int, float]] = []
    free, least_free = psutil.virtual_memory().available, float("inf")
    log_points = SweepRuns.log_points

    def timed(runs: SweepRuns, record: TrialRecord, points: Sequence[Any]) -> None:
        nonlocal least_free
        log_points(runs, record, points)
        if points:  # the oldest that was waiting
            arrivals.append((record.trial_id, int(points[0]["epoch"]), time.time()))
            least_free = min(least_free, psutil.virtual_memory().available)

    settings = [f"search.trials={slots * rounds}", f"tracking.uri={scratch}/mlflow.db"]
    settings.append(f"stop={{xi: none, max_epochs: {EPOCHS}}}")
    with (
        connected_to_ray(None, {"CPU": slots}),
        mock.patch("sweeps.tune.tuner.RBMTrainable", SleepingTrainable),
        mock.patch.object(SweepRuns, "log_points", timed),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        started = time.time()
        sweep = sweeps.run("bars_and_stripes", settings, out=scratch / "out")
    assert set(sweep.trials.status) == {"finished"}, sweep.trials.error.dropna().unique()
    trials = [
        read_model(scratch / f"out/trials/{n}/model.safetensors").provenance
        for n in range(slots * rounds)
    ]
    spans = np.array([trial["spans"] for trial in trials])
    begins = spans[:, 0, 0]
    # From when every slot has had a trial, until there is none left to hand out.
    opens, closes = begins[:slots].max(), begins.max()
    if closes - opens < max(TRIAL_SECONDS):
        print(f"No figure: {slots} workers took {opens - started:.0f} s to start. Raise --rounds.")
        return 0.0, (free - least_free) / slots
    busy = float(np.diff(spans.clip(opens, closes)).sum() / (slots * (closes - opens)))
    overall = np.diff(spans).sum() / (slots * (spans.max() - started))
    lags = [at - spans[trial, epoch, 1] for trial, epoch, at in arrivals if opens <= at <= closes]
    print(
        f"| {slots} | {busy:.1%} of {closes - opens:.0f} s | {overall:.0%} | "
        f"{opens - started:.0f} s | {len({trial['worker'] for trial in trials})} | "
        f"{statistics.median(lags):.1f} s, {max(lags):.1f} s | "
        f"{(free - least_free) / 1e9:.1f} GB |",
        flush=True,
    )
    return busy, (free - least_free) / slots


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, nargs="+", default=[TARGET_SLOTS, 256])
    parser.add_argument("--rounds", type=int, default=4, help="trials for each slot")
    arguments = parser.parse_args()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    print("| Slots | Busy | With start and tail | Start | Workers | MLflow's lag | Memory |")
    has_missed, slot_bytes = False, 1.0
    for asked in sorted(arguments.slots):
        slots = min(asked, int((psutil.virtual_memory().available - SPARE_BYTES) / slot_bytes))
        if slots < asked:
            print(f"Memory allows {slots} slots, and not {asked}.")
        with tempfile.TemporaryDirectory() as scratch:
            busy, slot_bytes = measure(slots, arguments.rounds, Path(scratch))
        has_missed |= slots <= TARGET_SLOTS and busy < MIN_BUSY
    if has_missed:
        sys.exit(f"Missed: up to {TARGET_SLOTS} slots should be busy {MIN_BUSY:.0%} of the time.")


if __name__ == "__main__":
    main()
