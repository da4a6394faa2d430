import numpy as np
import pytest
import torch
from scipy.special import binom, logsumexp

from rbm_core.backends.backend import KERNELS
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.balancing import balanced
from rbm_core.model.equations import Parameters
from tests.builders import both_paths, random_model, random_rows, two_modes
from tests.oracles import Enumerated


def balance(model, x, backend=KERNELS):
    return balanced(model, x, smoothed_means(x), AisEstimator(backend), 0)


def share_of_all_on(model):
    """For equal weights and equal hidden biases, only the count of hidden units matters."""
    weights, visible_bias, hidden_bias = (tensor.double().numpy() for tensor in model)
    assert np.ptp(hidden_bias) < 1e-3
    count = np.arange(len(hidden_bias) + 1)
    log_p = np.logaddexp(0, visible_bias + count[:, None] * weights[0, 0]).sum(1)
    log_p += count * hidden_bias.mean() + np.log(binom(count[-1], count))
    return np.exp(log_p - logsumexp(log_p))[count > count[-1] / 2].sum()


@both_paths
@pytest.mark.parametrize("share", [1e-9, 0.41, 0.95])
def test_each_mode_gets_the_weight_that_it_has_in_the_rows(backend, share):
    model, x = two_modes(share=share), (torch.arange(200) < 60).float()[:, None].repeat(1, 40)
    assert share_of_all_on(model) == pytest.approx(share, rel=0.01)
    mended = balance(model, x, backend)
    assert share_of_all_on(mended) == pytest.approx(0.3, abs=0.03)
    assert torch.equal(mended.weights, model.weights)


@pytest.mark.parametrize(("rows", "visible", "hidden"), [(1, 1, 1), (2, 6, 3), (300, 12, 8)])
def test_the_exact_likelihood_of_the_rows_never_falls(rows, visible, hidden):
    model, x = random_model(visible, hidden), random_rows(rows, visible)
    before, after = (Enumerated(*each).log_likelihood(x) for each in (model, balance(model, x)))
    assert after >= before


def test_a_model_that_fits_is_left_alone():
    model = Parameters(torch.zeros(10, 4), torch.zeros(10), torch.zeros(4))
    assert balance(model, random_rows(5000, 10)) is model
