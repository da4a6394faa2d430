from dataclasses import replace

import numpy as np
import pytest
import torch

from rbm_core.backends.backend import KERNELS, torch_backend
from rbm_core.effort import Effort
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.estimates import Likelihoods
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.model.equations import Parameters
from tests.builders import (
    both_paths,
    hidden_mode,
    random_model,
    random_rows,
    side_by_side,
    two_modes,
)
from tests.oracles import Enumerated, log_z_of_equal_units
from tests.public_data import PUBLIC_DATA

REFERENCE = PUBLIC_DATA / "reference"


def likelihoods(model, x, backend=KERNELS, finds_modes=True):
    estimator = AisEstimator(backend)
    ladder = ladder_to_keep(model, x, smoothed_means(x), estimator, 0)
    ladder = ladder if finds_modes else ladder.first_foot()
    return Likelihoods(model, lambda: ladder, x, 0, estimator)


def machines(count, units):
    parts = [random_model(units, units, seed=seed) for seed in range(count)]
    return side_by_side(parts), sum(Enumerated(*part).log_z() for part in parts)


@both_paths
def test_a_small_model_is_exact(backend):
    model, x = random_model(40, 6), random_rows(15, 40)
    result = likelihoods(model, x, backend).score()
    assert (result.method, result.stderr) == ("exact", 0)
    assert result.log_likelihood == pytest.approx(Enumerated(*model).log_likelihood(x), rel=1e-12)


@pytest.mark.parametrize(("backend", "rows"), [(KERNELS, 1), (torch_backend("cpu"), 50)])
def test_a_large_model_gets_ais_which_finds_the_exact_value(backend, rows):
    model, exact = machines(3, 8)
    result = likelihoods(model, random_rows(rows, 24), backend).score()
    assert result.method == "ais"
    assert 0 < result.stderr < 0.04
    assert result.log_z == pytest.approx(exact, abs=4 * result.stderr)


def test_a_check_is_exact_where_it_can_be():
    model, exact = machines(2, 11)
    estimates = likelihoods(model, random_rows(9, 22))
    check = estimates.check(estimates.score())
    assert (check.trusted.method, check.estimators_disagree) == ("exact", False)
    assert check.trusted.log_z == pytest.approx(exact, rel=1e-12)


def test_an_honest_score_holds_and_any_other_is_flagged():
    model, exact = machines(4, 7)
    estimates = likelihoods(model, random_rows(50, 28))
    score = estimates.score()
    check = estimates.check(score)
    assert (check.trusted, check.estimators_disagree) == (check.ais, False)
    assert check.trusted.stderr < 0.7 * score.stderr
    assert check.trusted.log_z == pytest.approx(exact, abs=4 * check.trusted.stderr)

    higher, lower = (
        replace(score, log_likelihood=score.log_likelihood + gap, log_z=score.log_z - gap)
        for gap in (1, -1)
    )
    assert estimates.check(higher)[::4] == (check.ais, True)
    assert estimates.check(lower)[::4] == (lower, True)


def test_a_model_that_fools_ais_is_caught():
    model, x = hidden_mode()
    exact = log_z_of_equal_units(*model)
    estimates = likelihoods(model, x, finds_modes=False)
    score = estimates.score()
    check = estimates.check(score)
    assert check.ais.log_z < exact - 5
    assert check.ais.stderr < 0.1  # and nothing in AIS itself shows it
    assert (score.method, score.log_z) == ("floor", check.bound.log_z)
    assert (check.trusted.method, check.estimators_disagree) == ("floor", True)
    assert exact - 0.5 < check.trusted.log_z < exact + 0.1
    assert check.reverse.log_z > check.ais.log_z + 1


def test_reverse_ais_is_given_the_other_feet_before_it_lowers_a_score():
    model, x = two_modes(share=0.5), (torch.arange(100) < 20).float()[:, None].repeat(1, 40)
    estimates, short = likelihoods(model, x), Effort(256, 300)
    assert estimates.reverse_ais(short).log_z > log_z_of_equal_units(*model) + 1
    check = estimates.check(effort=short)
    for found in check.trusted, check.reverse:
        assert found.log_z == pytest.approx(log_z_of_equal_units(*model), abs=0.15)


def test_reverse_ais_is_given_more_steps_before_it_lowers_a_score_by_a_little():
    model, exact = machines(12, 7)
    x = AisEstimator(KERNELS).gibbs(model, random_rows(500, 84), 200, 0).x
    estimates, short = likelihoods(model, x), Effort(8192, 3)
    for to_modes in False, True:
        assert estimates.reverse_ais(short, to_modes).log_z > exact + 0.7
    check = estimates.check(effort=short)
    assert check.reverse.log_z == pytest.approx(exact, abs=0.45)
    assert (check.trusted, check.estimators_disagree) == (check.ais, False)


def test_one_row_in_a_missed_mode_is_enough():
    model, x = hidden_mode()
    rows = torch.cat([x[:1], torch.zeros(100_000, 40)])
    floor = likelihoods(model, rows, finds_modes=False).score()
    assert floor.log_z == pytest.approx(log_z_of_equal_units(*model), abs=1e-6)


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="the reference MNIST model is not here")
def test_the_published_mnist_model():
    with np.load(REFERENCE / "mnist_cd25_500.npz") as arrays:
        model = Parameters(*(torch.tensor(arrays[name]) for name in Parameters._fields))
    with np.load(REFERENCE / "mnist_binarized.npz") as arrays:
        x = torch.tensor(arrays["test"], dtype=torch.float32)
    result = likelihoods(model, x).score()
    assert result.log_likelihood + result.log_z == pytest.approx(364.926, abs=0.001)
    # Another CPU rounds differently and so draws other chains. Seeds spread by about 0.5.
    assert result.log_z == pytest.approx(451.28, abs=1.5)
