import numpy as np
import pytest

from rbm_core.measures.pseudo_likelihood import log_pseudo_likelihood
from rbm_core.model.random_numbers import seeded_uniform
from tests.builders import random_model, random_rows
from tests.oracles import Enumerated


@pytest.mark.parametrize(
    ("units", "scale", "error"), [(7, 1, 1e-6), (7, 1000, 1e-6), (80, 1, 0.02)]
)
def test_it_is_the_sum_of_each_units_log_chance_given_the_rest(units, scale, error):
    model, x = random_model(units, 4, scale), random_rows(300, units)
    oracle, expected = Enumerated(*model), 0
    for flip in np.eye(units):
        own, other = -oracle.free_energy(x), -oracle.free_energy(np.abs(x.numpy() - flip))
        expected += (own - np.logaddexp(own, other)).mean()
    ours = log_pseudo_likelihood(model, x, seeded_uniform(0, x.device))
    assert ours == pytest.approx(expected, rel=error)
