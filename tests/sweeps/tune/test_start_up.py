"""What keeps a local sweep's start short, checked without a clock."""

import json
import os
import subprocess
import sys

import pytest

from tests.commands import PATIENCE_SECONDS

WATCHED_SWEEP = """
import json, sys, threading, time
import psutil, ray, sweeps
from sweeps.tune import tuner

seen = {"for_ray": [], "for_tracking": []}

class Imports:
    is_ray_starting = False

    def find_spec(self, name, *_):
        if threading.current_thread().name.startswith(("session-opener", "mlflow-writer")):
            seen["for_tracking"].append(name)
        elif self.is_ray_starting:
            seen["for_ray"].append(name)

def init(*arguments, real=ray.init, **options):
    Imports.is_ray_starting = True
    real(*arguments, **options)
    Imports.is_ray_starting = False

def run_trials(*arguments, real=tuner.run_trials):
    while not (ready := [p for p in family() if p.name() == "ray::IDLE"]):
        time.sleep(0.05)
    seen["ready"] = [process.pid for process in ready]
    real(*arguments)

def on_trial_result(*arguments, real=tuner.LedgerCallback.on_trial_result, **info):
    seen["worker"] = info["result"]["pid"]
    seen["commands"] = [" ".join(process.cmdline()[:3]) for process in family()]
    real(*arguments, **info)

def family():
    return psutil.Process().children(recursive=True)

sys.meta_path.insert(0, Imports())
ray.init, tuner.run_trials = init, run_trials
tuner.LedgerCallback.on_trial_result = on_trial_result
overrides = ["search.trials=1", "stop.max_epochs=50", "resources.kernels=false", sys.argv[1]]
sweeps.run("bars_and_stripes", overrides)
print(json.dumps(seen | {"modules": list(sys.modules)}))
"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory, empty_database):
    """What a sweep imported on each thread, and which processes Ray started for it."""
    home = tmp_path_factory.mktemp("start-up")
    (store := home / "store.db").write_bytes(empty_database.read_bytes())
    result = subprocess.run(
        [sys.executable, "-c", WATCHED_SWEEP, f"tracking.uri={store}"],
        cwd=home,
        env=os.environ | {"SLURM_CPUS_PER_TASK": "1"},  # so that one trial fills the machine
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def packages(modules):
    return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names


def test_mlflow_is_imported_beside_rays_start_and_they_share_no_package(seen):
    assert "mlflow" in seen["for_tracking"]
    assert not packages(seen["for_tracking"]) & packages(["ray", *seen["for_ray"]])


def test_the_trial_runs_on_the_worker_that_ray_had_ready(seen):
    assert [seen["worker"]] == seen["ready"]


def test_ray_starts_no_autoscaler_and_no_log_monitor(seen):
    assert any("raylet" in command for command in seen["commands"])
    assert not [command for command in seen["commands"] if "monitor.py" in command]


def test_the_driver_imports_nothing_that_only_trials_need(seen):
    assert not packages(seen["modules"]) & {"torch", "numba", "faiss", "matplotlib"}
