"""One RBM being trained and watched, a point at a time. The caller owns the loop."""

import math
import time
from array import array

import torch
from torch import Tensor

from rbm_core.annealing import Particles
from rbm_core.backend import Backend
from rbm_core.data.coding import is_binary
from rbm_core.data.dataset import Dataset
from rbm_core.model import Parameters, initial_model
from rbm_core.monitor import Monitor
from rbm_core.peak import Verdict, judge
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training, Watching
from rbm_core.training import TrainingRows

# Gradients are bounded, so a blow-up seldom reaches infinity. No useful parameter comes near this.
DIVERGED_ABOVE = 1000.0


class Fit:
    def __init__(
        self,
        data: Dataset,
        training: Training,
        watching: Watching,
        seed: int,
        backend: Backend,
    ) -> None:
        self._training, self._watching, self._seed = training, watching, seed
        self._rows = _training_rows(data, training, backend.device)
        self._backend = backend
        self.model = initial_model(
            self._rows.values, training.hidden_units, derive_seed(seed, "weights")
        )
        self.peak_model = self.model.clone()
        self._velocity = self.model.zeros()
        self.monitor = Monitor(data, self.model, training, watching, seed, backend)
        names = ["epoch", "updates", "seconds", *self.monitor.metric_names]
        self.curve = {name: array("d") for name in names}
        self.verdict = Verdict(None, None)

    @property
    def points(self) -> int:
        return len(self.curve["epoch"])

    @property
    def epoch(self) -> int:
        return int(self.curve["epoch"][-1]) if self.points else 0

    @property
    def watched(self) -> "array[float]":
        """The curve that the rule judges. With no ξ chosen, it only shows divergence."""
        return self.curve.get("log_xi", self.curve["log_xi_tracked"])

    def advance(self) -> None:
        """Train up to the next point, measure it and judge the curve. The first is at epoch 0."""
        started, epoch = time.perf_counter(), 0
        if self.points:
            epoch = self.epoch + self._watching.every
            if (cap := self._watching.rule.max_epochs) and self.epoch < cap:
                epoch = min(epoch, cap)
        self._backend.train_epochs(
            self.model,
            self._velocity,
            self._rows,
            self._training,
            derive_seed(self._seed, "training"),
            range(self.epoch, epoch),
        )
        if all(tensor.abs().max() <= DIVERGED_ABOVE for tensor in self.model):
            point = self.monitor.measure(self.model, epoch)
        else:
            point = dict.fromkeys(self.monitor.metric_names, math.nan)
        point["epoch"] = epoch
        point["updates"] = epoch * math.ceil(len(self._rows.values) / self._training.batch_size)
        earlier = self.curve["seconds"][-1] if self.points else 0.0
        point["seconds"] = earlier + time.perf_counter() - started
        for name, column in self.curve.items():
            column.append(point[name])
        self._judge()
        if self.verdict.peak == self.points - 1:
            self.peak_model = self.model.clone()

    def _judge(self) -> None:
        self.verdict = judge(self._watching.rule, self.curve["epoch"], self.watched)

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs. Random streams follow from the seed and the epoch."""
        models = {"model": self.model, "velocity": self._velocity, "peak": self.peak_model}
        state = {
            f"{role}.{name}": tensor.cpu().clone()
            for role, model in models.items()
            for name, tensor in model._asdict().items()
        }
        for name, column in self.curve.items():
            state[f"curve.{name}"] = torch.tensor(column, dtype=torch.float64, device="cpu")
        if particles := self.monitor.particles:
            state["particles.states"] = particles.states.cpu()
            state["particles.log_weights"] = particles.log_weights.cpu()
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Go on from a state that was taken after at least one point."""
        state = {name: tensor.to(self._rows.values.device) for name, tensor in state.items()}
        self.model, self._velocity, self.peak_model = (
            Parameters(*(state[f"{role}.{name}"] for name in Parameters._fields))
            for role in ("model", "velocity", "peak")
        )
        self.curve = {name: array("d", state[f"curve.{name}"].tolist()) for name in self.curve}
        if self.monitor.particles:
            self.monitor.particles = Particles(
                self.model.clone(), state["particles.states"], state["particles.log_weights"]
            )
        self._judge()


def _training_rows(data: Dataset, training: Training, device: str) -> TrainingRows:
    values = torch.tensor(data.train.values, device=device)
    neighbours = values.new_zeros((len(values), 0), dtype=torch.int64)
    if data.train.neighbours is not None:
        neighbours = torch.tensor(data.train.neighbours[:, : training.k], device=device)
    sampled = data.coding.binarize == "sample" and not is_binary(data.train.values)
    return TrainingRows(values, neighbours.contiguous(), sampled)
