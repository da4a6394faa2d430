"""A real MLflow server, behind a proxy that can fail, stall or be gone."""

import http.client
import http.server
import json
import math
import shutil
import sqlite3
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from mlflow import MlflowClient

import sweeps
from sweeps import api
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.tracking import writer
from sweeps.tracking.syncing import sync_folder
from sweeps.trial import trial
from tests.commands import COMMAND, eventually, fetch, free_port, in_background, rbm_sweep
from tests.tracked import assert_mlflow_has, children_in, runs_in

FIXED = ["trial.learning_rate=0.1", "trial.weight_decay=0"]
FIXTURE = Path(__file__).parents[2] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def server(tmp_path_factory, empty_database):
    home, port = tmp_path_factory.mktemp("server"), free_port()
    uri = f"sqlite:///{shutil.copy(empty_database, home / 'store.db')}"
    command = [sys.executable, "-m", "mlflow", "server", "--workers", 1, "--port", port]
    no_jobs = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with in_background(*command, "--backend-store-uri", uri, cwd=home, env=no_jobs):
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/health"))
        yield port, uri


@pytest.fixture
def proxy(server, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if front.fault == "down":
                return
            front.is_answering.wait()
            time.sleep(0.3 if front.fault == "slow" else 0)
            with closing(http.client.HTTPConnection("127.0.0.1", server[0])) as behind:
                behind.request(self.command, self.path, body, {"Content-Type": "application/json"})
                reply = behind.getresponse()
                answer = reply.read()
            with suppress(OSError):  # a 500 comes after the call has had its effect
                self.send_response(500 if front.fault == "500" else reply.status)
                self.end_headers()
                self.wfile.write(b"{}" if front.fault == "500" else answer)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay  # noqa: N815

        def log_message(self, *_):
            pass

    monkeypatch.setattr(writer, "ROUND_SECONDS", 0.1)
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.1)
    monkeypatch.setattr(writer, "SLOW_SECONDS", 0.25)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        front.fault, front.is_answering = None, threading.Event()
        front.is_answering.set()
        front.uri = f"http://127.0.0.1:{front.server_port}"
        threading.Thread(target=front.serve_forever, args=[0.02], daemon=True).start()
        yield front
        front.is_answering.set()
        front.shutdown()


def train(proxy, out):
    stop = "stop={xi: none, max_epochs: 2000, every: 100}"
    return api.train("bars_and_stripes", [*FIXED, stop, f"tracking.uri={proxy.uri}"], out)


@pytest.mark.parametrize("fault", ["down", "500", "slow"])
def test_mlflow_catches_up_when_it_is_back_and_one_warning_says_so(
    server, proxy, tmp_path, capsys, monkeypatch, fault
):
    warn, update, is_back = writer.Writer._warn_once, writer.Writer.update, threading.Event()

    def come_back():
        proxy.fault = None
        is_back.set()

    def warn_and_come_back_soon(self, text):
        warn(self, text)
        threading.Timer(0.5, come_back).start()  # so that some retries fail too

    def has_points():
        folder = str(tmp_path)
        runs = [run for run in children_in(server[1]) if run.data.tags["sweep_folder"] == folder]
        return any("log_likelihood" in run.data.metrics for run in runs)

    def paced(self, record, points):
        """Hold the trial back until the fault is over, and its end until points have arrived."""
        if record.has_ended:
            assert is_back.is_set()
            eventually(has_points)
        update(self, record, points)
        is_back.wait(2)

    proxy.fault = fault
    monkeypatch.setattr(trial, "STEP_SECONDS", 0)  # a report for each point
    monkeypatch.setattr(writer.Writer, "_warn_once", warn_and_come_back_soon)
    monkeypatch.setattr(writer.Writer, "update", paced)
    sweep = train(proxy, tmp_path)
    assert is_back.is_set()
    output = capsys.readouterr().err
    assert output.count("Warning: MLflow") == 1
    assert "lacks" not in output
    assert_mlflow_has(sweep, server[1])


@pytest.mark.parametrize("fault", ["down", "500", "stalled"])
def test_training_does_not_wait_for_mlflow_and_sync_makes_up_for_it(
    server, proxy, tmp_path, capsys, monkeypatch, fault
):
    monkeypatch.setattr(writer, "CLOSE_SECONDS", 0.5)
    proxy.fault = fault
    if fault == "stalled":  # no call returns until the sweep has
        proxy.is_answering.clear()
    sweep = train(proxy, tmp_path)
    output = capsys.readouterr().err
    assert output.count("Warning: MLflow") == 1
    assert f"rbm-sweep sync {tmp_path}" in output
    proxy.fault = "500"
    proxy.is_answering.set()
    eventually(lambda: "mlflow-writer" not in [thread.name for thread in threading.enumerate()])
    with pytest.raises(ConnectionError, match="Sync again once it is back"):
        sync_folder(tmp_path, None)
    proxy.fault = None
    assert "is now up to date" in sync_folder(tmp_path, None)
    assert_mlflow_has(sweep, server[1])


def dump(store_uri):
    with closing(sqlite3.connect(store_uri.removeprefix("sqlite:///"))) as database:
        return list(database.iterdump())


def test_a_deleted_store_is_rebuilt_and_a_second_sync_changes_nothing(workdir, store_uri):
    shutil.copytree(FIXTURE, "old")
    sync_folder("old", store_uri)
    (file := Path(store_uri.removeprefix("sqlite:///"))).unlink()
    assert "is now up to date" in rbm_sweep("sync", "old").stdout
    # This process still has the deleted file open under its URI, so it reads a copy of the new one.
    rebuilt = f"sqlite:///{shutil.copy(file, workdir / 'rebuilt.db')}"
    assert_mlflow_has(sweeps.load("old"), rebuilt)

    SweepFolder(Path("old")).update_manifest({"mlflow_uri": rebuilt})
    before = dump(rebuilt), Path("old/sweep.json").read_text()
    assert "was already up to date" in sync_folder("old", None)
    assert (dump(rebuilt), Path("old/sweep.json").read_text()) == before


def test_a_run_that_a_late_call_made_twice_is_removed(workdir, store_uri):
    sync_folder(shutil.copytree(FIXTURE, "old"), store_uri)
    [first, _] = children_in(store_uri)
    MlflowClient(store_uri).create_run(first.info.experiment_id, tags=first.data.tags)
    sync_folder("old", None)
    assert_mlflow_has(sweeps.load("old"), store_uri)


def test_figures_that_no_longer_hold_are_taken_back(workdir, store_uri):
    folder = SweepFolder(Path(shutil.copytree(FIXTURE, workdir / "old")))
    first, second = folder.read_records()
    folder.write_record(replace(first, validation_error=0, rerun_validation_error=0.0))
    sync_folder("old", store_uri)
    folder.write_record(replace(first, validation_error=0.9))
    sync_folder("old", store_uri)
    [parent] = runs_in(store_uri, "sweep")
    assert parent.data.metrics["best_validation_error"] == second.validation_error
    assert (parent.data.tags["best_trial_id"], parent.data.tags["best_lambda"]) == ("1", "inf")
    assert math.isnan(parent.data.metrics["best_lambda"])
    assert math.isnan(parent.data.metrics["best_rerun_validation_error"])
    assert children_in(store_uri)[0].data.metrics["validation_error"] == 0.9
    assert "was already up to date" in sync_folder("old", None)


def test_two_sweeps_start_at_once_on_no_store_and_ignore_the_environments_experiment(tmp_path):
    own = {"MLFLOW_RUN_ID": "0" * 32, "MLFLOW_EXPERIMENT_ID": "0", "MLFLOW_EXPERIMENT_NAME": "x"}
    with ExitStack() as stack:
        command = [COMMAND, "train", "bars_and_stripes", *FIXED, "--out"]
        started = [
            stack.enter_context(in_background(*command, out, cwd=tmp_path, env=own)) for out in "ab"
        ]
        assert [process.wait(240) for process in started] == [0, 0]
    assert "Warning" not in (tmp_path / "output.txt").read_text()
    store_uri = f"sqlite:///{tmp_path}/runs/mlflow.db"
    for out in "ab":
        assert_mlflow_has(sweeps.load(tmp_path / out), store_uri)
    ids = {
        json.loads((tmp_path / o / "sweep.json").read_text())["mlflow_experiment_id"] for o in "ab"
    }
    assert [MlflowClient(store_uri).get_experiment(i).name for i in ids] == ["bars_and_stripes"]


def test_a_run_that_the_environment_names_is_not_written_to(workdir, store_uri, monkeypatch):
    client = MlflowClient(store_uri)
    theirs = client.get_run(client.create_run("0").info.run_id)
    monkeypatch.setenv("MLFLOW_RUN_ID", theirs.info.run_id)
    sweep = api.train("bars_and_stripes", [*FIXED, f"tracking.uri={store_uri}"], "out")
    assert_mlflow_has(sweep, store_uri)
    assert client.get_run(theirs.info.run_id).to_dictionary() == theirs.to_dictionary()
