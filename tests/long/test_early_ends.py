"""Sweeps that end before their last trial: out of time, out of room, or failing."""

import json
import shutil
import subprocess

import pytest

import sweeps
from tests.commands import COMMAND, eventually, in_background, rbm_sweep, rbm_sweep_here
from tests.pace import epochs_lasting
from tests.tracked import runs_in, study_in, weights_in

QUICK = ["bars_and_stripes", "stop={xi: none, max_epochs: 2000, every: 1000}"]
ONE_WORKER = "search.concurrency=1"  # each worker takes seconds to start

can_mount = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode != 0,
    reason="no mount namespace can be made here",
)


def test_a_budget_of_time_ends_an_open_search_and_adds_up_over_resumes(workdir, store_uri, capsys):
    slow = ["stop.max_epochs=2e5", "search.max_time=15s", f"tracking.uri={store_uri}"]
    sweep = sweeps.run(QUICK[0], [QUICK[1], *slow, "search.trials=null"], out="out")
    manifest = json.loads((sweep.path / "sweep.json").read_text())
    assert (manifest["ending"], manifest["trials"]) == ("max_time", None)
    assert manifest["seconds"] >= 15
    assert len(sweep.trials) > 0
    assert set(sweep.trials.status) <= {"finished", "unfinished"}
    assert sweep.best_model is not None
    assert "RUNNING" not in {run.info.status for run in runs_in(store_uri, "trial")}
    assert "RUNNING" not in {trial.state.name for trial in study_in(sweep.path).trials}

    before = sweep.trials
    assert sweeps.resume("out").trials.equals(before)  # its time is spent
    assert f"resume {sweep.path} search.max_time=" in rbm_sweep_here("results", "out").stdout
    finished = sweeps.resume("out", ["search.max_time=1h", ONE_WORKER], trials=len(before) + 1)
    assert list(finished.trials.status) == ["finished"] * (len(before) + 1)
    assert runs_in(store_uri, "sweep")[0].data.tags["sweep_ending"] == "complete"


def test_on_a_new_machine_a_short_budget_goes_on_training_and_gives_a_marked_model(tmp_path):
    endless = [*QUICK, "stop.max_epochs=2e9", "search.max_time=12s", "tracking.uri=none"]
    endless += ["trial={learning_rate: 0.1, hidden_units: 8}", ONE_WORKER, "--out", "out"]
    result = rbm_sweep("run", *endless, cwd=tmp_path, env={"NUMBA_CACHE_DIR": str(tmp_path)})
    assert result.stderr.count("Compiling the kernels") == 1
    sweep = sweeps.load(tmp_path / "out")
    [trial] = sweep.trials.itertuples()
    assert (trial.status, trial.stop_reason, sweep.best_trial_id) == ("unfinished", "max_time", 0)
    assert trial.log_likelihood == pytest.approx(sweep.curves.log_likelihood.iloc[-1], abs=1e-4)
    assert sweep.warnings[0]["command"].endswith("search.max_time=60s")


def test_a_hopeless_trial_is_pruned_everywhere_and_stays_so(workdir, store_uri):
    epochs = epochs_lasting(3)
    config = {
        "data": {"source": "bars_and_stripes"},
        "trial": {"hidden_units": 8, "learning_rate": 0.1, "weight_decay": [0, 1e-5, 2e-5, 0.1]},
        "stop": {"every": epochs // 400, "max_epochs": epochs, "patience": 400},
        "search": {"trials": 3, "concurrency": 1, "prune": True},
        "tracking": {"uri": store_uri},
    }
    config["search"]["start"] = [{"weight_decay": decay} for decay in (0, 1e-5, 0.1)]
    sweep = sweeps.run(config, out="out")
    before = sweep.trials
    assert list(before.status) == ["finished", "finished", "pruned"]
    assert before.last_epoch[2] < epochs
    after = sweeps.resume("out", trials=4).trials
    assert after.last_epoch[:3].equals(before.last_epoch)
    assert (after.status[2], after.weight_decay[3]) == ("pruned", 2e-5)
    assert study_in(sweep.path).trials[2].state.name == "PRUNED"
    [run] = [run for run in runs_in(store_uri, "trial") if run.data.tags["trial_id"] == "2"]
    assert (run.info.status, run.data.tags["status"]) == ("KILLED", "pruned")


def test_trials_that_keep_failing_end_the_sweep_and_are_tried_again_by_resume(tmp_path):
    running = ["run", *QUICK, "search.trials=6", ONE_WORKER, "tracking.uri=none"]
    # Each failure costs a new worker, which starts sooner without the kernels.
    running += ["resources.kernels=false", "stop={max_epochs: 20, every: 10}"]
    out = tmp_path / "out"
    with in_background(COMMAND, *running, "--out", "out", cwd=tmp_path) as driver:
        eventually((out / "sweep.json").exists)
        for number in range(1, 6):  # these can't save their models
            (out / f"trials/{number}/model.safetensors").mkdir(parents=True)
        assert driver.wait(300) == 1
    assert "Error: trials keep failing. IsADirectoryError" in (tmp_path / "output.txt").read_text()
    assert list(sweeps.load(out).trials.status)[:4] == ["finished", "failed", "failed", "failed"]
    assert "failed" not in list(sweeps.load(out).trials.status)[4:]

    for blocker in filter(lambda path: path.is_dir(), out.glob("trials/*/model.safetensors")):
        blocker.rmdir()
    assert list(sweeps.resume(out).trials.status) == ["finished"] * 6


@can_mount
def test_a_full_disk_is_explained_and_costs_no_finished_trial(tmp_path):
    (tmp_path / "disk").mkdir()
    small_disk = 'mount -t tmpfs -o size=600k none disk; "$@"; s=$?; cp -a disk/out .; exit $s'
    running = ["run", *QUICK, "search.trials=12", "trial.hidden_units=1000", "stop.max_epochs=10"]
    running += ["tracking.uri=none", "--out", "disk/out"]
    wrapper = ["unshare", "-rm", "sh", "-c", small_disk, "sh"]
    output = rbm_sweep(*running, cwd=tmp_path, status=1, wrapper=wrapper).stderr
    assert "No space left on device" in output.splitlines()[-1]
    assert "Free some space" in output.splitlines()[-1]
    assert "rbm-sweep resume" in output

    before = sweeps.load(out := tmp_path / "out").trials.query("status == 'finished'")
    assert len(before) == output.count("max_epochs at 10") > 0
    models = [out / f"trials/{number}/model.safetensors" for number in before.trial_id]
    weights = list(map(weights_in, models))
    after = sweeps.resume(out, [ONE_WORKER]).trials
    assert list(after.status) == ["finished"] * 12
    assert after.loc[before.index].seconds.equals(before.seconds)
    assert list(map(weights_in, models)) == weights
