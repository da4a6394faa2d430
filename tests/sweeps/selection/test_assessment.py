"""Real labelled sweeps on one Ray, with their figures worked out again from the stored files."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from safetensors.numpy import load_file
from scipy.special import expit

import sweeps
from rbm_core.classifiers.intervals import error_difference, error_rate
from rbm_core.data.coding.encoding import fixed_binarisation
from sweeps import api
from sweeps.console.display import plain_console
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.results.leaderboard import print_leaderboard, summary
from sweeps.selection import assessment_worker
from sweeps.tune.ray_connection import connected_to_ray
from tests.builders import labelled_frame
from tests.oracles import Enumerated, tuned_svm
from tests.tracked import study_in

TRIAL = {"hidden_units": 6, "learning_rate": {"low": 0.1, "high": 0.5}, "k": [2, 4]}
FIXED = {"hidden_units": 6, "learning_rate": 0.3, "lambda": 1}


def config(folder, trial=TRIAL, data=None, **search):
    return {
        "data": {"source": str(folder / "d.csv")} | (data or {}),
        "trial": trial,
        "stop": {"every": 10, "max_epochs": 60},
        "search": search,
        "tracking": {"uri": "none"},
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labelled")
    labelled_frame(400).to_csv(folder / "d.csv", index=False)
    with connected_to_ray(None):
        yield folder


def searched(folder, out):
    """Run a sweep with reruns. It has 12 trials, since TPE's first ten are random."""
    trial = TRIAL | {"lambda": {"low": 0.2, "high": 2}, "pairs": ["nearest", "all", "hard"]}
    search = {"trials": 12, "concurrency": 1, "rerun": {"top": 3, "seeds": 2}}
    return sweeps.run(config(folder, trial, **search), out=out)


@pytest.fixture(scope="module")
def swept(home):
    sweep, frame = searched(home, home / "out"), labelled_frame(400)
    split = pd.read_parquet(sweep.path / "split.parquet").split
    rows = {name: frame[split == name] for name in ("train", "valid", "test")}
    return SimpleNamespace(sweep=sweep, frame=frame, **rows)


def expected_from(model_path, train, valid, test):
    """The oracle's error, C and γ, and its test predictions."""

    def features(frame):
        x = frame.drop(columns="label").to_numpy()
        if model_path is None:
            return x
        model = load_file(model_path)
        return expit(x @ model["weights"] + model["hidden_bias"])

    numbers, names = pd.factorize(train.label)
    *choice, predict = tuned_svm(
        features(train), numbers, features(valid), names.get_indexer(valid.label)
    )
    return choice, np.asarray(names[predict(features(test))])


@pytest.mark.parametrize("role", ["winner", "lambda_0", "raw_input"])
def test_each_figure_follows_from_the_stored_model(swept, role):
    sweep, truth = swept.sweep, swept.test.label.to_numpy()
    control = sweep.path / "lambda-0" / str(sweep.best_trial_id) / "model.safetensors"
    model = {"winner": sweep.best_model_path, "lambda_0": control, "raw_input": None}[role]
    choice, predictions = expected_from(model, swept.train, swept.valid, swept.test)
    figures, saved = (
        sweep.assessment[role],
        pd.read_parquet(sweep.path / "test_predictions.parquet"),
    )
    assert [figures["validation_error"]["value"], figures["c"], figures["gamma"]] == choice
    assert (list(saved.row), list(saved.label)) == (list(swept.test.index), list(truth))
    assert list(saved[role]) == list(predictions)
    assert 0 < figures["test_error"]["value"] < 0.6
    assert figures["test_error"] == error_rate(predictions != truth)._asdict()
    if role != "winner":
        change = error_difference(saved.winner.to_numpy() != truth, predictions != truth)
        assert figures["winner_less_this"] == change._asdict()


def test_the_control_is_the_winner_but_for_lambda(swept):
    number = str(swept.sweep.best_trial_id)
    winner, control = (
        json.loads((swept.sweep.path / subfolder / number / "trial.json").read_text())
        for subfolder in ("trials", "lambda-0")
    )
    assert winner["settings"]["lambda"] > 0
    assert control["settings"] == winner["settings"] | {"lambda": 0}
    assert (control["seed"], control["status"]) == (winner["seed"], "finished")


def test_the_winners_likelihood_on_the_test_rows(swept):
    model = load_file(swept.sweep.best_model_path)
    oracle = Enumerated(model["weights"], model["visible_bias"], model["hidden_bias"])
    x = fixed_binarisation(swept.test.drop(columns="label").to_numpy(np.float32))
    assert swept.sweep.assessment["test_log_likelihood"] == {
        "value": pytest.approx(oracle.log_likelihood(x)),
        "stderr": pytest.approx(oracle.free_energy(x).std(ddof=1) / len(x) ** 0.5),
        "method": "exact",
        "is_checked": True,
    }


def test_the_leaders_are_rerun_on_fresh_seeds_and_those_choose(swept):
    trials, path = swept.sweep.trials, swept.sweep.path
    leaders = trials.sort_values("validation_error", kind="stable")[:3]
    reruns = pd.DataFrame(json.loads(p.read_text()) for p in path.glob("rerun-*/*/trial.json"))
    assert (len(trials), len(reruns), reruns.seed.nunique()) == (12, 6, 2)
    assert not set(reruns.seed) & set(trials.seed)
    means = reruns.groupby("trial_id").validation_error.mean()
    assert trials.rerun_validation_error.dropna().to_dict() == pytest.approx(means.to_dict())
    assert set(means.index) == set(leaders.trial_id)
    assert swept.sweep.best_trial_id == means.round(12).idxmin()
    own = path / "trials" / str(swept.sweep.best_trial_id) / "model.safetensors"
    assert swept.sweep.best_model_path.read_bytes() == own.read_bytes()
    assert trials.k.isna().tolist() == (trials.pairs == "all").tolist()


def test_corrupting_the_test_rows_changes_nothing_but_the_test_figures(swept, tmp_path):
    frame, units = swept.frame.copy(), swept.frame.columns[:-1]
    frame.loc[swept.test.index, units] = 1 - frame.loc[swept.test.index, units]
    frame.to_csv(tmp_path / "d.csv", index=False)
    clean, corrupted = swept.sweep, searched(tmp_path, tmp_path / "out")
    for table in ("trials", "curves"):
        tables = (getattr(sweep, table).drop(columns="seconds") for sweep in (clean, corrupted))
        pd.testing.assert_frame_equal(*tables, check_exact=True)
    np.testing.assert_equal(*(load_file(sweep.best_model_path) for sweep in (clean, corrupted)))
    for role in ("winner", "lambda_0", "raw_input"):
        before, after = clean.assessment[role], corrupted.assessment[role]
        assert all(before[key] == after[key] for key in ("c", "gamma", "validation_error"))
        assert after["test_error"]["low"] > before["test_error"]["high"]


def test_a_test_files_labels_reach_nothing_else_and_an_unseen_class_is_an_error(home, tmp_path):
    found, test = [], labelled_frame(60, seed=1)
    for name, labels in ("clean", test.label), ("new", test.label.where(test.index >= 30, "new")):
        test.assign(label=labels).to_csv(tmp_path / f"{name}.csv", index=False)
        settings = config(home, FIXED, {"test": str(tmp_path / f"{name}.csv")}, assess=True)
        found.append(api.train(settings, (), str(tmp_path / name)))
    pd.testing.assert_frame_equal(*(sweep.trials.drop(columns="seconds") for sweep in found))
    clean, new = (pd.read_parquet(sweep.path / "test_predictions.parquet") for sweep in found)
    assert (clean.winner == new.winner).all()
    wrong = 30 + (clean.winner != clean.label)[30:].sum()
    assert found[1].assessment["winner"]["test_error"]["value"] == wrong / 60


def test_every_cell_of_a_table_gets_the_same_settings_and_seeds(home, swept, capsys):
    trial = TRIAL | {"lambda": [1, 0, "inf"], "batch_size": [16, 32]}
    sweep = sweeps.run(config(home, trial, method="table", per_cell=3), out=home / "table")
    trials = sweep.trials
    cells = trials.groupby(["lambda", "k"])
    assert list(cells.groups) == [(0, 2), (1, 2), (1, 4), (np.inf, 2), (np.inf, 4)]
    shared = [rows[["seed", "learning_rate", "batch_size"]].values.tolist() for _, rows in cells]
    assert all(own == shared[0] for own in shared)
    assert [len(set(column)) for column in zip(*shared[0], strict=True)] == [3, 3, 2]

    listed = sweep.assessment["cells"]
    assert [cell["trial_id"] for cell in listed] == list(cells.validation_error.idxmin())
    saved = pd.read_parquet(sweep.path / "test_predictions.parquet")
    for cell in listed:
        model = sweep.path / "trials" / str(cell["trial_id"]) / "model.safetensors"
        _, predictions = expected_from(model, swept.train, swept.valid, swept.test)
        assert list(saved[f"trial_{cell['trial_id']}"]) == list(predictions)
        assert cell["test_error"]["value"] == np.mean(predictions != saved.label)
        change = cell["test_error"]["value"] - listed[0]["test_error"]["value"]
        assert (cell["less_lambda_0"] or {"value": 0})["value"] == pytest.approx(change)
    # The winner's round has a trial at λ = 0 already.
    assert sweep.assessment["lambda_0"]["trial_id"] == sweep.best_trial_id // 5 * 5
    assert not (sweep.path / "lambda-0").exists()
    print_leaderboard(plain_console(), SweepFolder(sweep.path))
    assert "The test error of each cell's best trial" in capsys.readouterr().out


def test_two_objectives_give_a_pareto_front(home, store_uri, capsys):
    trial = TRIAL | {"lambda": {"low": 0.1, "high": 8, "log": True}, "learning_rate": [0.3, 1e6]}
    objectives = ["log_likelihood", "validation_error"]
    settings = config(home, trial, objective=objectives, trials=14, concurrency=1)
    sweep = sweeps.run(settings, [f"tracking.uri={store_uri}"], out=home / "pareto")
    trials, folder = sweep.trials, SweepFolder(sweep.path)
    assert set(trials.status) == {"finished", "diverged"}
    front = {trial.number for trial in study_in(sweep.path).best_trials}
    assert set(trials.trial_id[trials.pareto]) == front
    assert len(front) > 1
    assert sweep.best_trial_id == trials.log_likelihood.idxmax()
    print_leaderboard(plain_console(), folder)
    assert "The Pareto front" in capsys.readouterr().out
    assert json.dumps(summary(folder), allow_nan=False)

    client, manifest = MlflowClient(store_uri), folder.read_manifest()
    runs = client.search_runs([manifest["mlflow_experiment_id"]], "tags.kind = 'trial'")
    assert len(runs) == 14
    assert {int(r.data.tags["trial_id"]) for r in runs if "trial_pareto" in r.data.tags} == front
    logged = client.get_run(manifest["mlflow_run_id"]).data.metrics
    for role, prefix in ("winner", ""), ("lambda_0", "lambda_0_"), ("raw_input", "raw_input_"):
        names = [f"{prefix}test_error{end}" for end in ("", "_low", "_high")]
        assert [logged[name] for name in names] == [*sweep.assessment[role]["test_error"].values()]


@pytest.mark.parametrize(
    ("data", "assess", "roles"),
    [({}, None, ["raw_input"]), ({"split": {"test": 0}}, True, ["lambda_0", "raw_input"])],
    ids=["train leaves the test rows alone", "there are none"],
)
def test_without_test_rows_the_baselines_are_on_validation_rows(
    home, tmp_path, capsys, data, assess, roles
):
    sweep = api.train(config(home, FIXED, data, assess=assess), (), str(tmp_path / "out"))
    found = sweep.assessment
    assert [role for role in ("lambda_0", "raw_input") if role in found] == roles
    assert (found["test_rows"], found["winner"]["test_error"]) == (0, None)
    assert found["winner"]["validation_error"]["value"] == sweep.trials.validation_error[0]
    assert not (sweep.path / "test_predictions.parquet").exists()
    print_leaderboard(plain_console(), SweepFolder(sweep.path))
    assert "test rows" not in capsys.readouterr().out


@pytest.mark.parametrize("method", ["logistic", "nystroem"])
def test_the_other_classifiers_serve_trials_and_baselines_alike(home, tmp_path, capsys, method):
    settings = config(home, FIXED, assess=True)
    sweep = api.train(settings, [f"classifier.method={method}"], str(tmp_path / "out"))
    found = sweep.assessment
    assert found["winner"]["validation_error"]["value"] == sweep.trials.validation_error[0]
    assert (found["raw_input"]["gamma"] is None) == (method == "logistic")
    print_leaderboard(plain_console(), SweepFolder(sweep.path))
    assert ("stands in for the SVM" in capsys.readouterr().out) == (method == "nystroem")


def test_a_failed_assessment_costs_no_trial(home, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setattr(assessment_worker, "tune", fail)
    sweep = api.train(config(home, FIXED, assess=True), (), str(tmp_path / "out"))
    assert "the winner could not be assessed (no room)" in capsys.readouterr().err
    assert (sweep.assessment, sweep.best_trial_id) == (None, 0)
