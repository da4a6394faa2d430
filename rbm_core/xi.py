"""The ξ of Buchaca et al., and the reconstruction measure that it is meant to replace.

ξ = Πᵢ P(xᵢ) / P(yᵢ), in which Z cancels. Each variant is a way to choose y.
"""

from collections.abc import Callable

from torch import Tensor

from rbm_core.model import (
    Parameters,
    hidden_from_visible,
    mean_free_energy,
    softplus,
    visible_from_hidden,
    visible_input,
)
from rbm_core.sampling import Uniform, bernoulli


def random(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    """The paper's (i): y = E[x | h], with each hⱼ a real number uniform in [0, 1]."""
    return visible_from_hidden(model, uniform([len(x), len(model.hidden_bias)]).to(x.dtype))


def complement(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    """The paper's (ii): y = E[x | 1 − h], with h drawn from P(h | x)."""
    return visible_from_hidden(model, 1 - bernoulli(hidden_from_visible(model, x), uniform))


def mean_complement(model: Parameters, x: Tensor, uniform: Uniform) -> Tensor:
    """The paper's aside: y = E[x | 1 − E[h|x]]. It draws nothing."""
    return visible_from_hidden(model, 1 - hidden_from_visible(model, x))


VARIANTS: dict[str, Callable[[Parameters, Tensor, Uniform], Tensor]] = {
    "random": random,
    "complement": complement,
    "mean_complement": mean_complement,
}


def log_xi(model: Parameters, x: Tensor, y: Tensor) -> float:
    """log ξ per row: mean F(y) − mean F(x). ξ itself overflows."""
    return mean_free_energy(model, y) - mean_free_energy(model, x)


def log_reconstruction(model: Parameters, x: Tensor) -> float:
    """The mean of log P(x | h = E[h|x])."""
    a = visible_input(model, hidden_from_visible(model, x))
    return float((x * a - softplus(a)).sum(1).double().mean())
