"""All that training carries from one update to the next, and how it starts."""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, independent_units
from rbm_core.model.tensors import unit_sums
from rbm_core.settings import Training

RESERVOIR_PER_CHAIN = 10


class Reservoir(NamedTuple):
    """The samples of a frozen model, with which the chains of `ptt` trade."""

    states: Tensor  # of the hidden units
    energies: Tensor  # their free energies under the frozen model
    log_weights: Tensor  # with which they stand for the frozen model
    carried: Tensor  # for each chain, the log-weight of the sample that it last took
    pace: Tensor  # one value, which multiplies the learning rate


class State(NamedTuple):
    """The state of training. Updates change it in place, and a part that is not used is empty."""

    model: Parameters
    velocity: Parameters  # the last step, for momentum. With Adam, a running mean of the gradient
    mean_square: Parameters  # Adam's running mean of the gradient's square
    average: Parameters  # a running average of the model
    fast: Parameters  # what fast PCD adds to the model for its chains
    chains: Tensor  # the hidden states of persistent chains
    visible_offset: Tensor  # the data's means
    hidden_offset: Tensor  # a running mean of E[h|x], for centring
    frozen: Parameters  # the earlier model that the reservoir stands for
    reservoir: Reservoir

    @property
    def kept(self) -> Parameters:
        """The weights that are measured and saved."""
        return self.average if self.average.weights.numel() else self.model

    def tensors(self) -> dict[str, Tensor]:
        named: dict[str, Tensor] = {}
        for role, part in self._asdict().items():
            if isinstance(part, Parameters | Reservoir):
                named |= {f"{role}.{name}": tensor for name, tensor in part._asdict().items()}
            else:
                named[role] = part
        return named


def initial_state(x: Tensor, settings: Training, seed: int) -> State:
    # Drawn on the CPU, so that a seed gives the same start on every device.
    generator = torch.Generator("cpu").manual_seed(seed)
    means = x.mean(0) if x.is_floating_point() else unit_sums(x) / len(x)

    def noise(like: Tensor) -> Tensor:
        normal = torch.randn(like.shape, generator=generator, device="cpu")
        return settings.initial_weights * normal.to(means)

    model = independent_units(means, settings.hidden_units)
    if settings.initial_biases == "random":
        model = Parameters(*map(noise, model))
    else:
        model = model.zeros() if settings.initial_biases == "zero" else model
        model = model._replace(weights=noise(model.weights))

    count = settings.chain_count if settings.sampler in ("pcd", "fpcd", "pt", "ptt") else 0
    rungs = [settings.temperatures] if settings.sampler == "pt" else []
    chains = torch.rand(*rungs, count, settings.hidden_units, generator=generator, device="cpu")
    unused = Parameters(*(tensor[:0].clone() for tensor in model))
    traders = count if settings.sampler == "ptt" else 0
    stored = RESERVOIR_PER_CHAIN * traders
    return State(
        model=model,
        velocity=model.zeros(),
        mean_square=model.zeros() if settings.optimizer == "adam" else unused,
        average=model.clone() if settings.averaging else unused,
        fast=model.zeros() if settings.sampler == "fpcd" else unused,
        chains=(chains < 0.5).to(means),
        visible_offset=means,
        hidden_offset=torch.sigmoid(model.hidden_bias),
        frozen=model.clone() if traders else unused,
        reservoir=Reservoir(
            states=means.new_zeros(stored, settings.hidden_units),  # the first freeze fills it
            energies=means.new_zeros(stored),
            log_weights=means.new_zeros(stored),
            carried=means.new_zeros(traders),
            pace=means.new_ones(min(traders, 1)),
        ),
    )
