"""Trials that last long enough to be interrupted, however fast the machine is."""

import math
import time

from rbm_core.backends.backend import KERNELS, torch_backend
from rbm_core.fitting.fit import Fit
from rbm_core.settings import Training
from rbm_core.system.threads import one_thread
from sweeps.planning.plan import plan_single_trial

ROUND = 400  # epoch counts are multiples of this, so that `stop.every` can divide them evenly


def epochs_lasting(seconds, kernels=True):
    """The number of epochs of `bars_and_stripes` that keep one core busy for about `seconds`."""
    timed = 10_000 if kernels else 200
    fixed = "trial={learning_rate: 0.1, weight_decay: 0}"
    plan = plan_single_trial("bars_and_stripes", [fixed, "tracking.uri=none"])
    training = Training.from_settings(plan.settings_with({}))
    backend, costs = KERNELS if kernels else torch_backend("cpu"), []
    with one_thread():
        [replica] = Fit(plan.data.dataset, training, plan.watching, 0, backend).replicas
        for first in range(0, 5 * timed, timed):  # an epoch is one update
            started = time.thread_time()  # CPU time, so that a busy machine changes nothing
            replica.train(range(first, first + timed))
            costs.append((time.thread_time() - started) / timed)
    return ROUND * math.ceil(seconds / min(costs) / ROUND)
