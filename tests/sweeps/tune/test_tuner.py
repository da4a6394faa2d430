import errno
import os

import pytest
import ray

from sweeps.cluster.capacity import Capacity
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.results.progress import Progress
from sweeps.search.budget import Budget
from sweeps.search.ledger import Ledger
from sweeps.storage.full_disk import is_full_disk
from sweeps.tune import tuner
from sweeps.tune.ray_connection import connected_to_ray


def test_failures_are_told_apart_by_their_types_whatever_they_say(tmp_path, monkeypatch):
    class Failing(tuner.RBMTrainable):
        def new_trial(self, job, record):
            if record.trial_id == 0:
                os._exit(1)
            if record.trial_id == 1:
                raise ValueError("[Errno 28] The actor is dead")
            raise OSError(errno.EDQUOT, "Over quota")

    monkeypatch.setattr(tuner, "RBMTrainable", Failing)
    monkeypatch.setattr(tuner, "preloading_fault", lambda: "torch is broken")
    plan = plan_sweep("bars_and_stripes", ["search.trials=4"])
    folder = create_folder(plan, tmp_path, None)
    ledger, capacity = Ledger(folder, plan.objectives, []), Capacity(plan, [{"CPU": 1}])
    capacity.retries, progress = 0, Progress(plan, folder)
    with (
        connected_to_ray(None, {"CPU": 1}),
        pytest.raises(OSError, match=r"a trial could not be saved \(.*Over quota\)") as raised,
    ):
        tuner.run_trials(plan, ray.put(None), ledger, capacity, Budget(folder, None), progress)
    assert is_full_disk(raised.value)
    assert [(record.status, record.error) for record in ledger.records.values()] == [
        ("failed", "torch is broken"),
        ("failed", "ValueError: [Errno 28] The actor is dead"),
        ("unfinished", None),
    ]
