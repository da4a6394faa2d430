"""Drawing a trial's samples, and scoring them against the validation rows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.dataset import Dataset
from rbm_core.effort import FEWEST_REAL_ROWS, Effort
from rbm_core.fidelity.comparison import compare
from rbm_core.likelihood.ais import AisEstimator
from rbm_core.likelihood.stored_models import draw_on_ladder
from rbm_core.stored.gibbs_chains import unevenness
from rbm_core.stored.model_file import StoredModel

SAMPLES, CHAINS = 1000, 512
# The climb is as long as so many weights × steps allow, within the two limits.
WORK, FEWEST_STEPS, MOST_STEPS = 5e7, 100, 500


def scored_samples(
    stored: StoredModel, data: Dataset, estimator: AisEstimator
) -> tuple[NDArray[np.uint8], dict[str, Any]]:
    """Samples of the top layer, and the content of fidelity.json.

    With too few validation rows, that has no `scores`.
    """
    steps = int(np.clip(WORK / stored.arrays[0].size, FEWEST_STEPS, MOST_STEPS))
    top, seed = replace(stored, below=()), stored.provenance.get("seed", 0)
    effort = Effort(CHAINS, steps)
    draws, worth = draw_on_ladder(top, data.train.values, SAMPLES, effort, seed, estimator)
    result: dict[str, Any] = {"warnings": []}
    if data.valid and len(data.valid.values) >= FEWEST_REAL_ROWS:
        result = compare(draws.states, data.valid.values, data.train.values)
    for warning in result["warnings"] if data.below else ():
        warning["text"] += " The data here are the features of the layer below."
    result["warnings"] += unevenness(worth, CHAINS)
    return draws.states, result | {"effective_samples": worth, "is_of_features": bool(data.below)}
