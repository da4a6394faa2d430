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
from rbm_core.fitting.trajectory import Trajectory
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
        self._tracker = Tracker(self.model, rows.values, monitor.tracker_steps, seed, backend)
        self._trajectory = None
        if training.sampler == "ptt" and training.lambda_ < math.inf:  # ∞ uses no samples
            self._trajectory = Trajectory(self._state, rows.values, training, seed, backend)
        self.curve = {name: array("d") for name in monitor.metric_names}
        self.models: dict[int, Parameters] = {}  # of the points that are, or may become, the peak

    @property
    def model(self) -> Parameters:
        return self._state.kept

    def train(self, updates: range) -> None:
        """Make these updates, counted from 0 through all epochs, in as many calls as is handy."""
        for some in self._trajectory.stretches(updates) if self._trajectory else [updates]:
            for epochs, batches in _by_epoch(some, self._batches):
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
        named = self._live_tensors() | self._tracker.tensors()
        for index, model in self.models.items():
            named |= {f"kept.{index}.{name}": tensor for name, tensor in model._asdict().items()}
        for name, column in self.curve.items():
            named[f"curve.{name}"] = torch.tensor(column, dtype=torch.float64, device="cpu")
        return named

    def _live_tensors(self) -> dict[str, Tensor]:
        return self._state.tensors() | self._pair_schedule.tensors()

    def restore(self, saved: dict[str, Tensor]) -> None:
        saved = {name: tensor.to(self._backend.device) for name, tensor in saved.items()}
        for name, tensor in self._live_tensors().items():
            if tensor.numel():  # an earlier release's state lacks the parts that it had no use for
                tensor.copy_(saved[name])
        kept = {int(name.split(".")[1]) for name in saved if name.startswith("kept.")}
        self.models = {
            index: Parameters(*(saved[f"kept.{index}.{name}"] for name in Parameters._fields))
            for index in kept
        }
        zeros = 0 * saved["curve.log_likelihood"].nan_to_num()
        self.curve = {n: array("d", saved.get(f"curve.{n}", zeros).tolist()) for n in self.curve}
        if "tracker.account" in saved:
            for name, tensor in self._tracker.tensors().items():
                tensor.copy_(saved[name])
        elif self._monitor.is_tracked and self.models:
            self._give_old_points_an_error()

    def _give_old_points_an_error(self) -> None:
        """The first release's tracker drifted, and gave no errors. Its peak is measured again.

        Every old point gets the difference as its error, so that later points compete fairly.
        """
        drifts = [
            self.curve["log_xi_tracked"][index]
            - self._monitor.measure(self.models[index], self._tracker, index)["log_xi_tracked"]
            for index in sorted(self.models)
        ]
        errors = self.curve["log_likelihood_stderr"]
        errors[1:] = array("d", [max(0, *drifts)] * (len(errors) - 1))


def _by_epoch(updates: range, count: int) -> Iterator[tuple[range, range]]:
    """Epochs and their batches: the rest of one epoch, whole ones, and the start of the next."""
    position = updates.start
    while position < updates.stop:
        (epoch, first), left = divmod(position, count), updates.stop - position
        epochs = 1 if first else max(1, left // count)
        batches = range(first, min(count, first + left))
        yield range(epoch, epoch + epochs), batches
        position += epochs * len(batches)
