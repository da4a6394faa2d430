import contextlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from PIL import Image
from scipy.special import expit
from scipy.stats import chisquare
from typer.testing import CliRunner

import sweeps
from rbm_core.data.coding.encoding import Coding
from rbm_core.stored.model_file import StoredModel, model_bytes
from sweeps import api
from sweeps.cli import commands
from sweeps.planning.in_memory_data import as_files
from sweeps.planning.plan import plan_sweep
from tests.builders import clustered_rows, hidden_mode, random_model
from tests.oracles import Enumerated

X, Y = clustered_rows(150, 6)
FRAME = pd.DataFrame(2 * X.astype(int) - 1, columns=["=a", *"bcdef"]).assign(
    town=np.array(["x", "-y"])[np.arange(150) % 2],
    name=[f"p{n}" for n in range(150)],
    kind=np.array(["cat", "=1+1", "dog"])[Y],
)
SETTINGS = ["data.label=kind", "data.one_hot=town", "trial.hidden_units=4", "tracking.uri=none"]
SETTINGS += ["stop={xi: none, max_epochs: 200}", "search.assess=true"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with contextlib.chdir(home := tmp_path_factory.mktemp("trained")):
        FRAME.to_csv("d.csv", index=False)
        api.train("d.csv", SETTINGS, "out")
    return home


@pytest.fixture(autouse=True)
def _home(trained, workdir):
    shutil.copytree(trained, workdir, dirs_exist_ok=True)


def command(*arguments):
    return CliRunner().invoke(commands.app, list(map(str, arguments)), catch_exceptions=False)


def saved(layers, coding=None):
    arrays = [tuple(np.asarray(tensor) for tensor in layer) for layer in layers]
    Path("m.safetensors").write_bytes(
        model_bytes(StoredModel(arrays[-1], coding, below=tuple(arrays[:-1])))
    )
    return "m.safetensors"


def chances_seen(rows, states):
    return (rows[:, None] == states).all(2).sum(0)


@pytest.mark.parametrize("start", ["data", "noise"])
def test_samples_follow_the_models_exact_distribution(start):
    model, oracle = saved([layer := random_model(4, 3)]), Enumerated(*layer)
    np.save("start.npy", np.eye(4))
    options = ["-n", 5000, "--steps", 30, "--start", start, "--data", "start.npy"]
    assert "Warning" not in command("sample", model, *options, "--out", "s.npy").stderr
    seen = chances_seen(np.load("s.npy"), oracle.x)
    assert chisquare(seen, 5000 * oracle.chances()).pvalue > 1e-3


def test_a_stack_is_sampled_from_its_top_downwards():
    lower, top = random_model(3, 2, seed=1), Enumerated(*(upper := random_model(2, 2, seed=2)))
    command("sample", saved([lower, upper]), "-n", 5000, "--steps", 30, "--out", "s.npy")
    on, states = (
        expit(top.x @ lower.weights.numpy().T + lower.visible_bias.numpy()),
        Enumerated(*lower).x,
    )
    chances = top.chances() @ np.where(states, on[:, None], 1 - on[:, None]).prod(2)
    assert chisquare(chances_seen(np.load("s.npy"), states), 5000 * chances).pvalue > 1e-3


def test_chains_that_have_not_mixed_are_warned_of():
    np.save("start.npy", np.zeros((5, 40)))
    output = command("sample", saved([hidden_mode()[0]]), "--data", "start.npy", "--steps", 50)
    assert "chains from data and from noise disagree after 50 steps" in output.stderr
    assert set(output.stdout) == set("0,\n")


def test_samples_have_the_datas_own_coding_and_follow_the_seed():
    first, again, other = (
        command("sample", "out", "--seed", seed, "--steps", 20).stdout for seed in (1, 1, 2)
    )
    assert first == again != other
    rows = pd.read_csv(io.StringIO(first))
    assert (list(rows), len(rows)) == (["'=a", *"bcdef", "town"], 100)
    assert (set(rows.b), set(rows.town)) == ({-1, 1}, {"x", "'-y"})
    frame = sweeps.load("out").best_model.sample(steps=20, seed=1)
    assert frame.b.equals(rows.b)
    assert set(frame.town) == {"x", "-y"}


def test_an_image_grid_shows_the_rows():
    model = saved([random_model(6, 2)], Coding(6, (0, 255), "sample", shape=(2, 3)))
    for out in ("s.png", "s.npy"):
        command("sample", model, "-n", 4, "--steps", 5, "--out", out)
    first = np.asarray(Image.open("s.png"))[3:39:18, 3:57:18]
    assert first.tolist() == np.load("s.npy")[0].reshape(2, 3).tolist()
    with pytest.raises(sweeps.InputError, match="not images"):
        command("sample", "out", "--out", "s.png")


def test_features_are_the_hidden_means_beside_the_ids_and_labels():
    model = sweeps.Model("out")
    expected = expit(
        np.c_[X, FRAME.town == "-y", FRAME.town == "x"] @ model.weights + model.hidden_bias
    )
    FRAME.iloc[:, ::-1].to_csv("later.csv", index=False)
    command("features", "out", "later.csv", "--out", "f.parquet")
    found, text = (
        pd.read_parquet("f.parquet"),
        pd.read_csv(io.StringIO(command("features", "out", "d.csv").stdout)),
    )
    for hidden in (
        found.iloc[:, 2:],
        text.iloc[:, 2:],
        model.transform(FRAME),
        model.transform("d.csv"),
    ):
        assert np.asarray(hidden) == pytest.approx(expected, abs=1e-6)
    assert (list(found.id), list(found.label)) == (list(FRAME.name), list(FRAME.kind))
    assert set(text.label) == {"cat", "'=1+1", "dog"}
    command("features", "out", "--split", "test", "--out", "t.parquet")
    test = pd.read_parquet("t.parquet")
    assert test.filter(like="h").to_numpy() == pytest.approx(expected[test.row], abs=1e-6)
    assert list(test.id) == list(FRAME.name[test.row])
    with pytest.warns(UserWarning, match="such as 'z' in column 'town'"):
        model.transform(FRAME.assign(town="z"))


@pytest.mark.parametrize("out", ["d.csv", "out/split.parquet"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["features", "out", "d.csv"],
        ["features", "out", "--split=test"],
        ["sample", "out/best/model.safetensors"],
    ],
)
def test_no_output_replaces_the_sweeps_data_or_tables(trained, arguments, out):
    for name in ("sweep.json", "sweep.yaml"):  # as if it had been made here
        Path("out", name).write_text(
            Path("out", name).read_text().replace(str(trained), str(Path.cwd()))
        )
    with pytest.raises(sweeps.InputError, match="this command's own input"):
        command(*arguments, "--out", out)


def test_a_split_gets_the_score_that_the_sweep_gave_it():
    sweep, loose = sweeps.load("out"), shutil.copy("out/best/model.safetensors", "m.safetensors")
    expected = {
        "valid": sweep.trials.log_likelihood[0],
        "test": sweep.assessment["test_log_likelihood"]["value"],
    }
    for split, score in expected.items():
        for named in ["out"], ["out/best/model.safetensors"], [loose, "out"], ["out", "d.csv"]:
            result = json.loads(command("evaluate", *named, "--split", split, "--json").stdout)
            assert (result["rows"], result["log_likelihood"]) == (30, pytest.approx(score))
    with pytest.raises(sweeps.InputError, match="lies in no sweep folder"):
        command("evaluate", loose, "--split", "test")
    with pytest.raises(sweeps.InputError, match="give a data file, or --split"):
        command("evaluate", "out")


@pytest.mark.parametrize("method", ["svm", "nystroem", "logistic"])
def test_the_stored_classifier_makes_the_test_predictions(method):
    sweep = api.train("d.csv", [*SETTINGS, f"classifier.method={method}"], "new")
    stored = pd.read_parquet("new/test_predictions.parquet")
    assert list(sweep.best_model.predict(FRAME.iloc[stored.row])) == list(stored.winner)
    shutil.copy(saved([random_model(8, 4)]), "new/best/model.safetensors")
    assert sweep.best_model.classes is None  # that classifier is another model's


def test_results_compares_sweeps_and_says_which_can_be():
    api.train("d.csv", [*SETTINGS, "data.split.seed=1"], "other")
    shutil.copytree("out", "same")
    table = command("results", "out", "other", "same").stdout.partition("side by side")[2]
    assert [line.split()[:2] for line in table.splitlines()[3:6]] == [
        ["out", "A"],
        ["other", "B"],
        ["same", "A"],
    ]
    assert f"{sweeps.load('other').trials.log_likelihood[0]:.3f}" in table
    assert "Only sweeps with the same letter" in table


@pytest.mark.parametrize(
    "kind",
    [
        np.asarray,
        pd.DataFrame,
        torch.tensor,
        scipy.sparse.csr_array,
        np.ndarray.tolist,
        lambda x: pd.DataFrame(x).add_prefix("u"),
    ],
)
def test_rows_in_memory_are_the_rows_of_their_file(kind):
    np.savez("d.npz", x=X, y=Y)
    with as_files(kind(X), pd.Series(Y.astype(str))) as (source, naming, _):
        assert plan_sweep(source, naming).fingerprint == plan_sweep("d.npz").fingerprint


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (X, ["a", None] * 75, "row 1 has a missing value"),
        (X, Y[1:], "the labels in the given data.label are 149"),
        (np.where(X, np.nan, 0), None, "the given data.source, row .* the value is missing"),
        ([[0, 1], [1]], None, "Give rows of one length"),
    ],
)
def test_bad_rows_in_memory(rows, labels, message):
    with pytest.raises(sweeps.InputError, match=message):
        sweeps.run(rows, labels=labels)
