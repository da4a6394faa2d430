import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.settings import Training
from rbm_core.training.state import initial_state
from tests.builders import random_rows


def start(x, **settings):
    return initial_state(x, Training(5000, 0.1, 8, **settings), seed=1).model


def test_the_start_has_the_datas_means_even_for_constant_units():
    model = start(torch.tensor([[0.0, 1, 1], [0, 1, 0], [0, 1, 0], [0, 1, 0]]))
    assert_allclose(torch.sigmoid(model.visible_bias), [0.001, 0.999, 0.25], rtol=1e-4)
    assert not model.hidden_bias.any()
    assert model.weights.std().item() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(("biases", "spread"), [("zero", 0), ("random", 0.3)])
def test_other_starts(biases, spread):
    model = start(random_rows(4, 500), initial_weights=0.3, initial_biases=biases)
    spreads = [tensor.square().mean().sqrt().item() for tensor in model]
    assert spreads == pytest.approx([0.3, spread, spread], rel=0.1)
