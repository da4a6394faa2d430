"""What an update should be, on both paths, against the oracle."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.backends.backend import KERNELS
from rbm_core.settings import Training
from rbm_core.training.loop import TrainingRows
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import initial_state
from tests.builders import (
    both_paths,
    clustered_rows,
    random_model,
    random_rows,
    state_of,
    train,
    unpaired,
)
from tests.oracles import Enumerated, term_gradient

COPIES = 40_000
SAMPLING_ERROR = 4 * 0.5 / math.sqrt(4 * COPIES)


def one_full_batch_step(backend, model, rows, **settings):
    """With a rate of 1, the change is the gradient."""
    training = Training(len(model.hidden_bias), 1.0, len(rows.values), **settings)
    state = state_of(model, rows.values, training)
    train(backend.trainer, state, rows, training, 0, range(1))
    return state.model.plus(model.times(-1))


@both_paths
@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("grey", [False, True])
def test_the_sampled_cd_gradient_averages_to_the_exact_one(backend, steps, grey):
    model, x = random_model(5, 3, 2), random_rows(4, 5, grey=grey)
    ours = one_full_batch_step(backend, model, unpaired(x.repeat(COPIES, 1)), gibbs_steps=steps)
    oracle = Enumerated(*model)
    for sampled, exact in zip(ours, oracle.expected_cd_gradient(x, steps), strict=True):
        assert_allclose(sampled, exact, atol=SAMPLING_ERROR)
    # The tolerance is tight enough to tell CD-n from CD-(n + 1).
    other = oracle.expected_cd_gradient(x, steps + 1)[0]
    assert np.abs(ours.weights.numpy() - other).max() > SAMPLING_ERROR


@both_paths
def test_sampled_grey_values_give_the_mean_gradient_of_their_binary_rows(backend):
    model, grey = random_model(3, 3, 2), torch.tensor([[0.2, 0.5, 0.9]])
    ours = one_full_batch_step(backend, model, unpaired(grey.repeat(4 * COPIES, 1), sampled=True))
    oracle = Enumerated(*model)
    chances = np.where(oracle.x, grey, 1 - grey).prod(1)
    exact = sum(
        chance * oracle.expected_cd_gradient(row[None], 1)[0]
        for chance, row in zip(chances, oracle.x, strict=True)
    )
    assert_allclose(ours.weights, exact, atol=SAMPLING_ERROR)


@both_paths
@pytest.mark.parametrize("lambda_", [0.7, math.inf])
def test_one_drawn_neighbour_averages_to_the_gradient_over_all_k(backend, lambda_):
    model, x = random_model(5, 3, 2), random_rows(4, 5, 3, grey=True)
    neighbours = torch.tensor([[1, 2], [0, 3], [3, 1], [0, 2]])
    rows = TrainingRows(
        x.repeat(COPIES, 1), PairTable.of_table(neighbours.repeat(COPIES, 1)), False
    )
    ours = one_full_batch_step(backend, model, rows, lambda_=lambda_, weight_decay=0.1)

    term = term_gradient(model, x.repeat_interleave(2, 0), x[neighbours.ravel()])
    expected = [-gradient for gradient in term]
    if lambda_ < math.inf:
        cd = Enumerated(*model).expected_cd_gradient(x, 1)
        expected = [a + lambda_ * b for a, b in zip(cd, expected, strict=True)]
    expected[0] -= 0.1 * model.weights.numpy()
    for sampled, exact in zip(ours, expected, strict=True):
        assert_allclose(sampled, exact, atol=SAMPLING_ERROR)


@both_paths
def test_momentum_carries_on_and_decay_leaves_the_biases_alone(backend):
    # A row paired with itself has no gradient, which leaves only momentum and decay.
    model, velocity = random_model(4, 3), random_model(4, 3, seed=1)
    rows = TrainingRows(random_rows(1, 4), PairTable.of_table(torch.tensor([[0]])), False)
    expected = [0.5 * speed for speed in velocity]
    expected[0] -= 0.2 * 0.3 * model.weights
    before = model.clone()
    settings = Training(3, 0.2, 8, weight_decay=0.3, momentum=0.5, lambda_=math.inf)
    state = state_of(model, rows.values, settings)._replace(model=model, velocity=velocity)
    train(backend.trainer, state, rows, settings, 0, range(1))
    for new, old, speed, exact in zip(model, before, velocity, expected, strict=True):
        assert_allclose(speed, exact, atol=1e-6)
        assert_allclose(new, old + exact, atol=1e-6)


@both_paths
def test_without_momentum_the_velocity_stays_zero(backend):
    rows, settings = unpaired(random_rows(9, 4)), Training(3, 0.2, 4, weight_decay=0.1)
    state = initial_state(rows.values, settings, 0)
    train(backend.trainer, state, rows, settings, 0, range(2))
    assert not any(speed.any() for speed in state.velocity)


@pytest.mark.parametrize("momentum", [0, 0.5])
def test_an_idle_weight_never_decays_into_the_denormals(momentum):
    # A row paired with itself has no gradient.
    rows = TrainingRows(random_rows(1, 4), PairTable.of_table(torch.tensor([[0]])), False)
    settings = Training(3, 0.5, 1, 0.5, momentum, lambda_=math.inf)
    state = state_of(random_model(4, 3), rows.values, settings)
    for epoch in range(0, 600, 10):
        train(KERNELS.trainer, state, rows, settings, 0, range(epoch, epoch + 10))
        sizes = torch.cat([state.model.weights, state.velocity.weights]).abs()
        assert not ((sizes > 0) & (sizes < torch.finfo(torch.float32).tiny)).any()
    assert sizes.max() < 1e-18


@both_paths
@pytest.mark.parametrize(
    "absurd",
    [{"learning_rate": 1e300}, {"weight_decay": 1e300}, {"sampler": "fpcd", "fast_rate": 1e300}],
    ids=str,
)
def test_a_setting_beyond_float32_diverges_without_an_error(backend, absurd):
    rows, settings = unpaired(random_rows(9, 4)), replace(Training(3, 0.2, 4), **absurd)
    state = initial_state(rows.values, settings, 0)
    train(backend.trainer, state, rows, settings, 0, range(1))
    assert not state.model.weights.isfinite().all()


@both_paths
@pytest.mark.parametrize(
    "variation",
    [
        {},
        {"sampler": "pcd", "gibbs_steps": 1, "chains": 100, "centered": True, "averaging": 100},
        {"sampler": "fpcd", "gibbs_steps": 2, "momentum": 0.4, "averaging": 100, "centered": True},
        {
            "sampler": "pt",
            "gibbs_steps": 1,
            "temperatures": 4,
            "momentum": 0.4,
            "averaging": 100,
            "centered": True,
        },
        {"sampler": "rdm", "gibbs_steps": 10},
    ],
    ids=lambda variation: variation.get("sampler", "cd"),
)
def test_training_recovers_a_teacher(backend, variation):
    if backend is KERNELS and variation.get("sampler") in ("fpcd", "pt", "rdm"):
        pytest.skip("the kernels hand this sampler to torch, which has its own case")
    weights = random_model(6, 2, 3, seed=4).weights
    teacher = Enumerated(weights, -weights.sum(1) / 2, -weights.sum(0) / 2)  # each unit is 50% on
    drawn = np.random.default_rng(0).choice(64, 2000, p=teacher.chances())
    x = torch.tensor(teacher.x[drawn]).float()
    settings = Training(4, 0.2, 500, **{"momentum": 0.8, "gibbs_steps": 5} | variation)

    def gap_after(epochs, seed):
        state = initial_state(x, settings, seed=0)
        train(backend.trainer, state, unpaired(x), settings, seed, range(epochs))
        return teacher.log_likelihood(x) - Enumerated(*state.kept).log_likelihood(x)

    assert gap_after(0, 0) > 0.2
    # PCD's chains lose a mode now and then, and rdm's are short, so one seed would decide by luck.
    seeds = range(3 if settings.sampler in ("pcd", "rdm") else 1)
    epochs = 200 if settings.momentum == 0.8 else 500
    assert np.median([gap_after(epochs, seed) for seed in seeds]) < 0.03


@both_paths
def test_centring_with_decay_comes_to_rest_where_the_true_gradient_vanishes(backend):
    x = torch.tensor(clustered_rows(300, 6, 2)[0])
    settings = Training(
        2, 0.3, 300, 0.03, sampler="pcd", centered=True, averaging=10**6, initial_weights=0.5
    )
    state = initial_state(x, settings, 0)
    train(backend.trainer, state, unpaired(x), settings, 0, range(3000))
    by_weights, by_visible, by_hidden = Enumerated(*state.kept).expected_cd_gradient(x, 200)
    assert_allclose(by_weights, 0.03 * state.kept.weights, atol=0.006)
    assert_allclose(np.r_[by_visible, by_hidden], 0, atol=0.006)
    assert state.kept.weights.abs().max() > 0.8  # so decay·W·ν, the error if decay came last, shows


@both_paths
def test_the_average_has_the_memory_asked_for_and_leaves_training_alone(backend):
    rows, plain = unpaired(random_rows(8, 6)), Training(4, 0.3, 8)
    averaged = replace(plain, averaging=5)
    state, expected = initial_state(rows.values, plain, 0), 0
    for update in range(1, 81):
        train(backend.trainer, state, rows, plain, 0, range(update - 1, update))
        expected += (state.model.weights.numpy() - expected) / np.clip(update / 10, 1, 5)
    both = initial_state(rows.values, averaged, 0)
    train(backend.trainer, both, rows, averaged, 0, range(80))
    assert torch.equal(both.model.weights, state.model.weights)
    assert_allclose(both.kept.weights, expected, atol=1e-5)
    assert np.abs(expected - state.kept.weights.numpy()).max() > 0.01


@both_paths
@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_weights_do_not_depend_on_how_the_epochs_are_cut(backend, sampler):
    rows = unpaired(random_rows(25, 6, grey=True), True)
    settings = Training(4, 0.1, 8, momentum=0.5, sampler=sampler, centered=True, averaging=9)

    def trained(pieces, seed=7):
        state = initial_state(rows.values, settings, 0)
        for epochs in pieces:
            train(backend.trainer, state, rows, settings, seed, epochs)
        return state.kept.weights

    assert torch.equal(trained([range(6)]), trained([range(1), range(1, 4), range(4, 6)]))
    assert not torch.equal(trained([range(6)]), trained([range(6)], seed=8))
