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
from sweeps.results.stop_replay import CRITERIA, replay_folder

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


@pytest.mark.parametrize("criterion", ["complement", "tracked"])
def test_a_replay_keeps_the_peak_of_each_stored_curve(folder, criterion):
    """The expected values come from curves.parquet, and the replay reads the trials' own files."""
    runs = pd.DataFrame(replay_folder(str(folder))["runs"])
    runs = runs.set_index(["trial_id", "replica", "criterion"])
    lambdas = pd.read_parquet(folder / "trials.parquet").set_index("trial_id")["lambda"]
    curves = pd.read_parquet(folder / "curves.parquet").set_index("epoch")
    by_run = curves.groupby(["trial_id", "replica"])
    assert (by_run.ngroups, len(runs)) == (4, 4 * len(CRITERIA))
    for (trial_id, replica), curve in by_run:
        # The whole loss is watched, which at λ = ∞ is the Bhattacharyya term alone.
        own, weight = (0, 1) if np.isinf(lambdas[trial_id]) else (1, lambdas[trial_id])
        truth = own * curve.log_likelihood - weight * curve.log_bhattacharyya
        watched = own * curve[f"log_xi_{criterion}"] - weight * curve.log_bhattacharyya
        run = runs.loc[trial_id, replica, criterion]
        assert (run.stop_epoch, run.stop_reason) == (curve.index.max(), "max_epochs")
        assert run.kept_epoch == watched.drop(0).idxmax()
        assert run.regret == pytest.approx(truth.max() - truth[run.kept_epoch])
        assert run.gain == pytest.approx(truth.max() - truth[0])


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
