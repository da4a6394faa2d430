import weakref

import pytest

from rbm_core.peak import PeakRule
from rbm_core.settings import Watching
from rbm_core.system.garbage_collection import garbage_collection_paused
from sweeps.cluster.probe import Probe
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.trial.job import Job
from sweeps.trial.trial import Trial
from sweeps.tune import trainable
from tests.builders import clustered_dataset

SETTINGS = {"lambda": 0.3, "k": 2, "learning_rate": 0.2, "weight_decay": 0.0, "hidden_units": 5}
SETTINGS |= {"gibbs_steps": 1, "batch_size": 16, "momentum": 0.5}


def config_of(number):
    return {"record": TrialRecord.new(0, number, SETTINGS).to_json()}


def test_a_worker_on_an_unfit_node_starts_no_trial():
    worker = object.__new__(trainable.RBMTrainable)  # without Tune's own set-up
    worker.setup(config_of(0), job=None, probe=Probe(None, "id", "other code", needs_cuda=False))
    with pytest.raises(OSError, match="its node has another version of rbm-sweep"):
        worker.step()


def test_a_reused_worker_frees_its_trial_before_it_builds_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(trainable, "_trial_class", lambda: Trial)  # which would freeze this process
    folder = SweepFolder.create(tmp_path / "out", "name", "id")
    job = Job(clustered_dataset(), Watching(1, PeakRule(max_epochs=2)), folder, "cpu", False)
    worker = object.__new__(trainable.RBMTrainable)  # without Tune's own set-up
    worker.setup(config_of(0), job=job, probe=None)
    with garbage_collection_paused():  # a cycle would keep the weights for any length of time
        while not worker.step()["epoch"]:
            pass
        fit = worker._trial._fit
        parts = [weakref.ref(part) for part in (fit, fit.monitor, *fit.replicas)]
        del fit
        worker.reset_config(config_of(1))
        assert [part() for part in parts] == [None] * len(parts)
