"""The contrastive estimate of the likelihood's gradient, and its centred form."""

from torch import Tensor, outer

from rbm_core.model import Parameters


def contrastive_gradient(x: Tensor, h: Tensor, y: Tensor, h_y: Tensor) -> Parameters:
    """The data's mean statistics less those of the sampler's rows `y`, each with its E[h | ·]."""
    return Parameters(
        x.T @ h / len(x) - y.T @ h_y / len(y), x.mean(0) - y.mean(0), h.mean(0) - h_y.mean(0)
    )


def centred(gradient: Parameters, visible_offset: Tensor, hidden_offset: Tensor) -> Parameters:
    """The step that the same model would take with its units measured from these offsets.

    This is the centred gradient (Melchior et al.), which leaves the model's form alone.
    """
    by_weights, by_visible, by_hidden = gradient
    by_weights = by_weights - outer(visible_offset, by_hidden) - outer(by_visible, hidden_offset)
    return Parameters(
        by_weights, by_visible - by_weights @ hidden_offset, by_hidden - visible_offset @ by_weights
    )
