from dataclasses import replace

import pandas as pd
import pytest

from rbm_core.peak import PeakRule
from rbm_core.settings import Watching
from rbm_core.stored.model_file import read_model
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.trial import checkpoint
from sweeps.trial import trial as trial_module
from sweeps.trial.job import Job
from sweeps.trial.trial import Trial
from tests.builders import clustered_dataset

RECORD = TrialRecord.new(
    0,
    0,
    {
        "lambda": 0.3,
        "k": 2,
        "learning_rate": 0.2,
        "weight_decay": 0.0,
        "hidden_units": 5,
        "gibbs_steps": 1,
        "batch_size": 16,
        "momentum": 0.5,
    },
)


def new_job(path, kernels=True):
    watching = Watching(4, PeakRule(max_epochs=2000), estimator="particles", includes_term=True)
    folder = SweepFolder.create(path, "name", "id")
    return Job(clustered_dataset(), watching, folder, "cpu", kernels)


def until_scored(trial):
    reports = [trial.step()]
    while not reports[-1].watched:
        reports.append(trial.step())
    return reports


def result_of(job, reports):
    curve = pd.read_parquet(job.folder.curve(0)).drop(columns="seconds").to_dict("list")
    weights = [array.tolist() for array in read_model(job.folder.model(0)).arrays]
    return replace(reports[-1].record, seconds=0, restored_epoch=None), curve, weights


def test_the_stop_does_not_depend_on_how_points_fall_into_blocks(tmp_path, monkeypatch):
    results, steps = [], []
    for seconds in (0, 1000):
        monkeypatch.setattr(trial_module, "STEP_SECONDS", seconds)
        monkeypatch.setattr(trial_module, "FIRST_SLICE", 1 + seconds)
        job = new_job(tmp_path / str(seconds))
        reports = until_scored(Trial(job, RECORD))
        assert [e for report in reports for e in report.points["epoch"]] == reports[-1].epochs
        results.append(result_of(job, reports))
        steps.append(len(reports))
    assert results[0] == results[1]
    assert steps[0] > steps[1] == 3


def test_a_trial_never_ends_itself(tmp_path):
    trial = Trial(new_job(tmp_path), RECORD)
    scored = until_scored(trial)[-1].record
    assert scored.status == "unfinished"
    assert trial.step().record.last_epoch > scored.last_epoch


@pytest.mark.parametrize("kernels", [True, False])
def test_a_retry_goes_on_from_the_saved_state_to_the_same_result(tmp_path, monkeypatch, kernels):
    whole, broken = new_job(tmp_path / "whole", kernels), new_job(tmp_path / "broken", kernels)
    expected = result_of(whole, until_scored(Trial(whole, RECORD)))

    cut_short(broken, monkeypatch)
    reports = until_scored(Trial(broken, RECORD))
    assert reports[0].record.restored_epoch == 6
    assert result_of(broken, reports) == expected


def cut_short(job, monkeypatch):
    """Its state is saved after 39 updates: between two points, and in the middle of an epoch."""
    with monkeypatch.context() as patch:
        patch.setattr(trial_module, "SLICE_SECONDS", 0)
        patch.setattr(checkpoint, "SHORTEST_SECONDS", 0)
        patch.setattr(checkpoint, "LONGEST_SECONDS", 0)
        first_attempt = Trial(job, RECORD)
        for _ in range(25):
            first_attempt.step(0)


def test_a_state_that_is_cut_off_or_another_trials_is_passed_over(tmp_path, monkeypatch):
    cut_short(job := new_job(tmp_path), monkeypatch)
    assert Trial(job, replace(RECORD, seed=1)).step(0).record.restored_epoch is None
    job.folder.state(0).write_bytes(job.folder.state(0).read_bytes()[:-1])
    assert Trial(job, RECORD).step(0).record.restored_epoch is None
