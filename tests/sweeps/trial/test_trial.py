from dataclasses import replace

import pandas as pd
import pytest

from rbm_core.peak import PeakRule, feature_curve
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


def asked_to_end(job, reason, steps):
    trial = Trial(job, RECORD)
    while trial.step(seconds=0).record.last_epoch < 4 * steps:
        pass
    trial.cut_short(reason)
    return trial.step()


def test_a_trial_out_of_time_is_scored_and_goes_on_to_the_same_result(tmp_path):
    whole, broken = new_job(tmp_path / "whole"), new_job(tmp_path / "broken")
    report = asked_to_end(broken, "max_time", 3)
    record = report.record.stopped(report.early_stop_reason)
    assert (record.status, record.is_scored, record.last_epoch) == ("unfinished", True, 12)
    assert record.log_likelihood == pytest.approx(record.at_peak["log_likelihood"], abs=1e-4)
    assert read_model(broken.folder.model(0)).provenance["epoch"] == record.peak_epoch
    resumed = until_scored(Trial(broken, RECORD))
    assert resumed[-1].record.restored_epoch == 12
    assert result_of(broken, resumed) == result_of(whole, until_scored(Trial(whole, RECORD)))


def test_a_trial_with_no_point_after_epoch_0_gets_no_score(tmp_path):
    report = asked_to_end(new_job(tmp_path), "max_time", 0)
    assert (report.early_stop_reason, report.record.log_likelihood) == (None, None)


def test_a_pruned_trial_keeps_its_curve_and_gets_no_model(tmp_path):
    report = asked_to_end(job := new_job(tmp_path), "pruned", 3)
    assert (report.early_stop_reason, report.record.log_likelihood) == ("pruned", None)
    assert list(pd.read_parquet(job.folder.curve(0)).epoch) == [0, 4, 8, 12]
    assert not job.folder.model(0).exists()


def test_with_features_the_rule_judges_their_curve_and_not_xi(tmp_path):
    job = new_job(tmp_path)
    job = replace(
        job, watching=replace(job.watching, measures_features=True, stops_on_features=True)
    )
    record = until_scored(Trial(job, RECORD))[-1].record
    curve = pd.read_parquet(job.folder.curve(0)).set_index("epoch")
    kept = curve.index[feature_curve(curve.feature_error, curve.log_xi_tracked).argmax()]
    assert record.peak_epoch == kept != curve.log_xi.idxmax()


def test_a_control_that_was_cut_off_is_not_taken_for_a_whole_one(tmp_path, monkeypatch):
    monkeypatch.setattr(trial_module, "STEP_SECONDS", 0)
    job = new_job(tmp_path)
    short = trial_module.train_to_its_end(job, RECORD, until_epoch=8)
    assert (short.last_epoch, short.is_scored) == (8, True)
    assert trial_module.train_to_its_end(job, RECORD).status == "finished"
