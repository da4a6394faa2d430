"""Drawing a trial's samples, and scoring them against the validation rows.

A small model needs no torch for that, so the driver can do it without waiting for a worker.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.dataset import Dataset
from rbm_core.effort import FEWEST_REAL_ROWS, Effort
from rbm_core.fidelity.comparison import compare
from rbm_core.stored.exact_draws import draw_exactly, is_small
from rbm_core.stored.gibbs_chains import FairDraws, unevenness
from rbm_core.stored.model_file import StoredModel
from sweeps.trial.job import Job

SAMPLES, CHAINS = 1000, 512
# The climb is as long as so many weights × steps allow, within the two limits.
WORK, FEWEST_STEPS, MOST_STEPS = 5e7, 100, 500


Scored = tuple[NDArray[np.uint8], dict[str, Any]]


def scored_samples(stored: StoredModel, data: Dataset, job: Job | None = None) -> Scored:
    """Samples of the top layer, and the content of fidelity.json.

    With too few validation rows, that has no `scores`. Without a `job`, one core does the work.
    """
    top, seed = replace(stored, below=()), stored.provenance.get("seed", 0)
    if is_small(top):
        draws, worth = draw_exactly(top, SAMPLES, seed)
    else:
        draws, worth = _on_ladder(top, data, seed, job)
    result: dict[str, Any] = {"warnings": []}
    if data.valid and len(data.valid.values) >= FEWEST_REAL_ROWS:
        result = compare(draws.states, data.valid.values, data.train.values)
    for warning in result["warnings"] if data.below else ():
        warning["text"] += " The data here are the features of the layer below."
    result["warnings"] += unevenness(worth, CHAINS)
    return draws.states, result | {"effective_samples": worth, "is_of_features": bool(data.below)}


def _on_ladder(top: StoredModel, data: Dataset, seed: int, job: Job | None) -> FairDraws:
    from rbm_core.backends.backend import KERNELS, backend_for
    from rbm_core.likelihood.ais import AisEstimator
    from rbm_core.likelihood.stored_models import draw_on_ladder
    from rbm_core.system.threads import threads

    backend, count = (backend_for(job.device, job.kernels), job.threads) if job else (KERNELS, 1)
    effort = Effort(CHAINS, int(np.clip(WORK / top.arrays[0].size, FEWEST_STEPS, MOST_STEPS)))
    with threads(count):
        estimator = AisEstimator(backend, count)
        return draw_on_ladder(top, data.train.values, SAMPLES, effort, seed, estimator)
