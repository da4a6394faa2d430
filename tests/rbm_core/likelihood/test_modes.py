"""The ladder, on models whose layers are both large and whose answers are known."""

import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS
from rbm_core.effort import Effort
from rbm_core.likelihood import weighted_draws
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.modes import ladder_to_keep
from tests.builders import (
    both_paths,
    hidden_mode,
    random_model,
    rows_of_two_modes,
    side_by_side,
    two_modes,
)
from tests.oracles import Enumerated, log_z_of_equal_units, state_numbers

ESTIMATOR = AisEstimator(KERNELS)


def ladder_for(model, x, estimator=ESTIMATOR):
    return ladder_to_keep(model, x, smoothed_means(x), estimator, 0)


@both_paths
@pytest.mark.parametrize("rows", [slice(None), slice(1, 20)], ids=["in the data", "far from it"])
def test_a_mode_that_plain_ais_misses_is_found(backend, rows):
    (model, x), estimator = hidden_mode(), AisEstimator(backend)
    exact, ladder = log_z_of_equal_units(*model), ladder_for(model, x[rows], estimator)
    plain, ours = (
        estimator.ascend(model, each, Effort(512, 100), 0).estimate
        for each in (ladder.first_foot(), ladder)
    )
    assert plain.log_z < exact - 15
    assert ours.log_z == pytest.approx(exact, abs=min(0.5, 4 * ours.stderr))


def test_a_block_diagonal_teacher_with_sixteen_modes():
    parts = [two_modes(32, share) for share in (0.02, 0.3, 0.7, 0.99)]
    x = torch.randint(2, (200, 4), generator=torch.manual_seed(0)).repeat_interleave(32, 1).float()
    model = side_by_side(parts)
    found = ESTIMATOR.ascend(model, ladder_for(model, x), Effort(256, 200), 0).estimate
    assert found.stderr < 0.1
    exact = sum(log_z_of_equal_units(*part) for part in parts)
    assert found.log_z == pytest.approx(exact, abs=0.02 + 4 * found.stderr)


@pytest.mark.parametrize("share", [1e-9, 0.1, 0.7])
def test_each_mode_gets_the_models_share_of_the_samples_and_not_the_datas(share):
    model = two_modes(share=share)
    ladder = ladder_for(model, rows_of_two_modes())
    drawn = weighted_draws.draw(model, ladder, 1000, Effort(1000, 100), 3, ESTIMATOR, 0)
    is_on = drawn.x.float().mean(1) > 0.5
    assert float(is_on.float().mean()) == pytest.approx(share, abs=0.03)
    assert float(is_on[:200].float().mean()) == pytest.approx(share, abs=0.1)  # they are shuffled
    assert drawn.effective_size > 500


@both_paths
def test_samples_follow_the_enumerated_distribution_even_after_a_short_climb(backend):
    model, estimator = random_model(4, 3, 2.0), AisEstimator(backend)
    ladder = ladder_for(model, torch.zeros(5, 4), estimator)
    x = weighted_draws.draw(model, ladder, 20_000, Effort(20_000, 2), 1, estimator, 0).x
    shares = np.bincount(state_numbers(x.long()), minlength=16) / len(x)
    assert shares == pytest.approx(Enumerated(*model).chances(), abs=0.015)


@pytest.mark.parametrize(("visible", "hidden", "scale"), [(1, 1, 1), (5, 3, 0), (5, 3, 900)])
def test_odd_models_get_a_ladder_from_a_single_row_of_bytes(visible, hidden, scale):
    model = random_model(visible, hidden, scale)
    ladder = ladder_for(model, torch.ones(1, visible, dtype=torch.uint8))
    assert float(ladder.shares.sum()) == pytest.approx(1)
    found = ESTIMATOR.ascend(model, ladder, Effort(256, 2000), 0).estimate
    assert found.log_z == pytest.approx(Enumerated(*model).log_z(), abs=0.05, rel=1e-3)
