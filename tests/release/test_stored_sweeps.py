"""The release's sweeps can still be worked on, in another place."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from tests.release.program import FIXTURES, command, inputs, printed_json

pytestmark = pytest.mark.usefixtures("study")


def is_as_written(name):
    return Path(name).read_bytes() == (FIXTURES / name).read_bytes()


def test_the_killed_sweep_goes_on_from_its_saved_state():
    saved = pd.read_parquet("interrupted/trials/1/curve.parquet")
    before = sweeps.load("interrupted").trials
    assert list(before.status) == ["finished", "unfinished"]

    sweep = sweeps.resume("interrupted", {"resources.cpus": 1}, trials=2, address=None)

    trials, curve = sweep.trials, sweep.curves.query("trial_id == 1").reset_index(drop=True)
    assert list(trials.status) == ["finished", "finished"]
    assert trials.iloc[0].dropna().to_dict() == before.iloc[0].dropna().to_dict()
    assert is_as_written("interrupted/trials/0/model.safetensors")
    assert is_as_written("interrupted/trials/0/curve.parquet")
    assert trials.restored_epoch[1] == saved.epoch.max() == 22_000
    # A trial that started again would measure other seconds, whatever else it repeated.
    pd.testing.assert_frame_equal(curve[saved.columns][: len(saved)], saved)
    assert list(curve.epoch) == list(range(0, 60_001, 2000))
    # The curve was climbing slowly. New weights would be two nats lower at the next point.
    for name in ("log_likelihood", "log_xi"):
        assert curve[name][len(saved)] == pytest.approx(saved[name].iloc[-1] + 0.08, abs=0.15)
    assert sweep.assessment["test_log_likelihood"]["method"] == "exact"
    assert json.loads(Path("interrupted/sweep.json").read_text())["ending"] == "complete"


@pytest.mark.parametrize("name", ["finished", "stack"])
@pytest.mark.parametrize("way", ["resume", "run"])
def test_a_sweep_that_has_ended_is_found_whole(name, way):
    """Anything that was taken for damaged or for changed would be made again, or refused."""
    before = printed_json("results", name)
    if way == "resume":
        command("resume", name, "tracking.uri=none")
    else:
        command("run", f"{name}.yaml", "tracking.uri=none", "--out", name, "--resume")
    assert printed_json("results", name) == before
    for path in [*Path(name).rglob("*.safetensors"), Path(name, "assessment.json")]:
        assert is_as_written(path)


@pytest.mark.parametrize("name", ["finished", "stack"])
def test_the_model_gives_the_test_predictions_that_the_sweep_stored(name):
    stored = pd.read_parquet(f"{name}/test_predictions.parquet")
    assert list(sweeps.Model(name).predict(inputs().iloc[stored.row])) == list(stored.winner)


@pytest.mark.parametrize("name", ["finished", "stack", "interrupted"])
def test_the_validation_rows_give_the_likelihood_that_the_sweep_stored(name):
    sweep = sweeps.load(name)
    found = printed_json("evaluate", name, "--split", "valid")["log_likelihood"]
    assert found == pytest.approx(sweep.trials.log_likelihood[sweep.best_trial_id], abs=1e-4)


def test_a_stacks_file_needs_nothing_beside_it():
    features = sweeps.Model("stack").transform(inputs())
    shutil.move("stack/best/model.safetensors", "alone.safetensors")
    shutil.rmtree("stack")
    shutil.rmtree("finished")
    np.testing.assert_array_equal(sweeps.Model("alone.safetensors").transform(inputs()), features)


def test_a_stored_trial_can_be_repeated():
    command("train", "finished/trials/1", "tracking.uri=none", "--out", "again")
    then, now = sweeps.load("finished"), sweeps.load("again")
    assert now.best_settings.items() >= then.best_settings.items()
    assert now.trials.seed[0] == then.trials.seed[1]


def test_a_stored_sweep_gets_a_report():
    assert command("report", "finished", "data.source=shapes.csv").strip() == "finished/report.html"
    assert "pixel_a" in Path("finished/report.html").read_text(encoding="utf-8")


def test_bad_input_raises_an_input_error_which_is_a_value_error():
    with pytest.raises(ValueError, match="nowhere") as raised:
        sweeps.load("nowhere")
    assert isinstance(raised.value, sweeps.InputError)
