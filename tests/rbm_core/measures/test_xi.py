import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from rbm_core.measures import spacing, xi
from rbm_core.model.equations import hidden_from_visible
from rbm_core.model.random_numbers import repeating_uniform
from tests.builders import both_paths, random_model, random_rows
from tests.oracles import Enumerated

MODEL = random_model(6, 4, dtype=torch.float64)
ORACLE = Enumerated(*MODEL)
X = random_rows(10, 6).double()
MEANS = torch.tensor(ORACLE.mean_hidden(X))
DRAWS = np.random.default_rng(5).random((10, 4))


def given_draws(shape):
    return torch.tensor(DRAWS).reshape(tuple(shape))


@pytest.mark.parametrize(
    ("variant", "hidden"),
    [
        ("random", DRAWS),
        ("complement", 1.0 - (ORACLE.mean_hidden(X) > DRAWS)),
        ("mean_complement", 1 - ORACLE.mean_hidden(X)),
    ],
)
def test_log_xi_is_the_log_ratio_of_normalised_probabilities(monkeypatch, variant, hidden):
    y = xi.VARIANTS[variant](MODEL, MEANS, given_draws)
    assert_allclose(y, ORACLE.mean_visible(hidden))

    def probability(rows):
        return np.exp(ORACLE.minus_energy(rows)).sum(1) / np.exp(ORACLE.log_z())

    ratio = np.prod(probability(X) / probability(y))
    monkeypatch.setattr(spacing, "XI_DRAWS", 1)
    means = xi.row_means(MODEL, X, [variant], given_draws)
    assert means[variant] - means["data"] == pytest.approx(np.log(ratio) / len(X))


def test_reconstruction_is_the_log_probability_of_each_row_given_its_mean_hidden():
    on = ORACLE.mean_visible(ORACLE.mean_hidden(X))
    expected = np.log(np.where(X, on, 1 - on)).sum(1).mean()
    assert xi.log_reconstruction(MODEL, X, MEANS) == pytest.approx(expected)


@both_paths
def test_huge_weights_stay_finite_and_right(backend):
    model = random_model(6, 4, 1000)
    oracle = Enumerated(*model)
    means = hidden_from_visible(model, X.float())
    y = xi.mean_complement(model, means, given_draws)
    expected = oracle.free_energy(y).mean() - oracle.free_energy(X).mean()
    found = backend.row_means(model, X.float(), ["mean_complement"], repeating_uniform(0, X.device))
    assert found["mean_complement"] - found["data"] == pytest.approx(expected, rel=1e-5)
    inputs = oracle.mean_hidden(X) @ oracle.w.T + oracle.b
    expected = -np.logaddexp(0, np.where(X, -inputs, inputs)).sum(1).mean()
    assert found["log_reconstruction"] == pytest.approx(expected, rel=1e-5)
