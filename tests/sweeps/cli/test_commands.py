import json
import signal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import safetensors.numpy
from mlflow import MlflowClient

import sweeps
from rbm_core.data.published.built_in import bars_and_stripes
from tests.builders import clustered_rows, random_model
from tests.commands import (
    COMMAND,
    eventually,
    fetch,
    free_port,
    in_background,
    rbm_sweep,
    rbm_sweep_here,
)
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


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """One trial in the folder `one`, tracked in the default store."""
    home = tmp_path_factory.mktemp("trained")
    output = rbm_sweep(*ONE_TRIAL, "name=[bold]bars\x1b", "--out", "one", cwd=home).stdout
    return SimpleNamespace(home=home, output=output, sweep=sweeps.load(home / "one"))


@pytest.fixture(scope="module")
def ui(trained):
    """`rbm-sweep ui` on that store. At the end, SIGTERM has to end all of its processes."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with in_background(COMMAND, "ui", "--port", port, cwd=trained.home) as server:
        eventually(lambda: fetch(f"{url}/health"))
        yield SimpleNamespace(port=port, url=url)
        family = server.children(recursive=True)
        server.send_signal(signal.SIGTERM)
        assert psutil.wait_procs([server, *family], timeout=60)[1] == []


def test_train_then_evaluate(trained):
    assert "[bold]bars?: 1 of 1 trials" in trained.output
    assert "Best model: one/best/model.safetensors" in trained.output
    assert "rbm-sweep ui\n" in trained.output

    sweep = trained.sweep
    arrays = safetensors.numpy.load_file(sweep.best_model_path)
    exact = Enumerated(**arrays).log_likelihood(bars_and_stripes().values)
    [trial] = sweep.trials.itertuples()
    assert (trial.log_likelihood, trial.log_likelihood_method) == (pytest.approx(exact), "exact")
    assert exact > -8  # the untrained model has −11.09
    assert sweep.curves.set_index("epoch").log_likelihood[trial.peak_epoch] == pytest.approx(exact)
    output = rbm_sweep("evaluate", "one", "bars_and_stripes", cwd=trained.home).stdout
    assert f"log-likelihood: {exact:.3f} nats per row (exact)" in output


def test_the_ui_serves_the_default_store_and_refuses_a_port_in_use(trained, ui):
    assert "<title>MLflow</title>" in fetch(f"{ui.url}/")
    run_id = json.loads((trained.sweep.path / "sweep.json").read_text())["mlflow_run_id"]
    assert "best_peak_epoch" in fetch(f"{ui.url}/api/2.0/mlflow/runs/get?run_id={run_id}")
    assert "--port" in rbm_sweep("ui", "--port", ui.port, cwd=trained.home, status=2).stderr


def test_evaluate_takes_an_npz_model(workdir):
    model, (values, labels) = random_model(12, 5), clustered_rows(20)
    np.savez("m.npz", **model._asdict())
    pd.DataFrame(2 * values - 1).assign(label=labels).to_csv("d.csv", index=False)
    result = json.loads(rbm_sweep_here("evaluate", "m.npz", "d.csv", "--json").stdout)
    oracle = Enumerated(*model)
    assert result["log_likelihood"] == pytest.approx(oracle.log_likelihood(values))
    assert result["log_z"] == pytest.approx(oracle.log_z())
    assert (result["method"], result["stderr"]) == ("exact", 0)
    refusal = rbm_sweep_here("evaluate", "m.npz", "shifter", status=2).stderr
    assert "19 units" in refusal
    for method in ("ais", "reverse_ais"):
        output = rbm_sweep_here("evaluate", "m.npz", "d.csv", "--method", method, "--json")
        estimate = json.loads(output.stdout)
        assert (estimate["method"], estimate["estimators_disagree"]) == (method, None)
        assert estimate["log_z"] == pytest.approx(oracle.log_z(), abs=4 * estimate["stderr"])
    np.savez("large.npz", **random_model(40, 33)._asdict())
    too_large = rbm_sweep_here("evaluate", "large.npz", "d.csv", "--method=exact", status=2)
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
    assert "Training diverged" in result.stderr
    assert "none gave a model" in result.stdout
    assert "rbm-sweep init bars_and_stripes" in result.stdout
    assert "Best model" not in result.stdout
    assert not (tmp_path / "runs" / "mlflow.db").exists()


def test_a_sweep_of_a_csv_reaches_a_tracking_server(tmp_path, trained, ui):
    values, labels = clustered_rows(90)
    frame = pd.DataFrame(values).add_prefix("x").assign(label=np.array(["a", "b", "c"])[labels])
    frame.to_csv(tmp_path / "mine.csv", index=False)
    arguments = ["run", "mine.csv", "search={trials: 2, concurrency: 1}", "stop.max_epochs=100"]
    output = rbm_sweep(*arguments, cwd=tmp_path, env={"MLFLOW_TRACKING_URI": ui.url}).stdout
    assert output.strip().startswith("mine: 2 of 2 trials, ranked by validation_error")
    client = MlflowClient(f"sqlite:///{trained.home}/runs/mlflow.db")
    experiment = client.get_experiment_by_name("mine").experiment_id
    link = f"{ui.url}/#/experiments/{experiment}/runs?"
    assert output.splitlines()[-1].startswith(f"MLflow UI:  {link}")
    assert [run.info.status for run in client.search_runs([experiment])] == ["FINISHED"] * 3
    assert not (tmp_path / "runs" / "mlflow.db").exists()
    sent = {path.name for path in (trained.home / "runs/mlartifacts" / experiment).rglob("*")}
    assert {"report.html", "curve.parquet", "MLmodel", "classifier.safetensors"} <= sent


def test_a_server_that_is_down_costs_no_result(tmp_path):
    down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{free_port()}"}
    result = rbm_sweep(*ONE_TRIAL, "--out", "one", cwd=tmp_path, env=down)
    assert "can't be written to" in result.stderr
    assert "The sweep folder has everything" in result.stderr
    assert sweeps.load(tmp_path / "one").best_trial_id == 0
