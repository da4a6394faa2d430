"""A likelihood sweep is won by the best model, and not by the one that fools AIS."""

import json
import re

import numpy as np
import pytest
from mlflow import MlflowClient

import sweeps
from rbm_core.likelihood.estimates import Likelihoods
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.system.threads import one_thread
from sweeps.console.display import plain_console
from sweeps.folder.records import TrialRecord
from sweeps.models.evaluation import evaluate
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.results.leaderboard import print_leaderboard
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.likelihood_recheck import recheck_leaders
from sweeps.selection.workers import ThisProcess
from sweeps.trial import scoring
from sweeps.trial.job import Job
from sweeps.trial.scoring import save_and_score
from tests.builders import clustered_rows, hidden_mode
from tests.commands import rbm_sweep_here


@pytest.fixture
def contest(workdir, monkeypatch):
    """Trial 0 has a mode that AIS misses. Trial 1 is honest, and truly the better."""
    monkeypatch.setattr(scoring, "ladder_to_keep", lambda *a: ladder_to_keep(*a).first_foot())
    fooling, x = hidden_mode()
    np.save("d.npy", x)
    plan = plan_sweep({"data": {"source": "d.npy", "valid": "d.npy"}}, ["search.recheck=1"])
    folder = create_folder(plan, "out", None)
    job = Job(plan.data.dataset, plan.watching, folder, "cpu", True)
    ledger = Ledger(folder, plan.objectives, [])
    honest = fooling.zeros()._replace(visible_bias=x.mean(0).logit())
    for number, model in enumerate((fooling, honest)):
        record = TrialRecord.new(0, number, {})
        ledger.propose(record)
        with one_thread(), monkeypatch.context() as patched:
            patched.setattr(Likelihoods, "bounded", lambda _, estimate: estimate)
            ledger.report(save_and_score(job, record, [model]), {}, "xi_peak")
    assert ledger.best.trial_id == 0
    return plan, ledger, Progress(plan, folder), job


def test_the_fooler_falls_and_is_flagged_and_its_successor_is_checked_too(contest, capsys):
    plan, ledger, progress, job = contest
    recheck_leaders(plan, ledger, progress, ThisProcess(job))
    sweep = sweeps.load("out")
    assert sweep.best_trial_id == 1
    assert sweep.best_model_path.read_bytes() == ledger.folder.model(1).read_bytes()
    assert list(sweep.trials.estimators_disagree) == [True, False]
    assert list(sweep.trials.log_likelihood_method) == ["floor", "ais"]
    print_leaderboard(plain_console(), ledger.folder)
    assert re.search(r"(?s)\n +0 [^\n]*DISAGREE.*\nDISAGREE: ", capsys.readouterr().out)
    again = evaluate(str(ledger.folder.model(0)), "d.npy")
    assert again["estimators_disagree"]
    assert again["at_most"] == pytest.approx(sweep.trials.log_likelihood[0])


def test_a_recheck_that_fails_costs_no_trial_and_is_not_hidden(contest, capsys):
    plan, ledger, progress, job = contest
    ledger.folder.model(0).unlink()
    recheck_leaders(plan, ledger, progress, ThisProcess(job))
    print_leaderboard(plain_console(), ledger.folder)
    printed = capsys.readouterr()
    assert "could not all be rechecked" in printed.err
    assert "has not been rechecked" in printed.out
    assert list(sweeps.load("out").trials.status) == ["finished"] * 2


def test_a_real_sweep_of_samplers_with_replicas(workdir, store_uri):
    np.savez("d.npz", train=clustered_rows(90, 26)[0], valid=clustered_rows(40, 26, seed=1)[0])
    overrides = [
        "data.valid=d.npz",
        "trial={hidden_units: 26, sampler: [cd, pt], temperatures: [2, 3], replicas: 2}",
        "search={method: grid, recheck: 2, ais_steps: 1000, concurrency: 1}",
        "stop={max_epochs: 60, every: 10}",
        f"tracking.uri={store_uri}",
    ]
    output = rbm_sweep_here("run", "d.npz", *overrides, "--out", "out").stdout
    assert "mean of 2 seeds" in output
    sweep = sweeps.load("out")
    trials = sweep.trials
    assert list(trials.sampler) == ["cd", "pt", "pt"]
    assert list(trials.temperatures.fillna(0)) == [0, 2, 3]
    leaders = trials.nlargest(2, "log_likelihood")
    assert leaders.search_log_likelihood.notna().all()
    assert (leaders.search_log_likelihood != leaders.log_likelihood).all()

    best = trials.iloc[sweep.best_trial_id]
    folder = sweep.path / "trials" / str(best.trial_id)
    np.save("valid.npy", np.load("d.npz")["valid"])
    again = [
        evaluate(str(folder / name), "valid.npy")["log_likelihood"]
        for name in ("model.safetensors", "model-1.safetensors")
    ]
    assert best.log_likelihood == pytest.approx(np.mean(again), abs=1e-9)
    assert best.log_likelihood_spread == pytest.approx(np.std(again, ddof=1), abs=1e-9)

    client, manifest = MlflowClient(store_uri), json.loads((sweep.path / "sweep.json").read_text())
    runs = client.search_runs([manifest["mlflow_experiment_id"]], "tags.kind = 'trial'")
    logged = {int(r.data.tags["trial_id"]): r.data.metrics["peak_log_likelihood"] for r in runs}
    assert (len(runs), logged) == (3, trials.log_likelihood.to_dict())
    parent = client.get_run(manifest["mlflow_run_id"]).data
    assert parent.metrics["best_peak_log_likelihood"] == best.log_likelihood
    history = client.get_metric_history(parent.tags["best_run_id"], "log_xi")
    curves = sweep.curves[sweep.curves.trial_id == best.trial_id]
    means = curves.groupby("epoch").log_xi.mean().to_dict()
    assert list(curves.replica.unique()) == [0, 1]
    assert {metric.step: metric.value for metric in history} == pytest.approx(means)
