"""The demand for nodes outlives the process that holds it, which Ray may abort."""

import os
import signal

import ray

from sweeps.cluster.autoscaling import Demand
from sweeps.cluster.slots import TrialResources
from sweeps.tune.ray_connection import connected_to_ray
from tests.commands import eventually


def test_the_demand_is_made_again_after_its_holder_dies():
    with connected_to_ray(None, {"CPU": 1}):
        demand = Demand(TrialResources(cpus=4096, gpus=0))

        def holder_of_three_tasks():
            demand.set(3)
            asked = demand._holder.__ray_call__.remote(lambda own: (os.getpid(), len(own._waiting)))
            try:
                pid, tasks = ray.get(asked)
            except ray.exceptions.RayActorError:
                return None
            return pid if tasks == 3 else None

        first = holder_of_three_tasks()
        assert first not in (None, os.getpid())
        os.kill(first, signal.SIGKILL)
        eventually(lambda: holder_of_three_tasks() not in (None, first))
        demand.close()
