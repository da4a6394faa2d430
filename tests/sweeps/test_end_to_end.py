"""One real sweep on Ray, Optuna and MLflow, looked at from each side."""

import contextlib
import json
import math
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from mlflow import MlflowClient
from ray import tune
from ray._private.utils import get_num_cpus
from scipy.special import expit
from sklearn.datasets import load_digits

import sweeps
from rbm_core.data.coding.encoding import fixed_binarisation
from sweeps import api
from sweeps.config.loading import load_config
from tests.commands import rbm_sweep_here
from tests.oracles import tuned_svm
from tests.tracked import study_in, weights_in

TRIALS = 12  # the last two are TPE's own
SETTINGS = ["lambda", "k", "learning_rate", "weight_decay"]
# A short AIS and a small grid of SVMs, since scoring would otherwise take most of the time.
AIS_STEPS, CS, GAMMAS = 500, [1, 10], [0.5, 1]
OVERRIDES = [
    f"search.ais_steps={AIS_STEPS}",
    f"classifier={{c: {CS}, gamma: {GAMMAS}}}",
    f"search.trials={TRIALS}",
    "search.concurrency=2",
    "trial.lambda.low=0.5",
    "trial.lambda.high=1",
    "trial.learning_rate.low=0.1",
    "trial.weight_decay.high=1e-4",
    "tags.purpose=a test",
]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    home, grids, fit = tmp_path_factory.mktemp("swept"), [], tune.Tuner.fit
    with contextlib.chdir(home), pytest.MonkeyPatch.context() as patch:
        # Only to keep Tune's own account of the sweep.
        patch.setattr(tune.Tuner, "fit", lambda tuner: grids.append(fit(tuner)) or grids[0])
        sweep = sweeps.run("digits", OVERRIDES)
    client = MlflowClient(f"sqlite:///{home}/runs/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("digits").experiment_id])
    [parent] = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    children = sorted(
        (run for run in runs if run is not parent), key=lambda run: int(run.data.tags["trial_id"])
    )
    return SimpleNamespace(
        sweep=sweep,
        trials=pd.read_parquet(sweep.path / "trials.parquet").to_dict("records"),
        curves=pd.read_parquet(sweep.path / "curves.parquet"),
        tune=sorted(grids[0], key=lambda result: result.config["record"]["trial_id"]),
        study=study_in(sweep.path),
        client=client,
        parent=parent,
        children=children,
    )


def digits_in(sweep, split):
    values, labels = load_digits(return_X_y=True)
    chosen = pd.read_parquet(sweep.path / "split.parquet").query("split == @split").row
    return values[chosen] / 16, labels[chosen]


def test_each_trial_has_exactly_one_run_with_the_settings_that_optuna_chose(swept):
    assert swept.study.study_name == "digits"
    assert [int(run.data.tags["trial_id"]) for run in swept.children] == list(range(TRIALS))
    everywhere = zip(swept.trials, swept.children, swept.study.trials, swept.tune, strict=True)
    for trial, run, proposal, result in everywhere:
        assert sorted(proposal.params) == sorted(SETTINGS)
        for name, value in proposal.params.items():
            assert trial[name] == result.config["record"]["settings"][name] == value
            assert float(run.data.params[name]) == run.data.metrics[name] == value
        assert run.data.tags["mlflow.parentRunId"] == swept.parent.info.run_id
        assert (run.info.status, run.data.tags["purpose"]) == ("FINISHED", "a test")
    assert len({trial["seed"] for trial in swept.trials}) == TRIALS


def test_tune_optuna_and_mlflow_agree_on_every_score_and_on_the_best(swept):
    scores = [trial["validation_error"] for trial in swept.trials]
    assert [trial.value for trial in swept.study.trials] == scores
    assert [run.data.metrics["validation_error"] for run in swept.children] == scores
    assert [result.metrics["record"]["validation_error"] for result in swept.tune] == scores

    best = scores.index(min(scores))
    assert swept.sweep.best_trial_id == int(swept.parent.data.tags["best_trial_id"]) == best
    assert swept.parent.data.tags["best_run_id"] == swept.children[best].info.run_id
    assert (
        swept.study.best_value == swept.parent.data.metrics["best_validation_error"] == min(scores)
    )
    assert swept.parent.info.status == "FINISHED"
    own_file = swept.sweep.path / "trials" / str(best) / "model.safetensors"
    assert swept.sweep.best_model_path.read_bytes() == own_file.read_bytes()


def test_the_stopper_ended_the_trials_after_their_peaks(swept):
    for trial, run, result in zip(swept.trials, swept.children, swept.tune, strict=True):
        curve = swept.curves[swept.curves.trial_id == trial["trial_id"]].set_index("epoch")
        assert trial["stop_reason"] in ("xi_peak", "xi_plateau")
        assert trial["stop_reason"] == result.metrics["stop_reason"] == run.data.tags["stop_reason"]
        assured = (curve.log_xi - curve.log_likelihood_stderr).drop(0)
        assert trial["peak_epoch"] == assured.idxmax() == result.metrics["peak_epoch"]
        assert trial["peak_epoch"] < trial["last_epoch"] == curve.index[-1] < 2000


def test_mlflows_curves_are_the_folders_with_the_peak_and_the_last_point(swept):
    for trial, run in zip(swept.trials, swept.children, strict=True):
        curve = swept.curves[swept.curves.trial_id == trial["trial_id"]].set_index("epoch")
        names = list(curve.filter(regex="^log_(?!likelihood_method)"))
        assert {"log_xi", "log_likelihood"} <= set(names)
        for name in names:
            history = swept.client.get_metric_history(run.info.run_id, name)
            logged = {metric.step: metric.value for metric in history}
            assert len(logged) == len(history)
            assert {0, trial["peak_epoch"], trial["last_epoch"]} <= logged.keys()
            assert logged.items() <= curve[name].to_dict().items()
        assert run.data.metrics["peak_log_xi"] == curve.log_xi[trial["peak_epoch"]]
        assert (
            set(curve.log_likelihood_method)
            == {run.data.tags["log_likelihood_method"]}
            == {"tracker"}
        )
        assert (
            trial["log_likelihood_method"] == run.data.tags["peak_log_likelihood_method"] == "ais"
        )


def test_each_saved_model_gives_again_the_figures_logged_at_its_peak(swept):
    train, valid = digits_in(swept.sweep, "train"), digits_in(swept.sweep, "valid")
    x = fixed_binarisation(valid[0].astype(np.float32))
    for number, run in enumerate(swept.children):
        model = safetensors.numpy.load_file(swept.sweep.path / f"trials/{number}/model.safetensors")
        w, b, c = model["weights"].astype(float), model["visible_bias"], model["hidden_bias"]
        chosen = [[run.data.metrics[f"classifier_{name}"]] for name in ("c", "gamma")]
        features = [expit(rows @ w + c) for rows, _ in (train, valid)]
        error = tuned_svm(features[0], train[1], features[1], valid[1], *chosen)[0]
        # The order of the classes can decide a tied vote.
        assert run.data.metrics["validation_error"] == pytest.approx(error, abs=1.01 / len(x))
        inputs = expit(x @ w + c) @ w.T + b
        reconstruction = -np.logaddexp(0, np.where(x, -inputs, inputs)).sum(1).mean()
        assert run.data.metrics["peak_log_reconstruction"] == pytest.approx(
            reconstruction, abs=1e-4
        )


def test_evaluate_gives_the_best_trials_likelihood_again(swept, tmp_path):
    np.save(tmp_path / "valid.npy", 16 * digits_in(swept.sweep, "valid")[0])
    as_in_a_trial = ["--method", "ais", "--chains", 128, "--steps", AIS_STEPS, "--json"]
    output = rbm_sweep_here("evaluate", swept.sweep.path, tmp_path / "valid.npy", *as_in_a_trial)
    assert "AIS: 0%" in output.stderr
    result, logged = json.loads(output.stdout), swept.parent.data.metrics
    assert result["method"] == "ais"
    assert result["log_likelihood"] == pytest.approx(logged["best_peak_log_likelihood"], abs=1e-9)
    assert result["stderr"] == pytest.approx(logged["best_peak_log_likelihood_stderr"], abs=1e-9)
    assert load_config("digits").search.ais_steps == 10_000  # which the docs give for --steps


def test_log_z_belongs_to_the_model_whatever_the_rows(swept, tmp_path):
    np.save(tmp_path / "one.npy", digits_in(swept.sweep, "test")[0][:1])
    options = ["--chains", 128, "--steps", 1000, "--json"]
    one, every = (
        json.loads(rbm_sweep_here("evaluate", swept.sweep.path, rows, *options).stdout)
        for rows in (tmp_path / "one.npy", "digits")
    )
    assert (one["rows"], every["rows"]) == (1, 1797)
    assert one["ais"]["log_z"] == every["ais"]["log_z"]
    noise = 3 * math.hypot(every["ais"]["stderr"], every["reverse_ais"]["stderr"])
    assert every["reverse_ais"]["log_z"] == pytest.approx(every["log_z"], abs=max(0.3, noise))


def test_the_raw_input_baseline(swept):
    train, valid = digits_in(swept.sweep, "train"), digits_in(swept.sweep, "valid")
    error = tuned_svm(*train, *valid, CS, GAMMAS)[0]
    assert swept.parent.data.metrics["raw_input_validation_error"] == pytest.approx(error)


def test_train_makes_the_same_trial_without_ray(swept, tmp_path):
    trial = swept.trials[0]
    fixed = [f"trial.{name}={trial[name]!r}" for name in SETTINGS]
    rbm_sweep_here(
        "train", swept.sweep.path / "sweep.yaml", *fixed, "tracking.uri=none", "--out", tmp_path
    )
    [again] = sweeps.load(tmp_path).trials.to_dict("records")
    assert (
        pd.Series(again).drop("seconds").dropna().equals(pd.Series(trial).drop("seconds").dropna())
    )


def test_train_repeats_any_trial_from_its_record(swept, tmp_path):
    stored = swept.sweep.path / "trials" / str(TRIALS - 1)
    again = api.train(stored, ["tracking.uri=none"], tmp_path)
    ours, theirs = again.trials.iloc[0], swept.sweep.trials.iloc[-1]
    assert ours.drop(["seconds", "trial_id"]).equals(theirs.drop(["seconds", "trial_id"]))
    assert weights_in(again.best_model_path) == weights_in(stored / "model.safetensors")


def test_two_workers_shared_all_the_trials(swept):
    assert len({result.metrics["pid"] for result in swept.tune}) == min(2, get_num_cpus())


def test_results_ranks_the_trials(swept):
    [summary] = json.loads(rbm_sweep_here("results", swept.sweep.path, "--json").stdout)
    expected = sorted(swept.trials, key=lambda trial: trial["validation_error"])
    assert [t["trial_id"] for t in summary["trials"]] == [t["trial_id"] for t in expected]
    lines = rbm_sweep_here("results", swept.sweep.path).stdout.splitlines()
    rows = [line.split() for line in lines if " AIS " in line and "%" in line]
    assert [row[:2] for row in rows] == [
        [str(trial["trial_id"]), f"{trial['validation_error']:.2%}"] for trial in expected
    ]
