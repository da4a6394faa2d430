"""The binary RBM: P(x, h) ∝ exp(xᵀWh + bᵀx + cᵀh). Rows of `x` and `h` are cases."""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.random_numbers import Uniform, bernoulli
from rbm_core.system.blocks import row_blocks

MEAN_CLIP = 1e-3  # keeps the bias of a unit that never changes finite


class Parameters(NamedTuple):
    """A model, or anything of its shape, such as a gradient."""

    weights: Tensor  # visible × hidden
    visible_bias: Tensor
    hidden_bias: Tensor

    def clone(self) -> "Parameters":
        return Parameters(*(tensor.clone() for tensor in self))

    def double(self) -> "Parameters":
        return Parameters(*(tensor.double() for tensor in self))

    def zeros(self) -> "Parameters":
        return Parameters(*(torch.zeros_like(tensor) for tensor in self))

    def plus(self, other: "Parameters") -> "Parameters":
        return Parameters(*(a + b for a, b in zip(self, other, strict=True)))

    def times(self, factor: float) -> "Parameters":
        return Parameters(*(factor * tensor for tensor in self))


def independent_units(means: Tensor, hidden_units: int) -> Parameters:
    """The model with W = 0 and c = 0 whose visible units have these means."""
    return Parameters(
        means.new_zeros(len(means), hidden_units),
        torch.logit(means, eps=MEAN_CLIP),
        means.new_zeros(hidden_units),
    )


def softplus(a: Tensor) -> Tensor:
    # torch's default switches to the identity at 20, which is 2e-9 off in float64.
    return torch.nn.functional.softplus(a, threshold=40)


def hidden_input(model: Parameters, x: Tensor) -> Tensor:
    """a = c + xᵀW."""
    return torch.addmm(model.hidden_bias, x, model.weights)


def hidden_inputs(model: Parameters, x: Tensor) -> Tensor:
    """As `hidden_input`, a block at a time, so that the rows may be many and held as bytes."""
    blocks = row_blocks(x.shape)
    return torch.cat([hidden_input(model, x[block].to(model.weights.dtype)) for block in blocks])


def visible_input(model: Parameters, h: Tensor) -> Tensor:
    """b + Wh."""
    return torch.addmm(model.visible_bias, h, model.weights.T)


def hidden_from_visible(model: Parameters, x: Tensor) -> Tensor:
    """E[h | x]."""
    return torch.sigmoid(hidden_input(model, x))


def visible_from_hidden(model: Parameters, h: Tensor) -> Tensor:
    """E[x | h]."""
    return torch.sigmoid(visible_input(model, h))


def free_energy(model: Parameters, x: Tensor) -> Tensor:
    """F(x) = −bᵀx − Σⱼ softplus(aⱼ), so that P(x) = exp(−F(x)) / Z."""
    return -(x @ model.visible_bias) - softplus(hidden_input(model, x)).sum(1)


def hidden_free_energy(model: Parameters, h: Tensor) -> Tensor:
    """As `free_energy`, for hidden states, with the visible units summed out."""
    return -(h @ model.hidden_bias) - softplus(visible_input(model, h)).sum(1)


def mean_free_energy(model: Parameters, x: Tensor) -> float:
    return float(free_energies(model, x).double().mean())


def free_energies(model: Parameters, x: Tensor) -> Tensor:
    """As `free_energy`, a block at a time, so that the rows may be many and held as bytes."""
    blocks = row_blocks(x.shape, len(model.hidden_bias))
    return torch.cat([free_energy(model, x[block].to(model.weights.dtype)) for block in blocks])


def gibbs_step(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    h = bernoulli(hidden_from_visible(model, x), uniform)
    return bernoulli(visible_from_hidden(model, h), uniform)
