"""A stored stack with its reruns and assessment, which must always open. Never regenerate it."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.svm import SVC

import sweeps
from sweeps.console.display import plain_console
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import plan_sweep
from sweeps.results.leaderboard import print_leaderboard

FOLDER = Path(__file__).parents[2] / "fixtures" / "stacked-1" / "sweep"


def test_its_results_still_print_and_its_config_still_plans(capsys):
    print_leaderboard(plain_console(), folder := SweepFolder.open(FOLDER))
    assert "22.84% [18.80, 27.46]" in capsys.readouterr().out
    plan = plan_sweep(FOLDER / "sweep.yaml")
    assert (plan.fingerprint, plan.data.dataset.units) == (
        folder.read_manifest()["data_fingerprint"],
        12,
    )


def test_its_model_still_gives_its_test_predictions():
    x, y = load_digits(return_X_y=True)
    features = sweeps.to_sequential(FOLDER)(torch.tensor(x / 16).float()).detach().numpy()
    train = (pd.read_parquet(FOLDER / "split.parquet").split == "train").to_numpy()
    stored, winner = (
        pd.read_parquet(FOLDER / "test_predictions.parquet"),
        sweeps.load(FOLDER).assessment["winner"],
    )
    svm = SVC(C=winner["c"], gamma=winner["gamma"] / features[train].var(0).sum())
    said = svm.fit(features[train], y[train]).predict(features[stored.row])
    assert np.mean(said == stored.winner.astype(int)) > 0.98  # ties in the vote may fall either way
