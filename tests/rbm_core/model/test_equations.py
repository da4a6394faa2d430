import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.model.equations import (
    Parameters,
    free_energy,
    gibbs_step,
    hidden_from_visible,
    visible_from_hidden,
)
from rbm_core.model.random_numbers import seeded_uniform
from tests.builders import random_model, random_rows
from tests.oracles import Enumerated, state_numbers


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("scale", [0.01, 1, 10, 1000])
def test_free_energy_is_the_sum_over_hidden_states(scale, grey):
    model = random_model(6, 5, scale, dtype=torch.float64)
    x = random_rows(20, 6, grey=grey).double()
    assert_allclose(free_energy(model, x), Enumerated(*model).free_energy(x), rtol=1e-12)


def test_conditionals_match_enumeration():
    model = random_model(5, 4, dtype=torch.float64)
    oracle = Enumerated(*model)
    assert_allclose(
        hidden_from_visible(model, torch.tensor(oracle.x)), oracle.mean_hidden(oracle.x)
    )
    assert_allclose(
        visible_from_hidden(model, torch.tensor(oracle.h)), oracle.visible_given_hidden() @ oracle.x
    )


def test_inputs_of_a_thousand_are_exact_in_float32():
    model = Parameters(torch.tensor([[1000.0, -1000.0]]), torch.tensor([-3.0]), torch.zeros(2))
    x = torch.ones(1, 1)
    assert free_energy(model, x).item() == -997
    assert hidden_from_visible(model, x).tolist() == [[1, 0]]


def test_gibbs_chains_reach_the_models_distribution():
    model = random_model(4, 3)
    x, uniform = torch.zeros(40_000, 4), seeded_uniform(0, torch.device("cpu"))
    for _ in range(30):
        x = gibbs_step(model, x, uniform)
    oracle = Enumerated(*model)
    exact = np.exp(-oracle.free_energy(oracle.x) - oracle.log_z())
    assert_allclose(np.bincount(state_numbers(x), minlength=16) / len(x), exact, atol=0.007)
