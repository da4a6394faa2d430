"""Each sampler's chains against the enumerated distribution of a tiny model."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.model.equations import Parameters, hidden_from_visible
from rbm_core.model.random_numbers import seeded_uniform
from rbm_core.settings import Training
from rbm_core.training.loop import negative_phase, update
from tests.builders import (
    both_paths,
    needs_gpu,
    random_model,
    random_rows,
    state_of,
    train,
    unpaired,
)
from tests.oracles import Enumerated, state_numbers

CHAINS = 20_000
SAMPLING_ERROR = 4 * 0.5 / CHAINS**0.5
MODEL = random_model(4, 3, 1.5)
X = torch.zeros(CHAINS, 4)
# All on or all off, with a barrier between. The first has 3/4 of the mass.
TWO_MODES = Parameters(
    torch.full((6, 6), 4.0), torch.full([6], -12 + np.log(3) / 6), torch.full([6], -12.0)
)


def frequencies(rows):
    return np.bincount(state_numbers(rows.cpu()), minlength=2 ** rows.shape[1]) / len(rows)


def last_rows(state, settings, updates, x=X):
    uniform, h = seeded_uniform(0, x.device), hidden_from_visible(state.model, x)
    return [negative_phase(state, h, settings, uniform)[0] for _ in range(updates)][-1]


def sampler(name, **settings):
    return Training(3, 0.1, 8, sampler=name, chains=CHAINS, **{"temperatures": 4} | settings)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    ("name", "steps", "updates"),
    [("cd", 40, 1), ("rdm", 40, 1), ("pcd", 1, 40), ("fpcd", 2, 20), ("pt", 1, 20), ("pt", 2, 10)],
)
def test_chains_reach_the_exact_distribution(name, steps, updates, device):
    settings, x = sampler(name, gibbs_steps=steps), X.to(device)
    state = state_of(MODEL, random_rows(9, 4).to(device), settings)
    exact = Enumerated(*MODEL).chances()
    assert_allclose(frequencies(last_rows(state, settings, updates, x)), exact, atol=SAMPLING_ERROR)


@pytest.mark.parametrize("name", ["cd", "rdm"])
def test_other_chains_start_afresh_each_time(name):
    model = random_model(4, 3, 3, seed=1)
    settings, oracle = sampler(name), Enumerated(*model)
    starts = oracle.x if name == "rdm" else X[:1]
    one_step = np.exp(oracle.log_hidden_given(starts)).mean(0) @ oracle.visible_given_hidden()
    rows = last_rows(state_of(model, X, settings), settings, 10)
    assert_allclose(frequencies(rows), one_step, atol=SAMPLING_ERROR)
    assert np.abs(one_step - oracle.chances()).max() > 2 * SAMPLING_ERROR


@both_paths
@pytest.mark.parametrize("last_visible", ["sample", "probabilities"])
def test_pcds_chains_persist_through_training(backend, last_visible):
    settings = Training(3, 0.0, 1, sampler="pcd", chains=CHAINS, last_visible=last_visible)
    state = state_of(MODEL, X, settings)
    train(backend.trainer, state, unpaired(X[:4]), settings, 0, range(10))
    oracle = Enumerated(*MODEL)
    exact = oracle.chances() @ np.exp(oracle.log_hidden_given(oracle.x))
    assert_allclose(frequencies(state.chains), exact, atol=SAMPLING_ERROR)


@pytest.mark.parametrize("name", ["cd", "rdm", "pcd", "fpcd", "pt"])
def test_probabilities_have_the_mean_of_the_samples(name):
    settings = sampler(name, gibbs_steps=30, last_visible="probabilities")
    rows = last_rows(state_of(MODEL, random_rows(9, 4), settings), settings, 1)
    oracle = Enumerated(*MODEL)
    assert ((rows > 0) & (rows < 1)).all()
    assert_allclose(rows.mean(0), oracle.chances() @ oracle.x, atol=SAMPLING_ERROR)


@pytest.mark.parametrize("name", ["cd", "rdm", "pcd", "fpcd", "pt"])
@pytest.mark.parametrize("last_visible", ["sample", "probabilities"])
def test_rows_come_with_their_own_hidden_means(name, last_visible):
    settings, x = Training(3, 0.1, 8, sampler=name, last_visible=last_visible), random_rows(8, 4)
    state, uniform = state_of(MODEL, x, settings), seeded_uniform(0, x.device)
    y, h_y = negative_phase(state, hidden_from_visible(MODEL, x), settings, uniform)
    assert_allclose(h_y, Enumerated(*MODEL).mean_hidden(y), atol=1e-6)


def test_tempering_crosses_a_barrier_that_holds_pcd():
    oracle, shares = Enumerated(*TWO_MODES), {}
    for name in ("pcd", "pt"):
        settings = Training(6, 0.1, 8, sampler=name, chains=1000, temperatures=6)
        state = state_of(TWO_MODES, random_rows(50, 6), settings)
        state.chains.zero_()
        shares[name] = float(last_rows(state, settings, 250, torch.zeros(1, 6)).mean())
    assert shares["pt"] == pytest.approx((oracle.chances() @ oracle.x).mean(), abs=0.05)
    assert shares["pcd"] < 0.01


def test_fast_weights_lead_the_chains_and_follow_the_gradient():
    settings = sampler("fpcd", fast_rate=3, fast_decay=0.25, weight_decay=0.5)
    x, fast = random_rows(5, 4), random_model(4, 3, seed=5)
    state = state_of(MODEL, x, settings)._replace(fast=fast.clone())
    both = Enumerated(*(a + b for a, b in zip(MODEL, fast, strict=True)))
    assert_allclose(
        frequencies(last_rows(state, settings, 60)), both.chances(), atol=SAMPLING_ERROR
    )

    update(state, unpaired(x), torch.arange(5), 1, settings, seeded_uniform(1, x.device))
    gradient = x.numpy().T @ Enumerated(*MODEL).mean_hidden(x) / 5
    gradient -= (both.x.T * both.chances()) @ both.mean_hidden(both.x)
    gradient -= 0.5 * MODEL.weights.numpy()
    assert_allclose(state.fast.weights, 0.75 * fast.weights.numpy() + 0.3 * gradient, atol=0.004)
    assert_allclose(state.model.weights, MODEL.weights.numpy() + 0.1 * gradient, atol=0.002)
