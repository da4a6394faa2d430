"""Samples and their scores through the commands, on models whose modes have known weights."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

import sweeps
from rbm_core.stored.model_file import model_bytes, read_model
from sweeps.api import train
from tests.builders import rows_of_two_modes, two_modes
from tests.commands import rbm_sweep_here
from tests.oracles import log_z_of_equal_units
from tests.tracked import runs_in

QUICK = ["stop={max_epochs: 300, every: 100}", "search.ais_steps=200", "search.recheck=0"]


def saved(model, name):
    np.savez(name, **{key: tensor.numpy() for key, tensor in model._asdict().items()})
    return name


def share_on(*options):
    result = rbm_sweep_here("sample", "model.npz", "-n", "1000", "--out", "drawn.npy", *options)
    return np.load("drawn.npy").mean(), result.stderr


def fidelity(*arguments):
    return json.loads(rbm_sweep_here("fidelity", *arguments, "--json").stdout)


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.fixture
def half_and_half(workdir):
    np.save("rows.npy", rows_of_two_modes(400).numpy())


@pytest.fixture
def images(workdir):
    """Noisy 5×6 images in two far clusters, of 70% and 30%."""
    flips = np.random.default_rng(0).random((1000, 5, 6)) < 0.1
    np.save("images.npy", (np.arange(1000) < 300)[:, None, None] ^ flips)
    trial = {
        "sampler": "ptt",
        "balanced": True,
        "hidden_units": 26,
        "centered": True,
        "averaging": 1000,
    }
    return {"data": {"source": "images.npy"}, "trial": trial}


def test_samples_have_the_models_weights_and_chains_from_data_are_doubted(half_and_half):
    saved(two_modes(share=0.9), "model.npz")
    assert share_on("--steps", "100")[0] == pytest.approx(0.9, abs=0.03)
    share, said = share_on("--steps", "100", "--data", "rows.npy")
    assert share == pytest.approx(0.5, abs=0.05)
    assert "from data and from the model's ladder disagree" in said


def test_evaluate_gives_no_likelihood_above_its_own_bound(half_and_half):
    model = two_modes(share=1 - 1e-12)
    arguments = saved(model, "model.npz"), "rows.npy", "--steps", "200", "--json"
    for method in "auto", "ais", "reverse_ais":
        found = json.loads(rbm_sweep_here("evaluate", *arguments, "--method", method).stdout)
        assert found["log_z"] == pytest.approx(log_z_of_equal_units(*model), abs=0.4)
        assert found["at_most"] is None or found["log_likelihood"] <= found["at_most"]
    assert (found["method"], found["estimators_disagree"]) == ("floor", True)


def test_a_model_or_a_file_of_samples_is_judged_by_the_weights_of_its_modes(workdir):
    np.save("rows.npy", (np.arange(400) < 120)[:, None].repeat(40, 1))
    good, bad = (saved(two_modes(share=share), f"{share}.npz") for share in (0.3, 0.7))
    assert codes(fidelity(good, "rows.npy", "--steps", "50")) == []
    found = fidelity(bad, "rows.npy", "--steps", "50")
    assert codes(found) == ["samples_unlike_data"]
    assert found == sweeps.Model(bad).fidelity(np.load("rows.npy"), steps=50)
    rbm_sweep_here("sample", bad, "--steps", "50", "-n", "500", "--out", "drawn.csv")
    gap = fidelity("drawn.csv", "rows.npy")["scores"]["cluster_gap"]
    assert gap["samples"] == pytest.approx(0.4, abs=0.06)
    assert (
        "Warning: The samples differ" in rbm_sweep_here("fidelity", "drawn.csv", "rows.npy").stdout
    )


def test_too_few_rows_are_refused(workdir):
    np.save("few.npy", rows_of_two_modes(12).numpy())
    with pytest.raises(sweeps.InputError, match="12 rows are too few"):
        sweeps.Model(saved(two_modes(), "model.npz")).fidelity("few.npy")


def test_the_winner_keeps_its_ladder_and_has_its_samples_scored_everywhere(images, store_uri):
    sweep = train(images, [*QUICK, f"tracking.uri={store_uri}"], "out")
    [entry] = json.loads(rbm_sweep_here("results", "out", "--json").stdout)
    scores = entry["fidelity"]["scores"]
    assert entry["fidelity"]["warnings"] == []
    [run] = runs_in(store_uri, "sweep")
    assert run.data.metrics["fidelity_means_rmse_real"] == scores["means_rmse"]["real"]
    assert (
        f"fidelity is {entry['fidelity']['fidelity']:.2f}"
        in (sweep.path / "report.html").read_text()
    )
    assert (sweep.curves.log_likelihood_stderr > 0).all()

    whole_file = fidelity("out", "images.npy", "--steps", "50")
    assert (whole_file["copies_sought_in"], whole_file["rows"]) == ("training_rows", 200)
    assert "no_held_out_rows" in codes(fidelity("out", "--split", "train", "--steps", "50"))

    alone = sweep.best_model_path.rename("alone.safetensors")
    result = rbm_sweep_here("sample", str(alone), "-n", "1000", "--steps", "50", "--out", "x.npy")
    assert "Warning" not in result.stderr
    assert np.load("x.npy").shape == (1000, 5, 6)
    assert (np.load("x.npy").mean((1, 2)) > 0.5).mean() == pytest.approx(0.3, abs=0.06)

    stored = read_model(alone)
    assert set(load_file(alone)) == {"weights", "visible_bias", "hidden_bias"}
    alone.write_bytes(model_bytes(replace(stored, ladder=(*stored.ladder[:2], np.ones(1)))))
    with pytest.raises(sweeps.InputError, match="ladder"):
        sweeps.Model(alone)


def test_a_search_for_fidelity_prefers_the_model_that_weighs_the_clusters(images):
    search = ["trial.sampler=pcd", "trial.balanced=[false, true]", "search.method=grid"]
    search += ["search.objective=fidelity"]
    sweep = sweeps.run(
        images, [*search, *QUICK, "search.concurrency=1", "tracking.uri=none"], out="out"
    )
    assert sweep.best_settings["balanced"]
    assert sweep.trials.fidelity[0] < 0.5 < sweep.trials.fidelity[1]
    assert "ranked by fidelity" in rbm_sweep_here("results", "out").stdout
    assert sweep.path.joinpath("report.html").is_file()


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("search.prune=true", "no curve shows fidelity"),
        ("data.split.valid=10", "20 validation rows"),
        ("search.objective=[fidelity, log_likelihood, validation_error]", "two objectives"),
    ],
)
def test_a_search_for_fidelity_is_refused_where_it_has_no_meaning(images, override, said):
    with pytest.raises(sweeps.InputError, match=said):
        sweeps.run(images, ["search.objective=fidelity", override], out="out")
