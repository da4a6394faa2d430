"""Training on a GPU: `loop.step`, replayed as a CUDA graph.

An RBM's kernels are so short that launching them one by one takes longer than running them.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from rbm_core.backends import cuda_graph
from rbm_core.model.random_numbers import seeded_uniform, uniform_from
from rbm_core.settings import Training
from rbm_core.training import loop
from rbm_core.training.loop import TrainingRows
from rbm_core.training.optimizers import rate_factor
from rbm_core.training.state import State

logger = logging.getLogger(__name__)

# The update on which a new graph is checked. Its factors are not the captured ones.
CHECK_NUMBER, CHECK_SEED = 30, 1


class GraphedUpdate:
    """`loop.update` for batches of one size. The caller keeps the state and the rows alive."""

    def __init__(self, state: State, rows: TrainingRows, size: int, settings: Training) -> None:
        """Capture the graph. It raises unless a replay equals the plain update, bit for bit.

        The state is left as it was.
        """
        device = rows.values.device
        self._settings, self._generator = settings, torch.Generator(device)
        self._batch = torch.zeros(size, dtype=torch.int64, device=device)
        self._factors = loop.Factors(*state.model.weights.new_ones(2))
        uniform = uniform_from(self._generator)
        with _undone(state):
            self._graph = cuda_graph.capture(
                lambda: loop.step(state, rows, self._batch, self._factors, settings, uniform),
                self._generator,
            )
        self._check(state, rows)

    def __call__(self, batch: Tensor, number: int, seed: int) -> None:
        self._batch.copy_(batch)
        if self._settings.averaging:
            self._factors.average_share.fill_(loop.average_share(number, self._settings))
        if self._settings.has_varying_rate:
            self._factors.rate.fill_(rate_factor(number, self._settings))
        self._generator.manual_seed(seed)
        self._graph.replay()

    def _check(self, state: State, rows: TrainingRows) -> None:
        batch = torch.arange(len(self._batch), device=self._batch.device)
        with _undone(state):
            uniform = seeded_uniform(CHECK_SEED, batch.device)
            loop.update(state, rows, batch, CHECK_NUMBER, self._settings, uniform)
            expected = _copy(state)
        with _undone(state):
            self(batch, CHECK_NUMBER, CHECK_SEED)
            for name, tensor in state.tensors().items():
                if not torch.allclose(tensor, expected[name], rtol=0, atol=0, equal_nan=True):
                    raise RuntimeError(f"a replay gave another {name} than the update itself")


class Trainer:
    """As `loop.trainer`, with the same results. The graphs are captured in its first call."""

    def __init__(self, state: State, rows: TrainingRows, settings: Training, seed: int) -> None:
        self._updates: dict[int, GraphedUpdate] = {}  # by the size of the batch
        self._state, self._rows, self._settings, self._seed = state, rows, settings, seed
        self._has_tried = False

    def __call__(self, epochs: range, batches: range) -> None:
        if not self._has_tried:
            self._has_tried = True
            self._capture()
        work = self._rows, self._settings, self._seed, epochs, batches
        if not self._updates:
            loop.train_epochs(self._state, *work)
            return
        for batch, number, own_seed in loop.schedule(*work):
            self._updates[len(batch)](batch, number, own_seed)

    def _capture(self) -> None:
        state, rows, settings = self._state, self._rows, self._settings
        count = len(rows.values)
        sizes = {min(count, settings.batch_size), count % settings.batch_size} - {0}
        try:
            self._updates = {size: GraphedUpdate(state, rows, size, settings) for size in sizes}
        except Exception as error:  # a fault that is not the graphs' own will recur without them
            logger.warning("Training goes on without CUDA graphs, more slowly: %s", str(error))

    def __del__(self) -> None:
        if self._updates and not sys.is_finalizing():
            self._updates = {}
            torch.cuda.empty_cache()  # or their memory stays with us, on a GPU that may be shared


def _copy(state: State) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in state.tensors().items()}


@contextmanager
def _undone(state: State) -> Iterator[None]:
    before = _copy(state)
    try:
        yield
    finally:
        for name, tensor in state.tensors().items():
            tensor.copy_(before[name])
