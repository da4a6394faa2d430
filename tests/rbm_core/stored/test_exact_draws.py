import numpy as np
import pytest

from rbm_core.stored.exact_draws import draw_exactly, is_small
from rbm_core.stored.model_file import StoredModel
from tests.builders import random_model
from tests.oracles import Enumerated, state_numbers


def stored(visible, hidden):
    return StoredModel(tuple(tensor.numpy() for tensor in random_model(visible, hidden, 3.0)))


@pytest.mark.parametrize(("visible", "hidden"), [(4, 2), (4, 7)])
def test_either_layer_may_be_the_one_that_is_listed(visible, hidden):
    model = stored(visible, hidden)
    rows = draw_exactly(model, 40_000, 0).draws.rows
    shares = np.bincount(state_numbers(rows), minlength=16) / len(rows)
    assert shares == pytest.approx(Enumerated(*model.arrays).chances(), abs=0.01)


def test_a_wide_model_is_not_listed_even_if_one_layer_is_narrow():
    assert [is_small(stored(*s)) for s in [(64, 16), (50_000, 16), (70, 70)]] == [
        True,
        False,
        False,
    ]
