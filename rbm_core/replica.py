"""One seed's training, with its curve."""

import math
from array import array

import torch
from torch import Tensor

from rbm_core.annealing import Particles
from rbm_core.backend import Backend
from rbm_core.data.dataset import Rows
from rbm_core.model import Parameters
from rbm_core.monitor import Monitor
from rbm_core.pairing import Pairing
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training
from rbm_core.state import initial_state
from rbm_core.tracker import Tracker
from rbm_core.training import TrainingRows

# Gradients are bounded, so a blow-up seldom reaches infinity. No useful parameter comes near this.
DIVERGED_ABOVE = 1000.0


class Replica:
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
        self._rows, self._training, self._monitor, self._backend = rows, training, monitor, backend
        self._state = initial_state(rows.values, training, derive_seed(seed, "weights"))
        self._pairing = Pairing(train, rows.neighbours, training, seed)
        self._tracker = Tracker(self.model, rows.values, seed)
        self.curve = {name: array("d") for name in monitor.metric_names}
        self.models: dict[int, Parameters] = {}  # of the points that are, or may become, the peak

    @property
    def model(self) -> Parameters:
        return self._state.kept

    def train(self, epochs: range) -> None:
        seed = derive_seed(self.seed, "training")
        for stretch, pairs in self._pairing.stretches(epochs, self._state.model):
            rows = self._rows._replace(neighbours=pairs)
            self._backend.train_epochs(self._state, rows, self._training, seed, stretch)

    def measure(self, epoch: int) -> None:
        if all(tensor.abs().max() <= DIVERGED_ABOVE for tensor in self._state.model):
            point = self._monitor.measure(self.model, self._tracker, epoch)
        else:
            point = dict.fromkeys(self.curve, math.nan)
        for name, column in self.curve.items():
            column.append(point[name])

    def keep_models(self, points: set[int]) -> None:
        """Those of any other point are dropped."""
        self.models = {index: model for index, model in self.models.items() if index in points}
        if (latest := len(self.curve["log_likelihood"]) - 1) in points:
            self.models[latest] = self.model.clone()

    def tensors(self) -> dict[str, Tensor]:
        named = self._state.tensors() | self._pairing.tensors()
        for index, model in self.models.items():
            named |= {f"kept.{index}.{name}": tensor for name, tensor in model._asdict().items()}
        for name, column in self.curve.items():
            named[f"curve.{name}"] = torch.tensor(column, dtype=torch.float64, device="cpu")
        named["particles.states"] = self._tracker.particles.states
        named["particles.log_weights"] = self._tracker.particles.log_weights
        return named

    def restore(self, saved: dict[str, Tensor]) -> None:
        saved = {name: tensor.to(self._backend.device) for name, tensor in saved.items()}
        for name, tensor in (self._state.tensors() | self._pairing.tensors()).items():
            tensor.copy_(saved[name])
        kept = {int(name.split(".")[1]) for name in saved if name.startswith("kept.")}
        self.models = {
            index: Parameters(*(saved[f"kept.{index}.{name}"] for name in Parameters._fields))
            for index in kept
        }
        self.curve = {name: array("d", saved[f"curve.{name}"].tolist()) for name in self.curve}
        self._tracker.particles = Particles(
            self.model.clone(), saved["particles.states"], saved["particles.log_weights"]
        )
