"""Small seeded models and data sets."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import torch

from rbm_core.backends.backend import KERNELS, torch_backend
from rbm_core.backends.kernels import elementwise
from rbm_core.data.coding.encoding import Coding
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.measures.ais_walk import Chains
from rbm_core.model.equations import Parameters
from rbm_core.model.ladder import Ladder
from rbm_core.training.loop import ALL_BATCHES, TrainingRows
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import initial_state
from sweeps.models.input_rows import rows_in_coding

torch.set_num_threads(1)  # as in a trial. More only fight the other test process

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
both_paths = pytest.mark.parametrize(
    "backend", [KERNELS, torch_backend("cpu")], ids=["kernels", "torch"]
)


def random_model(visible, hidden, scale=1.0, seed=0, dtype=torch.float32):
    random = np.random.default_rng(seed)
    shapes = (visible, hidden), visible, hidden
    return Parameters(*(torch.tensor(scale * random.normal(size=s), dtype=dtype) for s in shapes))


def random_rows(rows, units, seed=0, grey=False):
    values = np.random.default_rng(seed).random((rows, units))
    return torch.tensor(values if grey else values < 0.5, dtype=torch.float32)


def unpaired(x, sampled=False):
    return TrainingRows(x, PairTable.none(x.device), sampled)


def state_of(model, x, settings):
    """A fresh state around a copy of `model`, on the device of `x`."""
    state = initial_state(x, settings, seed=0)
    for own, given in zip(state.model, model, strict=True):
        own.copy_(given)
    return state


def train(trainer, state, rows, settings, seed, epochs):
    trainer(state, rows, settings, seed)(epochs, ALL_BATCHES)


def hidden_mode():
    """A model and its rows. Most rows are all off, but nearly all the mass is at all on.

    A barrier that rises early keeps AIS, which starts near all off, from finding that mode.
    """
    model = Parameters(torch.full((40, 40), 2.0), torch.full([40], -39.5), torch.full([40], -40.0))
    x = torch.zeros(100, 40)
    x[::20] = 1
    return model, x


def clustered_rows(rows, units=12, classes=3, seed=0):
    """Noisy copies of one binary pattern for each class."""
    patterns = np.random.default_rng(99).random((classes, units)) < 0.5
    labels = np.arange(rows) % classes
    flips = np.random.default_rng(seed).random((rows, units)) < 0.15
    return (patterns[labels] ^ flips).astype(np.float32), labels


def clustered_dataset(units=12, k=3):
    train, valid = Rows(*clustered_rows(90, units)), Rows(*clustered_rows(30, units, seed=1))
    return Dataset(train, valid, Coding(units, (0, 1), "sample")).with_neighbours(k)


def load_for_model(name, coding, *overrides):
    given = rows_in_coding(coding, name, overrides, repeats=True)
    return given.units, given.coding, given.notes


def split_key(key, index):
    return np.uint64(elementwise.split_key(np.uint64(key), index))


def kernel_numbers(key, device="cpu"):
    """The blocks of random numbers that a kernel draws under `key`, for the torch path."""
    blocks = itertools.count()

    def uniform(shape):
        block = split_key(key, next(blocks))
        numbers = [elementwise.uniform(block, index) for index in range(math.prod(shape))]
        return torch.tensor(numbers, dtype=torch.float32, device=device).reshape(tuple(shape))

    return uniform


def labelled_frame(rows, units=12, seed=0):
    """Grey rows of three overlapping classes, whose names are text."""
    values, labels = clustered_rows(rows, units, seed=seed)
    noise = np.random.default_rng(seed).random(values.shape)
    grey = (0.35 * values + 0.65 * noise).round(3)
    frame = pd.DataFrame(grey, columns=[f"u{unit}" for unit in range(units)])
    return frame.assign(label=np.array(["cat", "=1+1", "Ünï"])[labels])


def two_modes(units=40, share=0.7):
    """A model whose modes, all off and all on, no Gibbs chain leaves. `share` of it is all on."""
    weights, bias = torch.full((units, units), 0.5), torch.full([units], -0.25 * units)
    return Parameters(weights, bias + math.log(share / (1 - share)) / units, bias)


def rows_of_two_modes(rows=100, units=40):
    return (torch.arange(rows) % 2).float()[:, None].repeat(1, units)


def side_by_side(parts):
    """Separate machines as one model: too large to enumerate, yet Z is the product of theirs."""
    weights, visible_biases, hidden_biases = zip(*parts, strict=True)
    return Parameters(
        torch.block_diag(*weights), torch.cat(visible_biases), torch.cat(hidden_biases)
    )


def random_ladder(visible, hidden, feet=3, seed=1):
    random = np.random.default_rng(seed)
    arrays = (
        *(random.normal(size=(feet, n)) for n in (visible, hidden)),
        random.dirichlet([4] * feet),
    )
    return Ladder(*(torch.tensor(array, dtype=torch.float32) for array in arrays))


def chains_at(x, hidden):
    return Chains(x, random_rows(len(x), hidden, seed=5), x.new_zeros(len(x), dtype=torch.float64))
