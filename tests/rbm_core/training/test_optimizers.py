"""Adam, the schedules and the L1 penalty on both paths, against torch.optim and autograd."""

import math

import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.settings import Training
from rbm_core.training.loop import TrainingRows
from rbm_core.training.pair_table import PairTable
from tests.builders import both_paths, random_model, random_rows, state_of, train

UPDATES, RATE, DECAY, L1, TIME_SCALE = 30, 0.02, 0.05, 0.01, 4
SCHEDULES = {
    "constant": lambda t: 1,
    "inverse_sqrt": lambda t: 1 / math.sqrt(1 + t / TIME_SCALE),
    "inverse": lambda t: 1 / (1 + t / TIME_SCALE),
}


def loss(weights, hidden_bias, x):
    """The Bhattacharyya term of two rows, from its definition, with both penalties."""
    p, q = torch.sigmoid(x @ weights + hidden_bias)
    log_overlap = ((p * q).sqrt() + ((1 - p) * (1 - q)).sqrt()).log().sum()
    return log_overlap + DECAY / 2 * weights.square().sum() + L1 * weights.abs().sum()


@both_paths
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize(("optimizer", "momentum"), [("sgd", 0), ("adam", 0), ("adam", 0.5)])
def test_training_follows_torchs_own_optimizer(backend, optimizer, momentum, schedule):
    # With λ = ∞ and one possible pair, nothing is sampled, so the two runs can be compared.
    model, x = random_model(5, 3), random_rows(2, 5, grey=True)
    rows = TrainingRows(x, PairTable.of_table(torch.tensor([[1], [0]])), False)
    own = {"optimizer": optimizer, "schedule": schedule, "schedule_updates": TIME_SCALE, "l1": L1}
    settings = Training(3, RATE, 2, DECAY, momentum, lambda_=math.inf, **own)
    state = state_of(model, x, settings)
    train(backend.trainer, state, rows, settings, 0, range(UPDATES))

    theirs = [part.double().requires_grad_() for part in (model.weights, model.hidden_bias)]
    if optimizer == "adam":
        stepper = torch.optim.Adam(theirs, RATE, betas=(momentum or 0.9, 0.999))
    else:
        stepper = torch.optim.SGD(theirs, RATE)
    scheduler = torch.optim.lr_scheduler.LambdaLR(stepper, SCHEDULES[schedule])
    for number in range(1, UPDATES + 1):
        # Ours is the paper's quicker form, which adds ε before the correction of the mean square.
        stepper.param_groups[0]["eps"] = 1e-8 / math.sqrt(1 - 0.999**number)
        stepper.zero_grad()
        loss(*theirs, x.double()).backward()
        stepper.step()
        scheduler.step()

    assert (state.model.weights - model.weights).abs().max() > 0.01
    assert_allclose(state.model.weights, theirs[0].detach(), atol=2e-4)
    assert_allclose(state.model.hidden_bias, theirs[1].detach(), atol=2e-4)
    assert torch.equal(state.model.visible_bias, model.visible_bias)
