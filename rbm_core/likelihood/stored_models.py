"""A stored model as tensors, with its ladder, and samples from it."""

import numpy as np
import torch

from rbm_core.data.layers import features
from rbm_core.effort import Effort
from rbm_core.likelihood import weighted_draws
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder
from rbm_core.model.tensors import rows_on
from rbm_core.stored import gibbs_chains
from rbm_core.stored.gibbs_chains import FairDraws
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray

MOST_ROUNDS = 3
SCOUTED_ROWS = 5000


def parameters_of(stored: StoredModel, device: str = "cpu") -> Parameters:
    return Parameters(*(torch.tensor(array, device=device) for array in stored.arrays))


def ladder_of(stored: StoredModel, rows: RowArray | None, estimator: AisEstimator) -> Ladder:
    """The model's own ladder. If it has none, one is found, from the top layer's `rows` if any."""
    device, trained = estimator.backend.device, stored.provenance
    if stored.ladder:
        return Ladder(*(torch.tensor(array, device=device).float() for array in stored.ladder))
    model = parameters_of(stored, device)
    if "base_rates" in trained:
        rates = torch.tensor(trained["base_rates"], device=device)
    elif rows is None:
        rates = torch.sigmoid(model.visible_bias.float())
    else:
        rates = smoothed_means(rows_on(device, rows))
    starts = rates[None] if rows is None else rows_on(device, rows)
    return ladder_to_keep(model, starts, rates, estimator, trained.get("seed", 0))


def draw_on_ladder(
    stored: StoredModel,
    rows: RowArray | None,
    count: int,
    effort: Effort,
    seed: int,
    estimator: AisEstimator,
) -> FairDraws:
    """Sample a model by its ladder. `rows`, of the lowest layer, serve to find one if need be."""
    random = np.random.default_rng(seed)
    if rows is not None and not stored.ladder:
        rows = features(stored.below, rows[random.permutation(len(rows))[:SCOUTED_ROWS]])
    model = parameters_of(stored, estimator.backend.device)
    ladder = ladder_of(stored, rows, estimator)
    x, worth = weighted_draws.draw(model, ladder, count, effort, MOST_ROUNDS, estimator, seed)
    return FairDraws(gibbs_chains.draw(stored.layers, x.cpu().numpy(), 1, random), worth)
