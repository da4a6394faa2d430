"""What `resume` accepts, refuses and repairs.

Most tests use a folder written by `train`, which has a sweep's layout and needs no Ray.
"""

import contextlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweeps
from sweeps import api
from sweeps.folder.repair import repair_folder
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import plan_sweep, resized
from sweeps.tracking.syncing import sync_folder
from tests.builders import labelled_frame
from tests.faults import before_reading, input_output_error
from tests.tracked import assert_mlflow_has, runs_in, study_in, weights_in

SETTINGS = ["trial={hidden_units: 5, lambda: 0.3}", "stop={xi: none, max_epochs: 30, every: 10}"]
SETTINGS += ["search.assess=true", "tracking.uri=none"]
FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with contextlib.chdir(home := tmp_path_factory.mktemp("study")):
        labelled_frame(90).to_csv("rows.csv", index=False)
        api.train("rows.csv", SETTINGS, "out")
    return home.rename(home.with_name("study-moved"))


@pytest.fixture
def out(original, workdir):
    """A copy of the folder and its data, in another place than they were made in."""
    shutil.copytree(original, workdir, dirs_exist_ok=True)
    return workdir / "out"


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def figures(folder):
    sweep = sweeps.load(folder)
    tables = (table.drop(columns="seconds").to_json() for table in (sweep.trials, sweep.curves))
    return *tables, sweep.assessment, weights_in(sweep.best_model_path)


def test_resuming_what_has_ended_changes_nothing(out):
    sweeps.resume(out)  # it notes the new place
    before = content(out)
    sweeps.resume(out)
    assert content(out) == before


@pytest.mark.parametrize(
    "name",
    [
        "sweep.json",
        "sweep.yaml",
        "split.parquet",
        "trials.parquet",
        "curves.parquet",
        "assessment.json",
        "test_predictions.parquet",
        "best/model.safetensors",
        "best/classifier.safetensors",
        "report.html",
        "trials/0/trial.json",
        "trials/0/curve.parquet",
        "trials/0/model.safetensors",
    ],
)
def test_any_file_that_is_cut_off_is_made_again(out, original, name):
    whole = (out / name).read_bytes()
    (out / name).write_bytes(whole[: len(whole) // 2])
    sweeps.resume(out)
    assert figures(out) == figures(original / "out")
    assert len((out / name).read_bytes()) > 0.8 * len(whole)


def test_a_cut_off_file_is_named_when_it_is_read(out, caplog):
    for name in ("trial.json", "curve.parquet"):
        (out / "trials/0" / name).write_bytes(b'{"trial')
    assert list(sweeps.load(out).trials.status) == ["finished"]
    assert "trial.json is cut off or damaged, so its copy is used" in caplog.text
    with pytest.raises(sweeps.InputError, match=r"curve.parquet is cut off .* `rbm-sweep resume`"):
        _ = sweeps.load(out).curves
    (out / "trials/0/.trial.json.copy").unlink()
    with pytest.raises(sweeps.InputError, match=r"trial.json is cut off .* `rbm-sweep resume`"):
        _ = sweeps.load(out).trials
    assert list(sweeps.resume(out).trials.status) == ["finished"]


@pytest.mark.parametrize(
    ("name", "good_reads"),
    [
        ("trials/0/trial.json", 1),  # the first is to see whether its copy is needed
        ("trials/0/model.safetensors", 0),
        ("trials/0/curve.parquet", 0),
        ("best/classifier.safetensors", 0),
        ("assessment.json", 0),
    ],
)
def test_a_file_that_fails_to_be_read_is_not_taken_for_damaged(out, monkeypatch, name, good_reads):
    before = content(out)
    before_reading(monkeypatch, out / name, input_output_error, skipping=good_reads)
    with pytest.raises(OSError, match="Input/output error"):
        repair_folder(SweepFolder.open(out), warn=pytest.fail)
    assert content(out) == before


def test_an_earlier_look_at_the_test_rows_is_not_forgotten_for_a_failed_read(out, monkeypatch):
    folder = SweepFolder.open(out)
    folder.set_assessment_aside()
    (out / "earlier-2").mkdir()  # as after a crash, with no assessment in it
    assert folder.earlier_winners() == {0}
    before_reading(monkeypatch, out / "earlier-1/assessment.json", input_output_error)
    with pytest.raises(sweeps.InputError, match="can't be read"):
        folder.earlier_winners()


@pytest.mark.parametrize(
    ("split", "message"),
    [("train", "training or validation rows"), ("test", "test rows"), ("name", "columns or")],
)
def test_data_that_has_changed_is_refused_and_nothing_is_written(out, split, message):
    frame, splits = labelled_frame(90), pd.read_parquet(out / "split.parquet").split
    if split == "name":
        frame = frame.rename(columns={"u3": "other"})
    else:
        frame.loc[splits.eq(split).idxmax(), "u3"] = 0.123456
    frame.to_csv("rows.csv", index=False)
    before = content(out)
    with pytest.raises(sweeps.InputError, match=f"the data has changed .* the {message}"):
        sweeps.resume(out, trials=2)
    with pytest.raises(sweeps.InputError, match="the data has changed"):
        api.train(out / "trials/0", [], "again")
    assert content(out) == before


def test_data_that_has_moved_can_be_named_in_any_format(out):
    Path("rows.csv").unlink()
    with pytest.raises(sweeps.InputError, match=r"as in data\.source=FILE"):
        sweeps.resume(out)
    labelled_frame(90).to_parquet("there.parquet")
    sweeps.resume(out, ["data.source=there.parquet"])
    assert sweeps.resume(out).best_trial_id == 0


def test_only_keys_that_change_no_result_may_differ(out):
    with pytest.raises(sweeps.InputError, match=r"stop\.max_epochs: `resume` has no such key"):
        sweeps.resume(out, ["stop.max_epochs=99"])
    with pytest.raises(sweeps.InputError, match=r"seed: .* started with 0, and this is 1"):
        sweeps.run("rows.csv", [*SETTINGS, "trial.k=5", "seed=1"], out=out, resume=True)
    edited = (out / "sweep.yaml").read_text().replace("max_epochs: 30", "max_epochs: 99")
    (out / "sweep.yaml").write_text(edited)
    with pytest.raises(sweeps.InputError, match="started with 30, and this is 99"):
        sweeps.resume(out)
    assert (out / "sweep.yaml").read_text() == edited


def test_a_result_is_made_again_even_if_the_time_is_spent(out, original):
    (out / "trials/0/curve.parquet").unlink()
    sweeps.resume(out, ["search.max_time=1e-9"])
    assert figures(out) == figures(original / "out")
    assert json.loads((out / "sweep.json").read_text())["caveats"] == []  # its winner is the same


def test_a_trial_is_repeated_as_it_ran_whatever_sweep_yaml_now_says(out):
    (out / "sweep.yaml").write_text(
        (out / "sweep.yaml").read_text().replace("epochs: 30", "epochs: 3")
    )
    again = api.train(out / "trials/0/trial.json", [], "again")
    assert weights_in(again.best_model_path) == figures(out)[-1]


def test_no_test_row_is_scored_until_the_reruns_have_succeeded(out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sweeps.selection.fresh_seeds._rerun", lambda *_: 1 / 0)
        sweep = api.train("rows.csv", [*SETTINGS, "search.rerun={top: 1, seeds: 1}"], "new")
    assert sweep.assessment is None
    assert sweeps.resume("new").trials.reruns_diverged[0] == 0
    assert sweep.assessment["test_rows"]


def test_resume_keeps_to_the_store_that_sync_chose_and_a_copy_gets_runs_of_its_own(out, store_uri):
    sweeps.resume(out)
    sync_folder(out, store_uri)
    for folder in out, shutil.copytree(out, out.with_name("copy")):
        assert_mlflow_has(sweeps.resume(folder), store_uri)
    assert len(runs_in(store_uri, "sweep")) == 2


def test_a_journal_that_is_cut_off_is_made_again(workdir):
    journal = Path(shutil.copytree(FIXTURES / "format-1", "old"), "optuna.journal")
    journal.write_bytes(journal.read_bytes()[:100])
    (journal.parent / "assessment.json").write_bytes(
        (FIXTURES / "stacked-1/sweep/assessment.json").read_bytes()
    )  # so that it needs no worker
    scores = list(sweeps.resume("old").trials.validation_error)
    assert [trial.value for trial in study_in(journal.parent).trials] == scores


def test_which_searches_can_grow():
    table = plan_sweep("digits", ["search={method: table, per_cell: 1}", "trial.lambda=[0, 1]"])
    grown = resized(table, 8)
    assert [grown.table.point(n) for n in range(4)] == [table.table.point(n) for n in range(4)]
    assert (grown.trials, grown.config.search.per_cell) == (8, 2)
    with pytest.raises(sweeps.InputError, match="such as 8"):
        resized(table, 6)
    grid = {"data": {"source": "shifter"}, "trial": {"batch_size": [1, 2]}}
    with pytest.raises(sweeps.InputError, match="can't grow"):
        resized(plan_sweep(grid, ["search.method=grid"]), 3)


def test_a_newer_format_is_refused_and_left_alone(out):
    manifest = json.loads((out / "sweep.json").read_text())
    (out / "sweep.json").write_text(json.dumps(manifest | {"format_version": 99}))
    before = content(out)
    with pytest.raises(sweeps.InputError, match=r"format version 99.*Upgrade"):
        sweeps.resume(out)
    assert content(out) == before


def test_a_stored_folder_of_version_1_resumes_and_repeats(workdir):
    stored = sweeps.load(FIXTURES / "format-1")
    shutil.copytree(stored.path, "old")
    shutil.rmtree("old/trials/1")
    resumed = sweeps.resume("old", ["search.concurrency=1"])
    assert list(resumed.trials.seed) == list(stored.trials.seed)
    assert list(resumed.trials["lambda"]) == list(stored.trials["lambda"])
    assert list(resumed.trials.status) == ["finished"] * 2
    assert resumed.trials.log_likelihood[0] == stored.trials.log_likelihood[0]
    with pytest.raises(sweeps.InputError, match=r"has 2 trials already|can't grow"):
        sweeps.resume("old", trials=1)
