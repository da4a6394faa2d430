"""Random draws for the torch path. The caller supplies the numbers, so any source will do."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

Uniform = Callable[[Sequence[int]], Tensor]
"""Gives the next block of uniform numbers in [0, 1), of the shape asked for."""


def seeded_uniform(seed: int, device: torch.device) -> Uniform:
    return uniform_from(torch.Generator(device).manual_seed(seed))


def uniform_from(generator: torch.Generator) -> Uniform:
    device = generator.device
    return lambda shape: torch.rand(shape, generator=generator, device=device)


def repeating_uniform(seed: int, device: torch.device) -> Uniform:
    """Gives the same block whenever it is asked for the same shape."""
    block = functools.cache(lambda shape: seeded_uniform(seed, device)(shape))
    return lambda shape: block(tuple(shape))


def bernoulli(probability: Tensor, uniform: Uniform) -> Tensor:
    # With `out`, one pass compares and converts.
    shape = probability.shape
    return torch.lt(uniform(shape), probability, out=probability.new_empty(shape))
