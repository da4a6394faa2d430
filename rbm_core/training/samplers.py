"""The samplers, which draw the model's own rows for the negative phase of the gradient.

Chains are kept as hidden states, so that a step ends with the E[h|x] that the gradient needs.
"""

import torch
from torch import Tensor

from rbm_core.model.equations import (
    Parameters,
    hidden_free_energy,
    hidden_from_visible,
    hidden_input,
    softplus,
    visible_from_hidden,
    visible_input,
)
from rbm_core.model.random_numbers import Uniform, bernoulli
from rbm_core.settings import Training
from rbm_core.training.state import State

Phase = tuple[Tensor, Tensor]
"""The sampled rows y, and E[h | y]."""


def cd(model: Parameters, h: Tensor, settings: Training, uniform: Uniform) -> Phase:
    """Contrastive divergence: the chains start at the rows whose E[h | ·] is `h`."""
    means = _last_visible_means(model, bernoulli(h, uniform), settings.gibbs_steps, uniform)
    y = means if settings.last_visible == "probabilities" else bernoulli(means, uniform)
    return _phase(model, y)


def rdm(model: Parameters, settings: Training, uniform: Uniform) -> Phase:
    """The chains start afresh from fair coin flips (Decelle, Furtlehner and Seoane)."""
    fair = model.weights.new_full((settings.chain_count, len(model.visible_bias)), 0.5)
    return cd(model, hidden_from_visible(model, bernoulli(fair, uniform)), settings, uniform)


def pcd(model: Parameters, chains: Tensor, settings: Training, uniform: Uniform) -> Phase:
    """Persistent CD (Tieleman): the chains go on from where they were, in place."""
    means = _last_visible_means(model, chains, settings.gibbs_steps, uniform)
    x, h = _phase(model, bernoulli(means, uniform))
    chains.copy_(bernoulli(h, uniform))
    return _phase(model, means) if settings.last_visible == "probabilities" else (x, h)


def pt(
    model: Parameters, chains: Tensor, base_bias: Tensor, settings: Training, uniform: Uniform
) -> Phase:
    """Parallel tempering (Desjardins et al.), in place. `chains` is temperatures × chains × units.

    The ladder runs evenly from the model at β = 1 to independent units with `base_bias` at β = 0.
    """
    rungs, count, _ = chains.shape
    beta = torch.linspace(1, 0, rungs, device=chains.device)[:, None, None]
    h = chains
    for _ in range(settings.gibbs_steps):
        inputs = visible_input(model, h.flatten(0, 1)).view(rungs, count, -1)
        bias_terms = h @ model.hidden_bias
        for first in (0, 1):
            _swap_neighbours(inputs, bias_terms, base_bias, beta, first, uniform)
        means = torch.sigmoid(torch.lerp(base_bias, inputs, beta))
        x = bernoulli(means, uniform)
        inputs = hidden_input(model, x.flatten(0, 1)).view(rungs, count, -1)
        h = bernoulli(torch.sigmoid(beta * inputs), uniform)
    chains.copy_(h)
    return _phase(model, means[0] if settings.last_visible == "probabilities" else x[0])


def trade(state: State, uniform: Uniform) -> None:
    """Offer each chain a state from the reservoir, and let Metropolis's rule decide. In place."""
    model, chains, reservoir = state.model, state.chains, state.reservoir
    picks = (uniform([len(chains)]).double() * len(reservoir.states)).long()
    offers = reservoir.states[picks]
    log_odds = reservoir.energies[picks] - hidden_free_energy(model, offers)
    log_odds += hidden_free_energy(model, chains) - hidden_free_energy(state.frozen, chains)
    log_odds += reservoir.log_weights[picks] - reservoir.carried
    trades = uniform([len(chains)]).log() < log_odds
    chains.copy_(torch.where(trades[:, None], offers, chains))
    reservoir.carried.copy_(torch.where(trades, reservoir.log_weights[picks], reservoir.carried))


def _phase(model: Parameters, y: Tensor) -> Phase:
    return y, hidden_from_visible(model, y)


def _last_visible_means(model: Parameters, h: Tensor, steps: int, uniform: Uniform) -> Tensor:
    for _ in range(steps - 1):
        x = bernoulli(visible_from_hidden(model, h), uniform)
        h = bernoulli(hidden_from_visible(model, x), uniform)
    return visible_from_hidden(model, h)


def _swap_neighbours(
    inputs: Tensor,
    bias_terms: Tensor,
    base_bias: Tensor,
    beta: Tensor,
    first: int,
    uniform: Uniform,
) -> None:
    """Metropolis swaps between neighbouring temperatures, in every other pair from `first`.

    A hidden state h enters only through its `inputs`, b + Wh, and `bias_terms`, cᵀh. So those are
    what is swapped.
    """
    cold, hot = slice(first, len(beta) - 1, 2), slice(first + 1, None, 2)

    def log_p(states: slice, rung: slice) -> Tensor:
        visible_terms = softplus(torch.lerp(base_bias, inputs[states], beta[rung])).sum(2)
        return beta[rung, 0] * bias_terms[states] + visible_terms

    log_ratio = log_p(hot, cold) + log_p(cold, hot) - log_p(cold, cold) - log_p(hot, hot)
    swaps = uniform(log_ratio.shape).log() < log_ratio
    for part, swap in ((inputs, swaps[..., None]), (bias_terms, swaps)):
        part[cold], part[hot] = (
            torch.where(swap, part[hot], part[cold]),
            torch.where(swap, part[cold], part[hot]),
        )
