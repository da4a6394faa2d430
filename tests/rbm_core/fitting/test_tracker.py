import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.fitting import tracker as tracker_module
from rbm_core.fitting.tracker import Tracker
from rbm_core.likelihood.ais import AisEstimator
from rbm_core.likelihood.floor import fresh_log_weights, log_z_floor
from rbm_core.model.ladder import plain_ladder
from rbm_core.model.random_numbers import seeded_uniform
from tests.builders import (
    hidden_mode,
    random_model,
    random_rows,
    rows_of_two_modes,
    side_by_side,
    two_modes,
)
from tests.oracles import Enumerated, log_z_of_equal_units


def test_fresh_particles_estimate_z_without_bias_and_their_floor_lies_below():
    model, x = random_model(6, 4, 0.7), random_rows(20, 6, grey=True)
    exact, uniform = Enumerated(*model).log_z(), seeded_uniform(0, x.device)
    weights = torch.cat([fresh_log_weights(model, x, uniform).exp() for _ in range(1500)])
    assert np.log(weights.mean().item()) == pytest.approx(exact, abs=0.02)
    floors = np.array([log_z_floor(model, x, 128, uniform) for _ in range(200)])
    assert (floors < exact).mean() > 0.95
    assert floors.mean() > exact - 0.5


def tracker_for(model, x, allowance=100, seed=0):
    return Tracker(model, x, allowance, seed, KERNELS)


def test_a_mode_that_comes_and_goes_is_followed_without_the_floor(monkeypatch):
    monkeypatch.setattr(tracker_module, "log_z_floor", lambda *_: -np.inf)
    tracker = tracker_for(two_modes(), rows_of_two_modes())
    for epoch, share in enumerate([0.5, 1e-14, 1e-14, 1 - 1e-14, 0.3, 1e-14]):
        model = two_modes(share=share)
        found = tracker.follow(model, 0.0, epoch)
        assert found.log_z == pytest.approx(log_z_of_equal_units(*model), abs=0.3)
        assert not found.is_lost


def test_the_error_bars_cover_the_truth_and_more_steps_narrow_them():
    parts = [random_model(8, 8, 1.2, seed) for seed in range(8)]
    exact, model = sum(Enumerated(*part).log_z() for part in parts), side_by_side(parts)
    widths = []
    for allowance in 20, 300:
        tracker = tracker_for(model, random_rows(50, 64), allowance)
        log_z, stderr, _ = np.array([tracker.follow(model, 0.0, n) for n in range(60)]).T
        assert np.mean(abs(log_z - exact) < 2 * stderr) >= 0.9
        widths.append(np.median(stderr))
    assert widths[1] < widths[0] / 2 < 0.5


def test_steps_are_spent_only_where_they_are_needed(monkeypatch):
    def steps_for(model):
        tracker, efforts, ascend = tracker_for(model, random_rows(50, 30)), [], AisEstimator.ascend
        with monkeypatch.context() as patched:
            patched.setattr(AisEstimator, "ascend", lambda *a: efforts.append(a[3]) or ascend(*a))
            for epoch in range(20):
                tracker.follow(model, -100.0 * min(epoch, 1), epoch)
        return sum(effort.steps for effort in efforts)

    easy, hard = steps_for(random_model(30, 30, 0.01)), steps_for(random_model(30, 30, 3))
    assert easy < hard <= 100 * (20 + 7)  # it starts with some savings


def test_a_mode_that_the_scouts_miss_is_bounded_from_the_data_and_owned_up_to(monkeypatch):
    model, x = hidden_mode()
    plain = plain_ladder(x.mean(0), 40)
    monkeypatch.setattr(tracker_module, "find_ladder", lambda *_: plain)
    found = tracker_for(model, x).follow(model, 0.0, 1)
    assert found.log_z == pytest.approx(log_z_of_equal_units(*model), abs=2)
    assert found.is_lost
    assert found.stderr > 2
