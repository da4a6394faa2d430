import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from mlflow import MlflowClient

from sweeps.folder.mlflow_store import Store
from sweeps.folder.records import TrialRecord
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.storage.places import write_atomically
from sweeps.tracking import writer
from tests.commands import eventually

MODEL = Path(__file__).parents[2] / "fixtures" / "format-1" / "best" / "model.safetensors"
RUNNING = TrialRecord.new(0, 0, {"lambda": math.inf, "k": 3})
FINISHED = replace(
    RUNNING,
    status="finished",
    stop_reason="xi_peak",
    peak_epoch=7,
    last_epoch=9,
    log_likelihood=-1.0,
)


def points(epochs):
    return {
        "epoch": list(epochs),
        "seconds": [e / 100 for e in epochs],
        "log_xi": [e / 2 for e in epochs],
        "log_likelihood": [-1.0] * len(epochs),
    }


@pytest.fixture
def client(store_uri):
    return MlflowClient(store_uri)


@pytest.fixture
def start(store_uri, monkeypatch, tmp_path):
    monkeypatch.setattr(writer, "ROUND_SECONDS", 0.05)
    monkeypatch.setattr(writer, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(writer, "CLOSE_ATTEMPTS", 20)

    def started(name="sweep", tags=None, warn=pytest.fail):
        plan = plan_sweep({"name": name, "tags": tags, "data": {"source": "shifter"}})
        folder = create_folder(plan, tmp_path / "out", Store(store_uri))
        write_atomically(folder.best_model, MODEL.read_bytes())  # as a finished sweep has one
        new = writer.Writer(Store(store_uri), folder, [], SimpleNamespace(warn=warn, say=warn))
        new.wait_for_store()
        return new

    return started


def parent_run(client):
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    [parent] = client.search_runs(experiments, "tags.kind = 'sweep'")
    return parent


def trial_runs(client):
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiments, "tags.kind = 'trial'")


def curve(client):
    history = [
        m
        for run in trial_runs(client)
        for m in client.get_metric_history(run.info.run_id, "log_xi")
    ]
    return sorted((metric.step, metric.value) for metric in history)


def test_points_arrive_while_the_trial_runs_and_each_only_once(start, client):
    sweep = start()
    sweep.update(RUNNING, points(range(6)))
    eventually(lambda: len(curve(client)) == 6)
    assert trial_runs(client)[0].info.status == "RUNNING"
    sweep.update(FINISHED, points(range(6, 10)))
    sweep.close("complete")
    assert curve(client) == [(epoch, epoch / 2) for epoch in range(10)]


def test_a_flood_is_thinned_but_keeps_its_ends_and_its_peak(start, client):
    sweep = start()
    sweep.update(RUNNING, points(range(20_000)))
    eventually(lambda: curve(client))
    sweep.update(FINISHED, {})
    sweep.close("complete")
    steps = [step for step, _ in curve(client)]
    assert len(steps) == writer.POINTS_PER_ROUND + 1
    assert {0, 7, 19_999} <= set(steps)


def test_no_nan_or_infinity_reaches_mlflow(start, client):
    sweep = start()
    diverged = replace(RUNNING, status="diverged", stop_reason="diverged", last_epoch=1)
    sweep.update(diverged, points([0, 1]) | {"log_xi": [1.0, math.nan]})
    sweep.close("complete")
    [run] = trial_runs(client)
    assert run.data.metrics == {"log_xi": 1, "log_likelihood": -1, "k": 3, "last_epoch": 1}
    assert (run.data.params["lambda"], run.data.tags["status"], run.info.status) == (
        "inf",
        "diverged",
        "FAILED",
    )


@pytest.mark.parametrize("call", ["create_run", "log_batch", "set_terminated"])
def test_calls_whose_answers_are_lost_add_nothing_twice(start, client, monkeypatch, call):
    warnings, failures, real = [], iter([True, False, True, True]), getattr(MlflowClient, call)

    def answer_is_lost(*arguments, **options):
        answer = real(*arguments, **options)
        if next(failures, False):
            raise TimeoutError("no answer from http://me:hunter2@host/")
        return answer

    monkeypatch.setattr(MlflowClient, call, answer_is_lost)
    sweep = start(warn=warnings.append)
    sweep.update(FINISHED, points(range(10)))
    sweep.close("complete")
    runs = client.search_runs([parent_run(client).info.experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 2
    assert curve(client) == [(epoch, epoch / 2) for epoch in range(10)]
    assert len(warnings) == 1
    assert "hunter2" not in warnings[0]


def test_any_name_and_tags_are_taken_as_text(start, client):
    name = 'it\'s "50%" <b>λ</b>'
    sweep = start(
        name, {"a(b)=c": "x' or 'y", "../up": "1", "mlflow.parentRunId": "no", "kind": "mine"}
    )
    sweep.update(FINISHED, {})
    sweep.close("complete")
    [run] = trial_runs(client)
    assert client.get_experiment(run.info.experiment_id).name == name
    assert (run.data.tags["kind"], run.data.tags["user.kind"]) == ("trial", "mine")
    assert run.data.tags["a_b__c"] == "x' or 'y"
    assert (run.data.tags["_._up"], run.data.tags["user.mlflow.parentRunId"]) == ("1", "no")
    assert run.data.tags["mlflow.parentRunId"] == parent_run(client).info.run_id


def test_a_deleted_experiment_stays_deleted(start, client):
    client.delete_experiment(deleted := client.create_experiment("sweep"))
    sweep = start()
    sweep.close("complete")
    assert client.get_experiment(parent_run(client).info.experiment_id).name == "sweep (2)"
    assert client.get_experiment(deleted).lifecycle_stage == "deleted"
