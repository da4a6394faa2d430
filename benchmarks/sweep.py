"""A whole `rbm-sweep run`, watched from outside: time, use of the cores, stops and MLflow's lag.

Arguments are passed on to `run`, and default to `digits`. The kernels are compiled afresh.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import psutil

import sweeps

MAX_SECONDS = 120
MAX_LAG_SECONDS = 5
POLL_SECONDS = 0.2

NEWEST_EPOCHS = """
    SELECT tags.value, latest_metrics.step FROM latest_metrics JOIN tags USING (run_uuid)
    WHERE tags.key = 'trial_id' AND latest_metrics.key = 'log_likelihood'
"""

Sightings = dict[int, list[tuple[float, int]]]  # for each trial: when MLflow showed which epoch


def watch(process: subprocess.Popen[bytes], database: Path) -> Sightings:
    sightings: Sightings = defaultdict(list)
    is_running = True
    while is_running:
        time.sleep(POLL_SECONDS)
        is_running = process.poll() is None
        with (
            suppress(sqlite3.OperationalError),  # the store is not there yet
            closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection,
        ):
            for trial, epoch in connection.execute(NEWEST_EPOCHS).fetchall():
                sightings[int(trial)].append((time.time(), epoch))
    return sightings


def lags(sweep: sweeps.Sweep, sightings: Sightings) -> list[float]:
    """For each point, how long MLflow took to reach its epoch.

    A trial writes its curve just after its last point, which dates the others by their `seconds`.
    """
    delays = []
    for trial, curve in sweep.curves.groupby("trial_id"):
        written = (Path(sweep.path) / "trials" / str(trial) / "curve.parquet").stat().st_mtime
        made = written - (curve.seconds.iloc[-1] - curve.seconds)
        for epoch, made_at in zip(curve.epoch, made, strict=True):
            delays.append(next(at for at, shown in sightings[trial] if shown >= epoch) - made_at)
    return sorted(delays)


def main() -> None:
    command = [
        str(Path(sys.executable).with_name("rbm-sweep")),
        "run",
        *(sys.argv[1:] or ["digits"]),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        variables = {
            "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db",
            "NUMBA_CACHE_DIR": str(folder / "kernels"),
        }
        psutil.cpu_percent(percpu=True)
        started = time.monotonic()
        process = subprocess.Popen(
            [*command, "--out", str(folder / "sweep")],
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
        )
        sightings = watch(process, folder / "mlflow.db")
        elapsed, busy = time.monotonic() - started, psutil.cpu_percent(percpu=True)
        if process.returncode:
            sys.exit("The sweep failed.")
        sweep = sweeps.load(folder / "sweep")
        reasons, delays = sweep.trials.stop_reason, lags(sweep, sightings)

    print(f"{len(reasons)} trials in {elapsed:.0f} s")
    print("Cores busy:", ", ".join(f"{share:.0f}%" for share in busy))
    print("Stops:", ", ".join(f"{n} {reason}" for reason, n in reasons.value_counts().items()))
    print(f"MLflow's lag: median {delays[len(delays) // 2]:.1f} s, worst {delays[-1]:.1f} s")
    targets = {
        f"at most {MAX_SECONDS} s": elapsed <= MAX_SECONDS,
        f"a lag of at most {MAX_LAG_SECONDS} s": delays[-1] <= MAX_LAG_SECONDS,
        "most trials ended by ξ": reasons.str.startswith("xi_").mean() > 0.5,
    }
    if missed := [target for target, is_met in targets.items() if not is_met]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
