"""The replay against real trials that were stopped on each criterion."""

import json

import numpy as np
import pytest

from rbm_core.errors import InputError
from sweeps.api import train
from sweeps.results.stop_replay import replay_folder
from tests.builders import clustered_rows
from tests.commands import rbm_sweep

BARS = [
    "trial.learning_rate=0.05",
    "trial.weight_decay=0",
    "stop={estimator: particles, every: 50, max_epochs: 8000}",
    "tracking.uri=none",
]


@pytest.fixture(scope="module")
def uncut(tmp_path_factory):
    out = tmp_path_factory.mktemp("uncut")
    return train("bars_and_stripes", [*BARS, "stop.xi=none"], str(out))


@pytest.mark.parametrize("rule", [[], ["stop.patience=5", "stop.smoothing=7"]])
@pytest.mark.parametrize("xi", ["tracked", "complement", "mean_complement", "random"])
def test_the_replay_stops_where_a_real_trial_does(uncut, tmp_path, xi, rule):
    real = train("bars_and_stripes", [*BARS, *rule, f"stop.xi={xi}"], str(tmp_path)).trials.iloc[0]
    [run] = [r for r in replay_folder(str(uncut.path), rule)["runs"] if r["criterion"] == xi]
    assert (run["kept_epoch"], run["stop_epoch"], run["stop_reason"]) == (
        real.peak_epoch,
        real.last_epoch,
        real.stop_reason,
    )
    likelihoods = uncut.curves.log_likelihood
    assert run["regret"] == pytest.approx(likelihoods.max() - real.log_likelihood)
    assert run["budget_share"] == real.last_epoch / 8000


def test_the_command(uncut):
    result = json.loads(rbm_sweep("stopping", uncut.path, "--json").stdout)
    likelihoods, last = uncut.curves.log_likelihood, result["criteria"]["last_epoch"]
    gain = likelihoods.max() - likelihoods[0]
    assert last["regret_share"] == pytest.approx((likelihoods.max() - likelihoods.iloc[-1]) / gain)
    assert result["criteria"]["tracked"]["regret_share"] < 0.05 < last["regret_share"]
    assert result["tracked_is_independent"]
    [line] = [s for s in rbm_sweep("stopping", uncut.path).stdout.splitlines() if "last_" in s]
    assert line.split()[1:3] == [f"{last['regret']:.3f}", f"{last['regret_share']:.1%}"]


def test_a_labelled_sweep_is_judged_on_the_whole_loss_of_each_replica(workdir):
    values, labels = clustered_rows(90)
    np.savez("d.npz", x=values, y=labels)
    settings = ["trial={lambda: 0.5, hidden_units: 5, replicas: 2}", "tracking.uri=none"]
    sweep = train("d.npz", [*settings, "stop={xi: none, max_epochs: 600}"], "out")
    result = replay_folder("out")
    assert (result["judged_on"], result["tracked_is_independent"]) == ("whole_loss", False)
    regrets = []
    for _, curve in sweep.curves.groupby("replica"):
        loss = curve.log_likelihood - 0.5 * curve.log_bhattacharyya
        regrets.append(loss.max() - loss.iloc[-1])
    ours = [run["regret"] for run in result["runs"] if run["criterion"] == "last_epoch"]
    assert ours == pytest.approx(regrets)
    assert len(set(regrets)) == 2


def test_refusals(uncut, tmp_path):
    train("bars_and_stripes", [*BARS, "stop.max_epochs=50"], str(tmp_path))
    with pytest.raises(InputError, match=r"cut short.*stop\.xi=none"):
        replay_folder(str(tmp_path))
    with pytest.raises(InputError, match=r"stop\.every: .* takes stop\.patience"):
        replay_folder(str(uncut.path), ["stop.every=5"])
