"""The contrastive estimate of the likelihood's gradient, and its centred form.

Centring (Melchior et al.) takes the step that the same model would take if its units were measured
from offsets, such as their means. The stored model keeps its plain form.
"""

from torch import Tensor

from rbm_core.model.equations import Parameters


def contrastive_gradient(x: Tensor, h: Tensor, y: Tensor, h_y: Tensor) -> Parameters:
    """⟨x hᵀ⟩ of the data minus ⟨y hᵀ⟩ of the model's samples, and likewise for the biases.

    `h` is E[h | x], and `h_y` is E[h | y].
    """
    by_weights = (x.T @ h).addmm_(y.T, h_y, beta=1 / len(x), alpha=-1 / len(y))
    return Parameters(by_weights, _difference_of_means(x, y), _difference_of_means(h, h_y))


def as_centred_gradient(
    gradient: Parameters, visible_offset: Tensor, hidden_offset: Tensor
) -> Parameters:
    """The gradient by the parameters of the centred model. Only that of the weights differs."""
    by_weights = gradient.weights.addr(visible_offset, gradient.hidden_bias, alpha=-1)
    by_weights.addr_(gradient.visible_bias, hidden_offset, alpha=-1)
    return gradient._replace(weights=by_weights)


def as_plain_step(step: Parameters, visible_offset: Tensor, hidden_offset: Tensor) -> Parameters:
    """A step of the centred model's parameters, as a step of the plain model's."""
    by_weights, by_visible, by_hidden = step
    return Parameters(
        by_weights,
        by_visible.addmv(by_weights, hidden_offset, alpha=-1),
        by_hidden.addmv(by_weights.T, visible_offset, alpha=-1),
    )


def _difference_of_means(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).mean(0) if len(a) == len(b) else a.mean(0) - b.mean(0)
