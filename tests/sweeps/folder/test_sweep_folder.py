import math
import os
from dataclasses import replace
from types import SimpleNamespace

import pytest

import sweeps
from rbm_core.errors import InputError
from sweeps.folder.mlflow_store import choose_store
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.search.ledger import Ledger
from sweeps.storage.places import write_atomically


@pytest.fixture
def folder(workdir):
    return create_folder(plan_sweep("shifter"), "sweep", None)


def test_an_earlier_sweep_is_never_overwritten(folder):
    before = (folder.path / "sweep.json").read_text()
    with pytest.raises(InputError, match=r"--out: .* not empty"):
        create_folder(plan_sweep("shifter"), "sweep", None)
    assert (folder.path / "sweep.json").read_text() == before


def test_a_name_cannot_lead_out_of_runs(workdir):
    assert SweepFolder.create(None, "../../a b", "id").path == workdir / "runs" / "______a_b-id"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_newer_format_is_refused(folder):
    folder.update_manifest({"format_version": 99})
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        sweeps.load(folder.path)


def test_the_folder_above_a_sweep_points_to_it(folder, workdir):
    with pytest.raises(InputError, match=f"Did you mean {folder.path}"):
        sweeps.load(workdir)


def test_a_sweep_can_be_read_before_any_trial(folder):
    sweep = sweeps.load(folder.path)
    assert (len(sweep.trials), len(sweep.curves)) == (0, 0)
    assert (sweep.best_trial_id, sweep.best_model_path) == (None, None)


def test_only_a_finished_trial_is_best_and_a_tie_goes_to_the_earlier(folder):
    ledger = Ledger(folder, ["log_likelihood"], [])
    endings = {
        3: (-5.0, "xi_peak"),
        1: (-5.0, "max_epochs"),
        0: (-1.0, "diverged"),
        2: (-1.0, None),
    }
    for number, (score, reason) in endings.items():
        record = TrialRecord.new(0, number, {"lambda": math.inf})
        ledger.propose(record)
        folder.model(number).write_text(str(number))
        ledger.report(replace(record, log_likelihood=score), {}, reason)
    sweep = sweeps.load(folder.path)
    assert (sweep.best_trial_id, sweep.best_model_path.read_text()) == (1, "1")
    assert list(sweep.trials.status) == ["diverged", "finished", "unfinished", "finished"]
    assert list(sweep.trials["lambda"]) == [math.inf] * 4


def test_a_failed_trial_keeps_each_of_its_points_once(folder):
    heard = []
    listener = SimpleNamespace(update=lambda _, points: heard.extend(points.get("epoch", [])))
    ledger = Ledger(folder, ["log_likelihood"], [listener])
    record = replace(TrialRecord.new(0, 0, {}), curve_method="exact")
    ledger.propose(record)
    for epochs in ([0], [1, 2], [0, 1], [2, 3]):  # the third block is from a retry
        ledger.report(record, {"epoch": epochs, "log_xi": [-epoch for epoch in epochs]}, None)
    ledger.fail(0, "no luck")
    assert heard == [0, 1, 2, 3]
    assert list(sweeps.load(folder.path).curves.log_xi) == [0, -1, -2, -3]


def test_a_record_may_have_keys_from_a_later_release(folder):
    record = TrialRecord.new(0, 0, {"k": 3})
    assert TrialRecord.from_json(record.to_json() | {"new": 1}) == record


def test_a_password_is_not_written_down(workdir):
    plan = plan_sweep("shifter", ["tracking.uri=postgresql://me:hunter2@db/runs?password=hunter2"])
    folder = create_folder(plan, "sweep", choose_store(plan.config.tracking.uri))
    for name in ("sweep.yaml", "sweep.json"):
        text = (folder.path / name).read_text()
        assert "postgresql://db/runs" in text
        assert "hunter2" not in text
