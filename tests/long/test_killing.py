"""Sweeps whose driver is killed, in real processes, end as if it never had been."""

import json
import shutil
from contextlib import suppress

import pandas as pd
import pytest

import sweeps
from sweeps import api
from sweeps.trial.checkpoint import SHORTEST_SECONDS
from tests.builders import labelled_frame
from tests.commands import COMMAND, eventually, in_background, rbm_sweep, rbm_sweep_here, started_by
from tests.pace import epochs_lasting
from tests.tracked import assert_mlflow_has, runs_in, study_in, weights_in

SEARCH = [
    "trial.hidden_units=6",
    "stop={xi: none, max_epochs: 600, every: 50}",
    "search={concurrency: 1, rerun: {top: 1, seeds: 1}}",
]


def statuses(folder):
    with suppress(sweeps.InputError):
        return list(sweeps.load(folder).trials.status)
    return []


def results(sweep):
    return sweep.trials.drop(columns=["seconds", "restored_epoch"])


def kill_when(has_come, *arguments, cwd, env=None):
    """Run the command, and kill its driver as soon as `has_come()` is true."""
    with in_background(COMMAND, *arguments, cwd=cwd, env=env) as driver:
        eventually(lambda: has_come() or driver.poll() is not None)
        assert driver.poll() is None, (cwd / "output.txt").read_text()
        driver.kill()


def test_a_sweep_that_is_killed_moved_and_grown_is_the_uninterrupted_one(tmp_path, store_uri):
    first, moved = tmp_path / "first", tmp_path / "moved"
    first.mkdir()
    labelled_frame(150).to_csv(first / "rows.csv", index=False)
    whole = sweeps.run(
        first / "rows.csv",
        [*SEARCH, "search.trials=14", "tracking.uri=none"],
        out=tmp_path / "whole",
    )

    requeued = ["run", "rows.csv", *SEARCH, "search.trials=12", "--out", "out", "--resume"]
    out, env = first / "out", {"MLFLOW_TRACKING_URI": store_uri}
    kill_when((out / "sweep.json").exists, *requeued, cwd=first, env=env)
    kill_when(lambda: statuses(out).count("finished") >= 3, *requeued, cwd=first, env=env)
    done = [n for n, status in enumerate(statuses(out)) if status == "finished"]
    written = [(out / f"trials/{n}/model.safetensors").stat().st_mtime_ns for n in done]

    out = first.rename(moved) / "out"
    kill_when((out / "rerun-1").exists, "resume", "moved/out", cwd=tmp_path)
    assert "12 of 12 trials" in rbm_sweep_here("resume", out).stdout
    assert_mlflow_has(sweeps.load(out), store_uri)
    earlier = sweeps.load(out).assessment

    grown = sweeps.resume(out, trials=14)
    # The last four are TPE's own proposals. Reruns of an earlier leader are kept.
    own = [name for name in results(whole) if not name.startswith("rerun")]
    pd.testing.assert_frame_equal(results(grown)[own], results(whole)[own])
    assert [(out / f"trials/{n}/model.safetensors").stat().st_mtime_ns for n in done] == written
    for model in whole.path.glob("trials/*/model.safetensors"):
        assert weights_in(model) == weights_in(out / model.relative_to(whole.path))
    assert [trial.value for trial in study_in(out).trials] == list(grown.trials.validation_error)
    assert_mlflow_has(grown, store_uri)
    assert runs_in(store_uri, "sweep")[0].data.tags["search.trials"] == "14"
    assert json.loads((out / "earlier-1/assessment.json").read_text()) == earlier
    assert grown.assessment["winner"]["trial_id"] == grown.best_trial_id
    is_new = grown.best_trial_id != earlier["winner"]["trial_id"]
    assert ("scored for an earlier winner" in rbm_sweep_here("results", out).stdout) == is_new


def test_running_trials_go_on_from_their_checkpoints_and_one_process_holds_the_folder(
    tmp_path, store_uri
):
    every = epochs_lasting(1.5 * SHORTEST_SECONDS)  # so a checkpoint falls between two points
    long = [f"stop={{xi: none, max_epochs: {2 * every}, every: {every}}}", "search.trials=2"]
    running = ["run", "bars_and_stripes", *long, f"tracking.uri={store_uri}", "--out", "out"]
    out = tmp_path / "out"
    with in_background(COMMAND, *running, cwd=tmp_path) as driver:
        eventually((out / "trials/0/state.safetensors").exists)
        driver.suspend()  # or the trial could end while the other commands start
        for second in (["resume", "out"], [*running, "--resume"], ["sync", "out"]):
            refusal = rbm_sweep(*second, cwd=tmp_path, status=2).stderr
            assert f"is in use by process {driver.pid}" in refusal
        driver.kill()
        eventually(lambda: not started_by(driver))
    assert statuses(out)[0] == "unfinished"
    assert "If it no longer runs: " in rbm_sweep_here("results", out).stdout

    rbm_sweep("resume", out)
    sweep = sweeps.load(out)
    assert list(sweep.trials.status) == ["finished"] * 2
    assert sweep.trials.restored_epoch[0] > 0
    assert_mlflow_has(sweep, store_uri)
    assert [trial.state.name for trial in study_in(out).trials] == ["COMPLETE"] * 2
    again = api.train(out / "trials/0", ["tracking.uri=none"], tmp_path / "again")
    assert weights_in(again.best_model_path) == weights_in(out / "trials/0/model.safetensors")
    assert not [*out.rglob("state.*"), *out.rglob("*.partial"), *out.glob(".lock")]


@pytest.mark.parametrize("leftovers", [["trials/"], ["trials/", ".lock", ".sweep.json.ab.partial"]])
def test_a_sweep_that_was_killed_before_its_manifest_can_start_again(workdir, leftovers):
    for name in leftovers:
        path = workdir / "out" / name
        path.mkdir(parents=True) if name.endswith("/") else path.touch()
    with pytest.raises(sweeps.InputError, match="Repeat `run`, with --resume"):
        sweeps.resume("out")
    with pytest.raises(sweeps.InputError, match="add --resume"):
        sweeps.run("shifter", out="out")
    shutil.copytree("out", "other")
    (workdir / "other/trials/mine.txt").write_text("not ours")
    with pytest.raises(sweeps.InputError, match="is not empty, and is left as it is"):
        sweeps.run("shifter", out="other", resume=True)
    assert (workdir / "other/trials/mine.txt").exists()
    with pytest.MonkeyPatch.context() as patch:
        # As if it were killed again, a little later.
        patch.setattr("sweeps.api.Driver.run_to_end", lambda _: None)
        assert sweeps.run("shifter", out="out", resume=True).trials.empty
