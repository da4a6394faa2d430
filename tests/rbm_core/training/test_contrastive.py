import torch
from numpy.testing import assert_allclose

from rbm_core.training.contrastive import as_centred_gradient, as_plain_step
from tests.builders import random_model


def test_centring_is_a_gradient_step_in_the_centred_models_own_parameters():
    gradient = random_model(5, 3, dtype=torch.float64)
    _, mu, nu = map(torch.sigmoid, random_model(5, 3, seed=1, dtype=torch.float64))

    def plain_parameters(w, b, c):
        """(x − μ)ᵀW(h − ν) + bᵀx + cᵀh, multiplied out."""
        return w.clone(), b - w @ nu, c - mu @ w

    anywhere = tuple(random_model(5, 3, seed=2, dtype=torch.float64))
    by_centred = torch.autograd.functional.vjp(plain_parameters, anywhere, tuple(gradient))[1]
    centred = as_centred_gradient(gradient, mu, nu)
    for ours, exact in zip(centred, by_centred, strict=True):
        assert_allclose(ours, exact)
    steps = as_plain_step(centred, mu, nu), plain_parameters(*by_centred)
    for ours, exact in zip(*steps, strict=True):
        assert_allclose(ours, exact)
