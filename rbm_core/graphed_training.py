"""Training on a GPU: `training.step`, replayed as a CUDA graph.

An RBM's kernels are so short that launching them one by one takes longer than running them.
"""

import logging
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from rbm_core import cuda_graph, training
from rbm_core.sampling import seeded_uniform, uniform_from
from rbm_core.settings import Training
from rbm_core.state import State
from rbm_core.training import TrainingRows

logger = logging.getLogger(__name__)

# The update on which a new graph is checked. Its share of the average is not the captured one.
CHECK_NUMBER, CHECK_SEED = 30, 1


class GraphedUpdate:
    """`training.update` for batches of one size. It keeps neither the state nor the rows alive."""

    def __init__(self, state: State, rows: TrainingRows, size: int, settings: Training) -> None:
        """The state is left as it was. It raises unless a replay equals the update, bit for bit."""
        device = rows.values.device
        self._settings, self._generator = settings, torch.Generator(device)
        self._batch = torch.zeros(size, dtype=torch.int64, device=device)
        self._share = state.model.weights.new_ones(())
        uniform = uniform_from(self._generator)
        with _undone(state):
            self._graph = cuda_graph.capture(
                lambda: training.step(state, rows, self._batch, self._share, settings, uniform),
                self._generator,
            )
        self._check(state, rows)

    def __call__(self, batch: Tensor, number: int, seed: int) -> None:
        self._batch.copy_(batch)
        if self._settings.averaging:
            self._share.fill_(training.average_share(number, self._settings))
        self._generator.manual_seed(seed)
        self._graph.replay()

    def _check(self, state: State, rows: TrainingRows) -> None:
        batch = torch.arange(len(self._batch), device=self._batch.device)
        with _undone(state):
            uniform = seeded_uniform(CHECK_SEED, batch.device)
            training.update(state, rows, batch, CHECK_NUMBER, self._settings, uniform)
            expected = _copy(state)
        with _undone(state):
            self(batch, CHECK_NUMBER, CHECK_SEED)
            for name, tensor in state.tensors().items():
                if not torch.allclose(tensor, expected[name], rtol=0, atol=0, equal_nan=True):
                    raise RuntimeError(f"a replay gave another {name} than the update itself")


class Graphs:
    """Those of one state, by the size of the batch. There are none if a capture failed."""

    def __init__(self, state: State, rows: TrainingRows, settings: Training) -> None:
        self.baked_in = _baked_in(state, rows, settings)
        # The caller's table may be another tensor in each epoch, so the graphs read a copy.
        self.neighbours = rows.neighbours.clone()
        rows, count = rows._replace(neighbours=self.neighbours), len(rows.values)
        sizes = {min(count, settings.batch_size), count % settings.batch_size} - {0}
        try:
            self.updates = {size: GraphedUpdate(state, rows, size, settings) for size in sizes}
        except Exception as error:  # one that has nothing to do with graphs will come again
            logger.warning("Training goes on without CUDA graphs, more slowly: %s", str(error))
            self.updates = {}


_graphs: dict[int, Graphs] = {}  # by the id of a state's weights, for as long as those live


def train_epochs(
    state: State,
    rows: TrainingRows,
    settings: Training,
    seed: int,
    epochs: range,
    batches: range = training.ALL_BATCHES,
) -> None:
    """As `training.train_epochs`, with the same results. A state's first call captures."""
    graphs = _graphs_of(state, rows, settings)
    if not graphs.updates:
        training.train_epochs(state, rows, settings, seed, epochs, batches)
        return
    if settings.lambda_:
        graphs.neighbours.copy_(rows.neighbours)
    for batch, number, own_seed in training.schedule(rows, settings, seed, epochs, batches):
        graphs.updates[len(batch)](batch, number, own_seed)


def _graphs_of(state: State, rows: TrainingRows, settings: Training) -> Graphs:
    key = id(state.model.weights)
    known = _graphs.get(key)
    if known is None or known.baked_in != _baked_in(state, rows, settings):
        _graphs[key] = Graphs(state, rows, settings)
    if known is None:
        weakref.finalize(state.model.weights, _release, key).atexit = False
    return _graphs[key]


def _release(key: int) -> None:
    if _graphs.pop(key).updates:
        torch.cuda.empty_cache()  # or their memory stays with this process, on a GPU it may share


def _baked_in(state: State, rows: TrainingRows, settings: Training) -> object:
    """All that a graph takes for granted."""
    tensors = [rows.values, *state.tensors().values()]
    places = [(t.data_ptr(), t.shape, t.stride(), t.dtype) for t in tensors]
    return settings, rows.sampled, rows.neighbours.shape, places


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
