"""What a sweep does to the machine that it runs on, and how it takes faults."""

import ipaddress
import os
import re
import shutil
import signal
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient

import sweeps
from sweeps.folder.sweep_folder import SweepFolder
from tests.commands import (
    COMMAND,
    PATIENCE_SECONDS,
    eventually,
    in_background,
    rbm_sweep,
    rbm_sweep_here,
    started_by,
)
from tests.pace import epochs_lasting
from tests.tracked import children_in, study_in

ENDLESS = ["run", "bars_and_stripes", "stop.xi=none", "stop.max_epochs=2e9", "stop.every=5000"]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_sweep_keeps_to_loopback_and_to_its_own_files(tmp_path):
    home, work, trace = tmp_path / "home", tmp_path / "work", tmp_path / "trace"
    home.mkdir()
    work.mkdir()
    # The product has to turn these off by itself. MLflow also keeps quiet under CI and pytest.
    quiet = re.compile(r"RAY_|MLFLOW_|DO_NOT_TRACK$|CI$|GITHUB_ACTIONS$|PYTEST_|XDG_")
    unset = [word for name in os.environ if quiet.match(name) for word in ("-u", name)]
    strace = ["strace", "--seccomp-bpf", "-f", "-qq", "-s", "0", "-o", trace]
    strace += ["-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "-e", "signal=none"]
    arguments = ["run", "bars_and_stripes", "search.trials=3", "--out", "out"]
    rbm_sweep(*arguments, cwd=work, env={"HOME": str(home)}, wrapper=["env", *unset, *strace])

    text = trace.read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', text))
    assert "127.0.0.1" in addresses
    assert [address for address in addresses if not is_loopback(address)] == []
    assert "htons(53)" not in text  # a name looked up through a resolver on loopback
    assert [str(p.relative_to(home)) for p in home.rglob("*") if p.is_file()] == [".ray/auth_token"]
    assert sorted(path.name for path in work.iterdir()) == ["out", "runs"]
    assert sorted(path.name for path in (work / "runs").iterdir()) == ["mlartifacts", "mlflow.db"]


@pytest.mark.parametrize(("how", "at_once"), [("SIGINT", 2), ("SIGTERM", 1), ("SIGHUP", 1)])
def test_a_running_sweep_streams_and_can_be_interrupted(tmp_path, store_uri, how, at_once):
    command = [COMMAND, *ENDLESS, f"search.concurrency={at_once}", "--out", "out"]
    with in_background(*command, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": store_uri}) as driver:
        [run, *_] = eventually(lambda: children_in(store_uri))
        history = MlflowClient(store_uri).get_metric_history
        eventually(lambda: len(history(run.info.run_id, "log_likelihood")) > 5)
        assert history(run.info.run_id, "log_xi_complement")
        assert "unfinished" in rbm_sweep_here("results", tmp_path / "out").stdout

        assert set(started_by(driver)) >= set(driver.children(recursive=True))
        listening = [
            connection.laddr.ip
            for process in started_by(driver)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert listening
        assert all(map(is_loopback, listening))

        if how == "SIGTERM":
            driver.terminate()
        else:
            os.killpg(driver.pid, signal.Signals[how])  # a terminal signals the whole group
        assert driver.wait(120) == 130
        assert started_by(driver) == []
    output = (tmp_path / "output.txt").read_text()
    assert "Traceback" not in output
    assert output.endswith(f"rbm-sweep resume {tmp_path / 'out'}\n")
    assert "RUNNING" not in {trial.state.name for trial in study_in(tmp_path / "out").trials}
    assert {run.info.status for run in children_in(store_uri)} == {"KILLED"}
    assert set(sweeps.load(tmp_path / "out").trials.status) == {"unfinished"}
    curves = pd.read_parquet(tmp_path / "out" / "curves.parquet")
    streamed = {metric.step for metric in history(run.info.run_id, "log_likelihood")}
    assert streamed <= set(curves.epoch[curves.trial_id == int(run.data.tags["trial_id"])])


def test_sigterm_while_ray_starts_is_an_interruption(tmp_path, store_uri):
    env = {"MLFLOW_TRACKING_URI": store_uri}
    with in_background(COMMAND, *ENDLESS, "--out", "out", cwd=tmp_path, env=env) as driver:
        while driver.poll() is None and not is_starting_ray(driver):
            time.sleep(0.02)
        driver.terminate()
        assert driver.wait(120) == 130
        assert started_by(driver) == []
    assert SweepFolder(tmp_path / "out").read_manifest()["ending"] == "interrupted"


def is_starting_ray(driver):
    with suppress(psutil.NoSuchProcess):
        return any(child.name() == "gcs_server" for child in driver.children())


@pytest.fixture(scope="module")
def troubled(tmp_path_factory, empty_database):
    """A sweep in which trial 0's worker is killed, trial 1 keeps failing, and 3 to 5 diverge."""
    home, epochs = tmp_path_factory.mktemp("troubled"), epochs_lasting(8)
    store_uri = f"sqlite:///{shutil.copy(empty_database, home / 'store.db')}"
    settings = [
        f"stop={{xi: none, max_epochs: {epochs}, every: {epochs // 100}}}",
        "search={method: grid, concurrency: 1}",
        "trial={learning_rate: [0.1, 1e9], weight_decay: [1e-3, 1e-4, 0]}",
    ]
    command = [COMMAND, "run", "bars_and_stripes", *settings, "--out", "out"]
    with in_background(*command, cwd=home, env={"MLFLOW_TRACKING_URI": store_uri}) as driver:
        eventually((home / "out" / "sweep.json").exists)
        # Trial 1 can't read its state, however often it tries.
        (home / "out" / "trials" / "1" / "state.safetensors").mkdir(parents=True)
        [run, *_] = eventually(lambda: children_in(store_uri))
        history = MlflowClient(store_uri).get_metric_history
        eventually(lambda: history(run.info.run_id, "log_likelihood"))
        [worker] = [p for p in driver.children(True) if "RBMTrainable" in p.cwd()]
        assert sweeps.load(home / "out").trials.status[0] == "unfinished"
        worker.kill()
        status = driver.wait(PATIENCE_SECONDS)
        left = started_by(driver)
    return SimpleNamespace(
        status=status,
        left=left,
        output=(home / "output.txt").read_text(),
        sweep=sweeps.load(home / "out"),
        store_uri=store_uri,
        runs=children_in(store_uri),
    )


def test_a_sweep_goes_on_through_faults_and_leaves_no_process(troubled):
    assert (troubled.status, troubled.left) == (0, [])
    statuses = ["finished", "failed", "finished", "diverged", "diverged", "diverged"]
    assert list(troubled.sweep.trials.status) == statuses
    assert [run.data.tags["status"] for run in troubled.runs] == statuses
    assert "[6/6]" in troubled.output
    assert f"ui --store {troubled.store_uri}" in troubled.output


def test_a_trial_that_diverged_has_no_score(troubled):
    scores = troubled.sweep.trials.log_likelihood
    assert scores[3:].isna().all()
    assert troubled.sweep.best_trial_id == scores.idxmax()


def test_a_killed_worker_is_replaced_and_no_epoch_is_logged_twice(troubled):
    run = troubled.runs[0].info
    assert run.status == "FINISHED"
    history = MlflowClient(troubled.store_uri).get_metric_history(run.run_id, "log_likelihood")
    assert len({metric.step for metric in history}) == len(history) > 1


def test_a_trial_that_keeps_failing_is_marked_with_the_cause(troubled):
    assert "IsADirectoryError" in troubled.sweep.trials.error[1]
    assert troubled.runs[1].info.status == "FAILED"


CLUSTER = """
import pathlib, time, ray
from sweeps.tune.ray_connection import connected_to_ray
with connected_to_ray(None):
    pathlib.Path("address").write_text(ray.get_runtime_context().gcs_address)
    time.sleep(600)
"""


def test_a_named_cluster_is_joined_and_left_running(tmp_path):
    address = tmp_path / "address"
    with in_background(sys.executable, "-c", CLUSTER, cwd=tmp_path) as cluster:
        eventually(lambda: address.exists() and address.read_text())
        arguments = ["run", "bars_and_stripes", "search={trials: 2, concurrency: 1}"]
        arguments += ["stop.max_epochs=500", "tracking.uri=none"]
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        output = rbm_sweep(*arguments, "--address", address.read_text(), cwd=tmp_path, env=loopback)
        assert "2 of 2 trials" in output.stdout
        assert "raylet" in [process.name() for process in cluster.children()]
