import json
import signal
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import safetensors.numpy
from mlflow import MlflowClient

import sweeps
from rbm_core.data.published.built_in import bars_and_stripes
from sweeps.models.evaluation import EvaluationOptions, evaluate
from tests.builders import clustered_rows, random_model
from tests.commands import COMMAND, eventually, fetch, free_port, in_background, rbm_sweep
from tests.oracles import Enumerated

ONE_TRIAL = ["train", "bars_and_stripes", "trial.learning_rate=0.1", "trial.weight_decay=0"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "digits", "trial.lamda=1"], "Did you mean trial.lambda?"),
        (["run", "digits", "trial.lambda.low=5"], "trial.lambda: the range is reversed"),
        (["run", "digits", "data.source=gone.csv"], "gone.csv does not exist"),
        (["run", "gone.yaml"], "CONFIG: gone.yaml is not a local file"),
        (["run", "shifter", "trial.lambda=1"], "Set trial.lambda=0"),
        (["run", "shifter", "tracking.uri=mlruns"], "tracking.uri: mlruns"),
        (["run", "shifter", "--out", "ftp://host/x"], "--out: ftp://host/x can't be used"),
        (["run", "shifter", "--address", "127.0.0.1:1"], "--address: 127.0.0.1:1 can't be reached"),
        (["run", "~nobody-at-all/a.csv"], "does not exist"),
        (["train", "digits"], "takes no range"),
        (["results", "."], "not a sweep folder"),
        (["evaluate", "gone.npz", "digits"], "/gone.npz does not exist"),
        (["ui"], "mlflow.db does not exist"),
    ],
)
def test_bad_input_is_refused_before_anything_heavy_is_imported(tmp_path, arguments, message):
    result = rbm_sweep(*arguments, cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}, status=2)
    assert message in result.stderr
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"ray", "torch", "mlflow", "optuna", "numba"}
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_train_then_evaluate_then_open_the_ui(tmp_path):
    output = rbm_sweep(*ONE_TRIAL, "name=[bold]bars\x1b", "--out", "one", cwd=tmp_path).stdout
    assert "[bold]bars?: 1 of 1 trials" in output
    assert "Best model: one/best/model.safetensors" in output
    assert "rbm-sweep ui\n" in output

    sweep = sweeps.load(tmp_path / "one")
    arrays = safetensors.numpy.load_file(sweep.best_model_path)
    exact = Enumerated(**arrays).log_likelihood(bars_and_stripes().values)
    [trial] = sweep.trials.itertuples()
    assert (trial.log_likelihood, trial.log_likelihood_method) == (pytest.approx(exact), "exact")
    assert exact > -8  # the untrained model has −11.09
    assert sweep.curves.set_index("epoch").log_likelihood[trial.peak_epoch] == pytest.approx(exact)
    output = rbm_sweep("evaluate", "one", "bars_and_stripes", cwd=tmp_path).stdout
    assert f"log-likelihood: {exact:.3f} nats per row (exact)" in output

    port = free_port()
    run_id = json.loads((sweep.path / "sweep.json").read_text())["mlflow_run_id"]
    with in_background(COMMAND, "ui", "--port", port, cwd=tmp_path) as ui:
        page = eventually(lambda: fetch(f"http://127.0.0.1:{port}/"))
        assert "<title>MLflow</title>" in page
        assert "best_peak_epoch" in fetch(
            f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={run_id}"
        )
        assert "--port" in rbm_sweep("ui", "--port", port, cwd=tmp_path, status=2).stderr
        family = ui.children(recursive=True)
        ui.send_signal(signal.SIGTERM)
        assert psutil.wait_procs([ui, *family], timeout=60)[1] == []


def test_evaluate_takes_an_npz_model(tmp_path):
    model, (values, labels) = random_model(12, 5), clustered_rows(20)
    np.savez(tmp_path / "m.npz", **model._asdict())
    pd.DataFrame(2 * values - 1).assign(label=labels).to_csv(tmp_path / "d.csv", index=False)
    result = json.loads(rbm_sweep("evaluate", "m.npz", "d.csv", "--json", cwd=tmp_path).stdout)
    oracle = Enumerated(*model)
    assert result["log_likelihood"] == pytest.approx(oracle.log_likelihood(values))
    assert result["log_z"] == pytest.approx(oracle.log_z())
    assert (result["method"], result["stderr"]) == ("exact", 0)
    refusal = rbm_sweep("evaluate", "m.npz", "shifter", cwd=tmp_path, status=2).stderr
    assert "19 units" in refusal
    for method in ("ais", "reverse_ais"):
        estimate = evaluate(
            str(tmp_path / "m.npz"), str(tmp_path / "d.csv"), (), EvaluationOptions(method)
        )
        assert (estimate["method"], estimate["estimators_disagree"]) == (method, None)
        assert estimate["log_z"] == pytest.approx(oracle.log_z(), abs=4 * estimate["stderr"])
    np.savez(tmp_path / "large.npz", **random_model(40, 33)._asdict())
    too_large = rbm_sweep(
        "evaluate", "large.npz", "d.csv", "--method=exact", cwd=tmp_path, status=2
    )
    assert "the smaller one has 33" in too_large.stderr


def test_nothing_usable_is_a_failure(tmp_path):
    result = rbm_sweep(
        *ONE_TRIAL,
        "trial.learning_rate=1e9",
        "tracking.uri=none",
        cwd=tmp_path,
        status=1,
        env={"PYTHONIOENCODING": "ascii"},
    )
    assert "Lower trial.learning_rate" in result.stderr
    assert "Best model" not in result.stdout
    assert not (tmp_path / "runs" / "mlflow.db").exists()


def test_a_sweep_of_a_csv_reaches_a_tracking_server(tmp_path, store_uri):
    values, labels = clustered_rows(90)
    frame = pd.DataFrame(values).add_prefix("x").assign(label=np.array(["a", "b", "c"])[labels])
    frame.to_csv(tmp_path / "mine.csv", index=False)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    server = [sys.executable, "-m", "mlflow", "server", "--workers", 1, "--port", port]
    no_jobs = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with in_background(*server, "--backend-store-uri", store_uri, cwd=tmp_path, env=no_jobs):
        eventually(lambda: fetch(f"{url}/health"))
        arguments = ["run", "mine.csv", "search.trials=2", "stop.max_epochs=500"]
        output = rbm_sweep(*arguments, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": url}).stdout
    assert output.strip().startswith("mine: 2 of 2 trials, ranked by validation_error")
    assert output.splitlines()[-1].startswith(f"MLflow UI:  {url}/#/experiments/1/runs?")
    client = MlflowClient(store_uri)
    runs = client.search_runs([client.get_experiment_by_name("mine").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert not (tmp_path / "runs" / "mlflow.db").exists()
    sent = {path.name for path in (tmp_path / "mlartifacts").rglob("*")}
    assert {"report.html", "curve.parquet", "MLmodel", "classifier.safetensors"} <= sent


def test_a_server_that_is_down_costs_no_result(tmp_path):
    down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}"}
    result = rbm_sweep(*ONE_TRIAL, "--out", "one", cwd=tmp_path, env=down)
    assert "can't be written to" in result.stderr
    assert "The sweep folder has everything" in result.stderr
    assert sweeps.load(tmp_path / "one").best_trial_id == 0
