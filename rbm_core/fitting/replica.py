"""One seed's training, with its curve."""

import math
from array import array
from collections.abc import Iterator

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.data.dataset import Rows
from rbm_core.fitting.monitor import Monitor
from rbm_core.fitting.pair_schedule import PairSchedule
from rbm_core.fitting.tracker import Tracker
from rbm_core.measures.smc import Particles
from rbm_core.model.equations import Parameters
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training
from rbm_core.training.loop import TrainingRows, batch_count
from rbm_core.training.state import initial_state

# Gradients are bounded, so a blow-up seldom reaches infinity. No useful parameter comes near this.
DIVERGED_ABOVE = 1000.0


class Replica:
    """One seed's model, its tracker and its curve, with copies of the weights that may be kept."""

    def __init__(
        self,
        train: Rows,
        rows: TrainingRows,
        training: Training,
        monitor: Monitor,
        seed: int,
        backend: Backend,
    ) -> None:
        self.seed = seed
        self._monitor, self._backend, self._batches = monitor, backend, batch_count(rows, training)
        self._state = initial_state(rows.values, training, derive_seed(seed, "weights"))
        self._pair_schedule = PairSchedule(train, rows.pair_table, training)
        rows = rows._replace(pair_table=self._pair_schedule.pair_table)
        self._train = backend.trainer(self._state, rows, training, derive_seed(seed, "training"))
        self._tracker = Tracker(self.model, rows.values, seed)
        self.curve = {name: array("d") for name in monitor.metric_names}
        self.models: dict[int, Parameters] = {}  # of the points that are, or may become, the peak

    @property
    def model(self) -> Parameters:
        return self._state.kept

    def train(self, updates: range) -> None:
        """Make these updates, counted from 0 through all epochs, in as many calls as is handy."""
        for epochs, batches in _by_epoch(updates, self._batches):
            has_begun = batches.start > 0
            for stretch in self._pair_schedule.stretches(epochs, self._state.model, has_begun):
                self._train(stretch, batches)

    def measure(self, epoch: int) -> None:
        if all(float(tensor.abs().max()) <= DIVERGED_ABOVE for tensor in self._state.model):
            point = self._monitor.measure(self.model, self._tracker, epoch)
        else:
            point = dict.fromkeys(self.curve, math.nan)
        for name, column in self.curve.items():
            column.append(point[name])

    def keep_models(self, points: set[int]) -> None:
        """Hold on to the weights of these points of the curve, and drop those of all others."""
        self.models = {index: model for index, model in self.models.items() if index in points}
        if (latest := len(self.curve["log_likelihood"]) - 1) in points:
            self.models[latest] = self.model.clone()

    def tensors(self) -> dict[str, Tensor]:
        named = self._state.tensors() | self._pair_schedule.tensors()
        for index, model in self.models.items():
            named |= {f"kept.{index}.{name}": tensor for name, tensor in model._asdict().items()}
        for name, column in self.curve.items():
            named[f"curve.{name}"] = torch.tensor(column, dtype=torch.float64, device="cpu")
        for name, tensor in self._tracker.particles.model._asdict().items():
            named[f"particles.{name}"] = tensor
        named["particles.states"] = self._tracker.particles.states
        named["particles.log_weights"] = self._tracker.particles.log_weights
        return named

    def restore(self, saved: dict[str, Tensor]) -> None:
        saved = {name: tensor.to(self._backend.device) for name, tensor in saved.items()}
        for name, tensor in (self._state.tensors() | self._pair_schedule.tensors()).items():
            if tensor.numel():  # an earlier release's state lacks the parts that it had no use for
                tensor.copy_(saved[name])
        kept = {int(name.split(".")[1]) for name in saved if name.startswith("kept.")}
        self.models = {
            index: Parameters(*(saved[f"kept.{index}.{name}"] for name in Parameters._fields))
            for index in kept
        }
        self.curve = {name: array("d", saved[f"curve.{name}"].tolist()) for name in self.curve}
        followed = Parameters(*(saved[f"particles.{name}"] for name in Parameters._fields))
        self._tracker.particles = Particles(
            followed, saved["particles.states"], saved["particles.log_weights"]
        )


def _by_epoch(updates: range, count: int) -> Iterator[tuple[range, range]]:
    """Epochs and their batches: the rest of one epoch, whole ones, and the start of the next."""
    position = updates.start
    while position < updates.stop:
        (epoch, first), left = divmod(position, count), updates.stop - position
        epochs = 1 if first else max(1, left // count)
        batches = range(first, min(count, first + left))
        yield range(epoch, epoch + epochs), batches
        position += epochs * len(batches)
