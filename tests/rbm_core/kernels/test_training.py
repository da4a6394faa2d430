"""The kernel makes the torch path's update, given the same random numbers."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rbm_core import training
from rbm_core.kernels import training as kernel
from rbm_core.settings import Training
from tests.builders import kernel_numbers, needs_gpu, random_model, random_rows, split_key, state_of

SEED, EPOCH = 11, 4


def assert_same_epoch(rows, visible, settings, grey="binary", scale=1.0, device="cpu"):
    neighbours = torch.tensor(np.random.default_rng(0).integers(rows, size=(rows, 3)))
    values = random_rows(rows, visible, grey=grey != "binary")
    data = training.TrainingRows(values, neighbours, grey == "sample")
    model = random_model(visible, settings.hidden_units, scale)
    state, reference = (state_of(model, values.to(place), settings) for place in ("cpu", device))
    velocity = random_model(visible, settings.hidden_units, 0.01, seed=1)
    for speed, own in zip(
        [*velocity, *velocity], [*state.velocity, *reference.velocity], strict=True
    ):
        own.copy_(speed)

    kernel.train_epochs(state, data, settings, SEED, range(EPOCH, EPOCH + 1))

    key, order = split_key(SEED, EPOCH), np.empty(rows, np.int64)
    kernel.shuffle(order, split_key(key, 0))
    data = training.TrainingRows(values.to(device), neighbours.to(device), data.sampled)
    batches = torch.tensor(order, device=device).split(settings.batch_size)
    for index, batch in enumerate(batches, 1):
        numbers = kernel_numbers(split_key(key, index), device)
        training.update(reference, data, batch, EPOCH * len(batches) + index, settings, numbers)
    for name, ours in state.tensors().items():
        assert torch.isfinite(ours).all()
        if name.startswith("velocity") and not settings.momentum:
            continue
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
@pytest.mark.parametrize(("sampler", "chains"), [("cd", None), ("pcd", 3), ("pcd", 20)])
def test_pcd_probabilities_centring_and_averaging(lambda_, steps, last_visible, sampler, chains):
    settings = Training(11, 0.1, 8, 0.01, 0.6, steps, lambda_, None, sampler, chains)
    extras = {"last_visible": last_visible, "centered": True, "averaging": 100}
    assert_same_epoch(21, 13, replace(settings, **extras), "sample")


@given(st.integers(1, 12), st.integers(1, 40), st.integers(1, 40), st.integers(1, 14))
def test_any_shape(rows, visible, hidden, batch):
    assert_same_epoch(rows, visible, Training(hidden, 0.05, batch, 0.01, 0.3, 2, 0.5), "sample")


def test_inputs_of_a_thousand():
    assert_same_epoch(8, 6, Training(5, 0.1, 8, lambda_=1), scale=1000)


@needs_gpu
def test_the_gpu_makes_the_same_update():
    assert_same_epoch(21, 37, Training(19, 0.1, 8, 0.01, 0.6, 2, 0.7), "sample", device="cuda")


def test_pairs_need_neighbours():
    rows = training.TrainingRows(random_rows(4, 3), torch.zeros(4, 0, dtype=torch.int64), False)
    settings = Training(2, 0.1, 4, lambda_=1)
    state = state_of(random_model(3, 2), rows.values, settings)
    with pytest.raises(ValueError, match="neighbour"):
        kernel.train_epochs(state, rows, settings, 0, range(1))
