import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.fitting.tracker import Tracker
from rbm_core.likelihood.floor import fresh_log_weights, log_z_floor
from rbm_core.model.random_numbers import seeded_uniform
from tests.builders import hidden_mode, random_model, random_rows
from tests.oracles import Enumerated, log_z_of_equal_units


def test_fresh_particles_estimate_z_without_bias_and_their_floor_lies_below():
    model, x = random_model(6, 4, 0.7), random_rows(20, 6, grey=True)
    exact, uniform = Enumerated(*model).log_z(), seeded_uniform(0, x.device)
    weights = torch.cat([fresh_log_weights(model, x, uniform).exp() for _ in range(1500)])
    assert np.log(weights.mean().item()) == pytest.approx(exact, abs=0.02)
    floors = np.array([log_z_floor(model, x, 128, uniform) for _ in range(200)])
    assert (floors < exact).mean() > 0.95
    assert floors.mean() > exact - 0.5


def test_a_mode_that_the_particles_miss_is_found_from_the_data():
    model, x = hidden_mode()
    exact = log_z_of_equal_units(*model)
    with_the_mode, without = (
        Tracker(model, rows, 0).follow(model, 1, 30, KERNELS) for rows in (x, x[1:20])
    )
    assert without < exact - 15
    assert exact - 2 < with_the_mode < exact + 0.5
