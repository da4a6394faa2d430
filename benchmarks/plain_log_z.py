"""log Z in plain torch, exactly and by AIS. It shares no code with the product."""

import math

import torch
from peers import draw
from torch import Tensor
from torch.nn.functional import softplus


@torch.inference_mode()
def exact(weights: Tensor, visible_bias: Tensor, hidden_bias: Tensor, chunk: int) -> float:
    """The sum over all hidden states, in float64 and so many states at a time."""
    w, b, c = weights.double().T.contiguous(), visible_bias.double(), hidden_bias.double()
    places, sums = torch.arange(len(c)), []
    for numbers in torch.split(torch.arange(2 ** len(c)), chunk):
        h = ((numbers[:, None] >> places) & 1).double()
        # In float64 this is faster than `softplus`, and as exact until exp overflows.
        terms = torch.addmm(b, h, w).exp_().add_(1).log_()
        sums.append(float(torch.logsumexp(terms.sum(1).addmv_(h, c), 0)))
    return float(torch.tensor(sums, dtype=torch.float64).logsumexp(0))


@torch.inference_mode()
def ais(
    weights: Tensor,
    visible_bias: Tensor,
    hidden_bias: Tensor,
    rates: Tensor,
    chains: int,
    steps: int,
) -> float:
    """From independent units with these rates, in equal steps of two products each."""
    base = rates.logit()
    x, gap = draw(rates.repeat(chains, 1)), visible_bias - base
    log_weights = torch.zeros(chains, dtype=torch.float64)
    for step in range(1, steps + 1):
        before, beta = (step - 1) / steps, step / steps
        a = torch.addmm(hidden_bias, x, weights)
        tempered = beta * a
        log_weights += softplus(tempered).sub_(softplus(a.mul_(before))).sum(1) + x @ gap / steps
        h = draw(tempered.sigmoid_())
        x = draw(torch.addmm(base + beta * gap, h, weights.T, alpha=beta).sigmoid_())
    base_log_z = float(softplus(base.double()).sum()) + len(hidden_bias) * math.log(2)
    return base_log_z + float(log_weights.logsumexp(0)) - math.log(chains)
