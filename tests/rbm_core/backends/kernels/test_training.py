"""The kernel makes the torch path's update, given the same random numbers."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rbm_core.backends.kernels import training as kernel
from rbm_core.data.published.built_in import digits
from rbm_core.measures.exact_sum import exact_log_z
from rbm_core.model.equations import hidden_free_energy, mean_free_energy
from rbm_core.settings import Training
from rbm_core.system.threads import threads
from rbm_core.training import loop
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import initial_state
from tests.builders import (
    kernel_numbers,
    needs_gpu,
    random_model,
    random_rows,
    split_key,
    state_of,
    train,
    unpaired,
)

SEED, EPOCH = 11, 4


def assert_same_epoch(rows, visible, settings, grey="binary", scale=1.0, device="cpu", density=1.0):
    neighbours = torch.tensor(np.random.default_rng(0).integers(rows, size=(rows, 3)))
    values = random_rows(rows, visible, grey=grey != "binary")
    values *= random_rows(rows, visible, seed=1, grey=True) < density
    data = loop.TrainingRows(values, PairTable.of_table(neighbours), grey == "sample")
    model = random_model(visible, settings.hidden_units, scale)
    state, reference = (state_of(model, values.to(place), settings) for place in ("cpu", device))
    velocity = random_model(visible, settings.hidden_units, 0.01, seed=1)
    for speed, own in zip(
        [*velocity, *velocity], [*state.velocity, *reference.velocity], strict=True
    ):
        own.copy_(speed)
    for square in *state.mean_square, *reference.mean_square:
        square.fill_(0.01)  # from 0, Adam would blow a rounding error up to a whole step
    for each in (state, reference) if settings.sampler == "ptt" else ():
        states, energies, log_weights, _, pace = each.reservoir
        states.copy_(random_rows(*states.shape))
        energies.copy_(hidden_free_energy(each.frozen, states))
        log_weights.copy_(torch.linspace(-2, 0, len(states)))
        pace.fill_(0.6)

    train(kernel.trainer, state, data, settings, SEED, range(EPOCH, EPOCH + 1))

    key, order = split_key(SEED, EPOCH), np.arange(rows)
    if rows > settings.batch_size:
        kernel.shuffle(order, split_key(key, 0))
    data = loop.TrainingRows(
        values.to(device), PairTable.of_table(neighbours.to(device)), data.sampled
    )
    batches = torch.tensor(order, device=device).split(settings.batch_size)
    for index, batch in enumerate(batches, 1):
        numbers = kernel_numbers(split_key(key, index), device)
        loop.update(reference, data, batch, EPOCH * len(batches) + index, settings, numbers)
    for name, ours in state.tensors().items():
        assert torch.isfinite(ours).all()
        assert_allclose(ours, reference.tensors()[name].cpu(), rtol=1e-6, atol=3e-6, err_msg=name)


@pytest.mark.parametrize("lambda_", [0, 0.7, math.inf])
@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("grey", ["binary", "sample", "none"])
@pytest.mark.parametrize("rows", [8, 21], ids=["one update", "short last batch"])
def test_every_kind_of_update(lambda_, steps, grey, rows):
    settings = Training(19, 0.1, 8, 0.01, 0.6, steps, lambda_)
    assert_same_epoch(rows, 37, settings, grey)


@pytest.mark.parametrize("lambda_", [0, 0.7, math.inf])
@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("last_visible", ["sample", "probabilities"])
@pytest.mark.parametrize(("sampler", "chains"), [("cd", None), ("pcd", 3), ("pcd", 20), ("ptt", 9)])
def test_pcd_probabilities_centring_and_averaging(lambda_, steps, last_visible, sampler, chains):
    settings = Training(11, 0.1, 8, 0.01, 0.6, steps, lambda_, sampler=sampler, chains=chains)
    extras = {"last_visible": last_visible, "centered": True, "averaging": 100}
    assert_same_epoch(21, 13, replace(settings, **extras), "sample")


@pytest.mark.parametrize(("sampler", "chains"), [("cd", None), ("pcd", 1)])
@pytest.mark.parametrize(("rows", "batch"), [(4, 1), (9, 4)], ids=["batch 1", "last batch 1"])
def test_one_chain_of_a_wide_layer(sampler, chains, rows, batch):
    settings = Training(131, 0.1, batch, 0.01, gibbs_steps=2, sampler=sampler, chains=chains)
    assert_same_epoch(rows, 37, settings, scale=0.1)


@pytest.mark.parametrize("variation", [{}, {"centered": True, "momentum": 0.5}], ids=str)
@pytest.mark.parametrize(("visible", "hidden"), [(16, 8), (9, 1), (112, 15), (113, 15), (40, 16)])
def test_a_narrow_hidden_layer(visible, hidden, variation):
    assert_same_epoch(70, visible, Training(hidden, 0.1, 60, 0.01, **variation), scale=0.1)


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize(
    "variation",
    [
        {"optimizer": "adam"},
        {"optimizer": "adam", "momentum": 0.5, "l1": 0.02, "schedule": "inverse", "averaging": 9},
        {"l1": 0.02},
        {"schedule": "inverse_sqrt", "momentum": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("visible", "hidden", "density"),
    [(37, 19, 1), (16, 8, 1), (130, 260, 0.03)],
    ids=["plain", "narrow", "sparse and wide"],
)
def test_adam_schedules_and_l1(visible, hidden, density, variation, centered):
    settings = Training(hidden, 0.02, 3, 0.01, centered=centered, schedule_updates=5, **variation)
    assert_same_epoch(8, visible, settings, scale=0.3, density=density)


@pytest.mark.parametrize("lambda_", [0, 0.7])
@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("batch", [9, 10, 11])
def test_epochs_in_one_call_equal_epochs_one_by_one(teams, batch, sampled, lambda_):
    values, settings = random_rows(10, 17, grey=True), Training(8, 0.1, batch, lambda_=lambda_)
    partners = PairTable.of_table(torch.arange(10).flip(0)[:, None])
    rows = loop.TrainingRows(values, partners, sampled)
    at_once, apart = (state_of(random_model(17, 8), values, settings) for _ in range(2))
    with threads(2):
        train(kernel.trainer, at_once, rows, settings, SEED, range(2, 6))
    for epoch in range(2, 6):
        train(kernel.trainer, apart, rows, settings, SEED, range(epoch, epoch + 1))
    assert all(map(torch.equal, at_once.model, apart.model))
    assert 2 in teams


def test_bytes_and_floats_each_get_their_own_code():
    values, settings, trained = random_rows(10, 17), Training(8, 0.1, 4), []
    for own in values, values.byte(), values:
        state = state_of(random_model(17, 8), values, settings)
        train(kernel.trainer, state, unpaired(own), settings, SEED, range(2))
        trained.append(state.model.weights)
    assert all(torch.equal(weights, trained[0]) for weights in trained)


@given(st.integers(1, 12), st.integers(1, 40), st.integers(1, 40), st.integers(1, 14))
def test_any_shape(rows, visible, hidden, batch):
    assert_same_epoch(rows, visible, Training(hidden, 0.05, batch, 0.01, 0.3, 2, 0.5), "sample")


@pytest.mark.parametrize("grey", ["binary", "none"])
@pytest.mark.parametrize("sampler", ["cd", "pcd"])
@pytest.mark.parametrize(("hidden", "batch"), [(70, 8), (260, 3)], ids=["blocks", "row by row"])
def test_sparse_rows_and_several_blocks(grey, sampler, hidden, batch):
    settings = Training(hidden, 0.1, batch, 0.01, lambda_=0.5, sampler=sampler)
    if sampler == "pcd":
        settings = replace(settings, centered=True, momentum=0.5, averaging=9)
    assert_same_epoch(12, 250, settings, grey, scale=0.1, density=0.1)


@pytest.mark.parametrize(
    "variation",
    [
        {},
        {"lambda_": 0.5, "momentum": 0.5, "gibbs_steps": 2, "last_visible": "probabilities"},
        {"sampler": "pcd", "chains": 2, "centered": True, "averaging": 50},
        {"sampler": "pcd", "chains": 30, "lambda_": 1, "last_visible": "probabilities"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("visible", "hidden"), [(5, 90), (301, 90), (301, 260), (20, 9), (100, 3)])
def test_the_number_of_threads_changes_no_bit(teams, variation, visible, hidden):
    values, settings = random_rows(41, visible, grey=True) ** 4, Training(hidden, 0.1, 10, 0.01)
    rows = loop.TrainingRows(values, PairTable.of_table(torch.arange(41).flip(0)[:, None]), True)

    def trained(count):
        state = state_of(random_model(visible, hidden, 0.1), values, replace(settings, **variation))
        with threads(count):
            train(kernel.trainer, state, rows, replace(settings, **variation), SEED, range(3))
        return state.tensors()

    alone = trained(1)
    for count in (2, 3):
        assert all(torch.equal(tensor, alone[name]) for name, tensor in trained(count).items())
    assert teams == {1, 2, 3}


@pytest.mark.parametrize("variation", [{}, {"sampler": "pcd", "centered": True}], ids=str)
def test_both_paths_reach_the_same_exact_likelihood(variation):
    x = torch.tensor(digits().values[:640] >= 8).float()
    settings = Training(10, 0.2, 64, 1e-4, averaging=30, **variation)

    def likelihood(path, seed):
        state = initial_state(x, settings, seed)
        train(path.trainer, state, unpaired(x), settings, seed, range(40))
        return -mean_free_energy(state.kept.double(), x) - exact_log_z(state.kept)

    ours, theirs = ([likelihood(path, seed) for seed in range(8)] for path in (kernel, loop))
    assert min(ours) > -22  # independent units have -25
    assert abs(np.mean(ours) - np.mean(theirs)) < np.std(theirs, ddof=1) < 0.3


def test_many_chains_add_no_drift():
    assert_same_epoch(21, 9, Training(12, 0.1, 1, sampler="pcd", chains=260), scale=0.1)


def test_inputs_of_a_thousand():
    assert_same_epoch(8, 6, Training(5, 0.1, 8, lambda_=1), scale=1000)


@needs_gpu
def test_the_gpu_makes_the_same_update():
    assert_same_epoch(21, 37, Training(19, 0.1, 8, 0.01, 0.6, 2, 0.7), "sample", device="cuda")


def test_pairs_need_neighbours():
    rows = unpaired(random_rows(4, 3))
    settings = Training(2, 0.1, 4, lambda_=1)
    state = state_of(random_model(3, 2), rows.values, settings)
    with pytest.raises(ValueError, match="neighbour"):
        train(kernel.trainer, state, rows, settings, 0, range(1))
