"""A folder that changes while it is read, and a driver that is disturbed while it writes."""

import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import sweeps
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.results.leaderboard import summary
from sweeps.search.budget import Budget
from sweeps.search.ledger import Ledger
from tests.faults import before_reading, input_output_error


@pytest.fixture
def folder(workdir):
    return create_folder(plan_sweep("shifter", ["search.objective=log_likelihood"]), "sweep", None)


def proposed(ledger, number, score):
    ledger.propose(record := TrialRecord.new(0, number, {"lambda": 0.0}))
    ledger.folder.model(number).write_text(str(number))
    return replace(record, log_likelihood=score)


def test_a_sweep_that_ends_while_it_is_read_is_not_complete_with_old_trials(folder, monkeypatch):
    ledger = Ledger(folder, ["log_likelihood"], [])
    winner = proposed(ledger, 0, -1.0)
    ledger.report(proposed(ledger, 1, -5.0), {}, "xi_peak")

    def end():
        ledger.report(winner, {}, "xi_peak")
        folder.write_assessment({"winner": {"trial_id": 0}})
        folder.update_manifest({"ending": "complete"})

    before_reading(monkeypatch, folder.record(1), end)
    found = summary(folder)
    assert (found["ending"], found["best_trial_id"]) == ("complete", 0)
    assert found["assessment"] == {"winner": {"trial_id": 0}}


def test_a_sweep_that_resumes_while_it_is_read_has_no_ending_or_assessment(folder, monkeypatch):
    folder.write_assessment({"winner": {"trial_id": 0}})
    folder.update_manifest({"ending": "max_time"})

    def resume():
        folder.set_assessment_aside()
        folder.update_manifest({"ending": None})

    before_reading(monkeypatch, folder.path / "assessment.json", resume)
    found = summary(folder)
    assert (found["ending"], found["assessment"]) == (None, None)


def test_the_best_model_is_the_best_trials_before_it_has_been_copied(folder):
    ledger = Ledger(folder, ["log_likelihood"], [])
    ledger.report(proposed(ledger, 0, -5.0), {}, "xi_peak")
    folder.write_record(proposed(ledger, 1, -1.0).stopped("xi_peak"))
    assert folder.best_model.read_text() == "0"
    assert sweeps.load(folder.path).best_model_path.read_text() == "1"
    assert Path(summary(folder)["best_model_path"]).read_text() == "1"


@pytest.mark.parametrize(
    "end",
    [
        lambda ledger, record: ledger.report(record, {}, "xi_peak"),
        lambda ledger, record: ledger.revise(record.stopped("xi_peak")),
        lambda ledger, record: ledger.fail(record.trial_id, "no luck"),
    ],
)
def test_an_end_that_is_written_is_also_told_despite_a_ctrl_c(folder, monkeypatch, end):
    def write_and_interrupt(*arguments):
        write(*arguments)
        signal.raise_signal(signal.SIGINT)

    heard, write = [], SweepFolder.write_record
    listener = SimpleNamespace(update=lambda record, _: heard.append(record))
    ledger = Ledger(folder, ["log_likelihood"], [listener])
    record = proposed(ledger, 0, -1.0)
    monkeypatch.setattr(SweepFolder, "write_record", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        end(ledger, record)
    assert heard == folder.read_records()
    assert heard[0].has_ended


def test_one_failed_read_of_sweep_json_does_not_end_a_search(folder, monkeypatch):
    budget = Budget(folder, None)
    before_reading(monkeypatch, folder.path / "sweep.json", input_output_error)
    budget.start()
    budget.hear_report(0)
    budget.stop()
    assert not folder.read_manifest().get("seconds")
    budget.stop()
    assert folder.read_manifest()["seconds"] > 0
