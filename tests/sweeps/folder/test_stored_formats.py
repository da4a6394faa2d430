"""What a release has stored must open, whole, for ever. Never regenerate these folders."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import sweeps
from sweeps.folder.sweep_folder import FORMAT_VERSION
from sweeps.models.evaluation import evaluate
from sweeps.planning.plan import plan_sweep
from sweeps.results.stop_replay import replay_folder

FIXTURES = Path(__file__).parents[2] / "fixtures"

pytestmark = pytest.mark.parametrize(
    "folder", [FIXTURES / f"format-{n}" for n in range(1, FORMAT_VERSION + 1)], ids=lambda p: p.name
)


def test_the_tables_are_whole(folder):
    sweep = sweeps.load(folder)
    for name in ("trials", "curves"):
        stored = pd.read_parquet(folder / f"{name}.parquet")
        pd.testing.assert_frame_equal(getattr(sweep, name)[stored.columns], stored)
    assert sweep.best_trial_id == sweep.trials.validation_error.idxmin()
    assert {run["replica"] for run in replay_folder(str(folder))["runs"]} == {0, 1}


def test_the_config_still_gives_the_same_data(folder):
    manifest = json.loads((folder / "sweep.json").read_text())
    plan = plan_sweep(folder / "sweep.yaml")
    assert plan.data.dataset.fingerprint() == manifest["data_fingerprint"]
    assert (plan.searched, plan.trials) == (manifest["searched"], manifest["trials"])


def test_the_model_still_gives_its_score(folder, tmp_path):
    rows = pd.read_parquet(folder / "split.parquet").query("split == 'valid'").row
    np.save(tmp_path / "valid.npy", load_digits().data[rows])
    record = folder / "trials" / str(sweeps.load(folder).best_trial_id) / "trial.json"
    stored = json.loads(record.read_text())["replica_scores"][0]["log_likelihood"]
    result = evaluate(str(folder), str(tmp_path / "valid.npy"))
    assert result["log_likelihood"] == pytest.approx(stored, abs=1e-9)
