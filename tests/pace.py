"""Trials that last long enough to be interrupted, however fast the machine is."""

import math
import time

from rbm_core.backends.backend import KERNELS, torch_backend
from rbm_core.fitting.fit import Fit
from rbm_core.settings import Training
from rbm_core.system.threads import one_thread
from sweeps.planning.plan import plan_single_trial

ROUND = 400  # a count is a multiple of this, so that points can divide it evenly


def epochs_lasting(seconds, kernels=True):
    """So many epochs of `bars_and_stripes` keep a core busy for about that long."""
    timed = 10_000 if kernels else 200
    fixed = "trial={learning_rate: 0.1, weight_decay: 0}"
    plan = plan_single_trial("bars_and_stripes", [fixed, "tracking.uri=none"])
    training = Training.from_settings(plan.settings_with({}))
    backend, costs = KERNELS if kernels else torch_backend("cpu"), []
    with one_thread():
        [replica] = Fit(plan.data.dataset, training, plan.watching, 0, backend).replicas
        for first in range(0, 5 * timed, timed):  # an epoch is one update
            started = time.thread_time()  # which other tests' work does not add to
            replica.train(range(first, first + timed))
            costs.append((time.thread_time() - started) / timed)
    return ROUND * math.ceil(seconds / min(costs) / ROUND)
