"""What the stages of a training step share: settings, state and the batch's arrays."""

from typing import NamedTuple

from numpy import float32, int64, uint64
from numpy.typing import NDArray

from rbm_core.backends.kernels.arrays import Arrays, Floats

Indices = NDArray[int64]


class Adam(NamedTuple):
    """Adam's constants. `is_used` is False for plain gradient ascent."""

    is_used: bool
    beta1: float
    beta2: float
    epsilon: float32


class Step(NamedTuple):
    """The settings of training, in the types that the kernels are compiled for."""

    rate: float32
    momentum: float32
    decay: float32
    l1: float32
    adam: Adam
    schedule_power: float
    schedule_updates: int
    likelihood_weight: float32
    term_weight: float32
    gibbs_steps: int
    batch_size: int
    averaging: int
    sampled: bool
    probabilities: bool
    centered: bool
    # Constants from outside the kernels come in here, since numba would cache their old values.
    offset_rate: float32
    longest_memory: float


class Data(NamedTuple):
    """The training rows, and the parts of their `PairTable`."""

    values: Floats  # or bytes
    pool: Indices
    runs: Indices


class Views(NamedTuple):
    """The tensors of a `State`, as arrays that share their memory."""

    model: Arrays
    velocity: Arrays
    mean_square: Arrays  # only Adam has any
    average: Arrays
    chains: Floats  # CD has none
    visible_offset: Floats
    hidden_offset: Floats


class Stacks(NamedTuple):
    """One batch's rows, stacked: the data, then the partners if λ > 0, then the chains if λ < ∞.

    `hidden` ends up as the objective's derivative by each row's hidden input. So one product,
    visibleᵀ · hidden, gives every term of W's gradient.
    """

    visible: Floats
    hidden: Floats
    means: Floats  # the data's E[h|x], where the chains or centring need them
    drawn: Floats  # the chains' 0/1 rows, where `visible` has their probabilities


class Position(NamedTuple):
    """Where a step stands in the training."""

    batch: int  # within its epoch
    update: int  # from 1, through all epochs
    key: uint64  # of its random numbers
    draws: int  # the blocks of them that a trade has taken
    pace: float32  # it multiplies the rate
    is_repeat: bool  # the stacks still hold its rows, from the step before


class Layout(NamedTuple):
    """How many rows of the stacks one batch fills."""

    rows: int  # the data's
    given: int  # the data's and the partners'
    used: int  # those and the chains'


class Sums(NamedTuple):
    """The biases' gradients, summed over the batch."""

    visible: Floats
    hidden: Floats
    centring: Floats  # what each group of W's rows takes from `hidden`
