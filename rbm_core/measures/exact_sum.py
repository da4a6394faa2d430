"""The exact log Z, summed over the states of the smaller layer."""

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, free_energy

VALUES_PER_CHUNK = 1 << 20


def smaller_layer_first(model: Parameters) -> Parameters:
    """A float64 model with the same Z, whose visible layer is the smaller one."""
    weights, visible_bias, hidden_bias = model = model.double()
    if len(visible_bias) <= len(hidden_bias):
        return model
    return Parameters(weights.T.contiguous(), hidden_bias, visible_bias)


def exact_log_z(model: Parameters) -> float:
    weights, visible_bias, hidden_bias = model = smaller_layer_first(model)
    numbers = torch.arange(2 ** len(visible_bias), device=weights.device)
    chunks = torch.split(numbers, max(1, VALUES_PER_CHUNK // len(hidden_bias)))
    sums = [
        torch.logsumexp(-free_energy(model, _bits(chunk, len(visible_bias))), 0) for chunk in chunks
    ]
    return float(torch.logsumexp(torch.stack(sums), 0))


def conditioned_parts(model: Parameters, most_units: int) -> list[tuple[float, Parameters]]:
    """Smaller models, each with an offset, such that Z is the sum of exp(offset) × their own Z."""
    weights, visible_bias, hidden_bias = smaller_layer_first(model)
    fixed = max(0, len(visible_bias) - most_units)
    return [
        (
            float(x @ visible_bias[:fixed]),
            Parameters(weights[fixed:], visible_bias[fixed:], hidden_bias + x @ weights[:fixed]),
        )
        for x in _bits(torch.arange(2**fixed, device=weights.device), fixed)
    ]


def _bits(numbers: Tensor, width: int) -> Tensor:
    return ((numbers[:, None] >> torch.arange(width, device=numbers.device)) & 1).double()
