"""The ξ of Buchaca et al., and the reconstruction measure that it is meant to replace.

ξ = Πᵢ P(xᵢ) / P(yᵢ), in which Z cancels. Each variant is a way to choose y, given
`means`, which is E[h|x] for the rows of the data.
"""

from collections.abc import Callable, Sequence

from torch import Tensor

from rbm_core.measures.spacing import xi_repeats
from rbm_core.model.equations import (
    Parameters,
    hidden_from_visible,
    mean_free_energy,
    softplus,
    visible_from_hidden,
    visible_input,
)
from rbm_core.model.random_numbers import Uniform, bernoulli


def random(model: Parameters, means: Tensor, uniform: Uniform) -> Tensor:
    """The paper's (i): y = E[x | h], with each hⱼ a real number uniform in [0, 1]."""
    return visible_from_hidden(model, uniform(means.shape).to(means.dtype))


def complement(model: Parameters, means: Tensor, uniform: Uniform) -> Tensor:
    """The paper's (ii): y = E[x | 1 − h], with h drawn from P(h | x)."""
    return visible_from_hidden(model, 1 - bernoulli(means, uniform))


def mean_complement(model: Parameters, means: Tensor, uniform: Uniform) -> Tensor:
    """A variant that the paper mentions in passing: y = E[x | 1 − E[h|x]]. It draws nothing."""
    return visible_from_hidden(model, 1 - means)


VARIANTS: dict[str, Callable[[Parameters, Tensor, Uniform], Tensor]] = {
    "random": random,
    "complement": complement,
    "mean_complement": mean_complement,
}


def row_means(
    model: Parameters, x: Tensor, variants: Sequence[str], uniform: Uniform
) -> dict[str, float]:
    """Means over the rows: `log_reconstruction`, and the free energy of `data` and of each y.

    log ξ per row is a variant's mean free energy minus the data's. ξ itself would overflow.
    """
    h = hidden_from_visible(model, x)
    means = {
        "log_reconstruction": log_reconstruction(model, x, h),
        "data": mean_free_energy(model, x),
    }
    h = h.repeat(xi_repeats(len(x)), 1)
    for variant in variants:
        means[variant] = mean_free_energy(model, VARIANTS[variant](model, h, uniform))
    return means


def log_reconstruction(model: Parameters, x: Tensor, means: Tensor) -> float:
    """The mean of log P(x | h = E[h|x])."""
    a = visible_input(model, means)
    return float((x * a - softplus(a)).sum(1).double().mean())
