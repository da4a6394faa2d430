"""One setting being trained and watched, a point at a time. The caller owns the loop."""

import time
from array import array

import torch
from torch import Tensor

from rbm_core.backends.backend import Backend
from rbm_core.data.coding.encoding import is_binary
from rbm_core.data.dataset import Dataset
from rbm_core.fitting.monitor import Monitor
from rbm_core.fitting.pair_schedule import first_pairs
from rbm_core.fitting.replica import Replica
from rbm_core.model.equations import Parameters
from rbm_core.model.tensors import rows_on
from rbm_core.peak import Verdict, assured, feature_curve, judge
from rbm_core.seeds import replica_seed
from rbm_core.settings import Training, Watching, term_weights
from rbm_core.training.loop import TrainingRows, batch_count


class Fit:
    """The training of one setting, with its curve and the peak rule's verdict on that curve.

    It holds one replica for each seed. They train in step, and the rule judges their mean curve,
    so they share one peak.

    Args:
        data: The training rows, and the validation rows if there are any.
        training: How to train.
        watching: How often to measure, and when to stop.
        seed: Every random number follows from it.
        backend: Whether torch or the kernels do the work, and on which device.
    """

    def __init__(
        self, data: Dataset, training: Training, watching: Watching, seed: int, backend: Backend
    ) -> None:
        self._watching = watching
        likelihood_weight = term_weights(training.lambda_ if watching.includes_term else 0)[0]
        self._has_errors = watching.xi == "tracked" and likelihood_weight > 0
        rows = training_rows(data, training, backend.device)
        self._batches = batch_count(rows, training)
        self.monitor = Monitor(data, training, watching, seed, backend)
        self.replicas = [
            Replica(data.train, rows, training, self.monitor, replica_seed(seed, number), backend)
            for number in range(training.replicas)
        ]
        names = ["epoch", "updates", "seconds", *self.monitor.metric_names]
        self.curve = {name: array("d") for name in names}  # the replicas' mean
        self.verdict = Verdict(None, None)
        self.updates, self.seconds = 0, 0.0  # so far, which may be beyond the last point

    @property
    def points(self) -> int:
        return len(self.curve["epoch"])

    @property
    def epoch(self) -> int:
        return int(self.curve["epoch"][-1]) if self.points else 0

    @property
    def whole_epochs(self) -> int:
        return self.updates // self._batches

    @property
    def watched(self) -> "array[float]":
        """The curve that the rule judges. With no ξ chosen, it only shows divergence."""
        if self._watching.stops_on_features:
            errors, log_xi = self.curve["feature_error"], self.curve["log_xi_tracked"]
            return array("d", feature_curve(errors, log_xi))
        curve = self.curve.get("log_xi", self.curve["log_xi_tracked"])
        if self._has_errors and self.monitor.is_tracked:
            return array("d", assured(curve, self.curve["log_likelihood_stderr"]).tobytes())
        return curve

    @property
    def peak_models(self) -> list[Parameters]:
        """Each replica's weights at the peak. The list is empty while there is no peak."""
        peak = self.verdict.peak
        return [] if peak is None else [replica.models[peak] for replica in self.replicas]

    def advance(self, most_updates: int | None = None) -> None:
        """Train up to the next point, measure it and judge the curve. The first is at epoch 0.

        If the point is more than `most_updates` away, it makes only so many, and measures nothing.
        """
        started, epoch = time.perf_counter(), self._next_epoch()
        updates = range(self.updates, epoch * self._batches)[:most_updates]
        for replica in self.replicas:
            replica.train(updates)
        self.updates = updates.stop
        has_arrived = self.updates == epoch * self._batches
        if has_arrived:
            for replica in self.replicas:
                replica.measure(epoch)
        self.seconds += time.perf_counter() - started
        if has_arrived:
            self._add_point(epoch)

    def _next_epoch(self) -> int:
        if not self.points:
            return 0
        epoch, cap = self.epoch + self._watching.every, self._watching.rule.max_epochs
        return min(epoch, cap) if cap and self.epoch < cap else epoch

    def _add_point(self, epoch: int) -> None:
        point = {name: self._mean(name, -1) for name in self.monitor.metric_names}
        point |= {"epoch": epoch, "updates": self.updates, "seconds": self.seconds}
        for name, column in self.curve.items():
            column.append(point[name])
        self._judge()
        candidates = set(range(self.points - self._watching.rule.lag, self.points))
        if self.verdict.peak is not None:
            candidates.add(self.verdict.peak)
        for replica in self.replicas:
            replica.keep_models(candidates)

    def _mean(self, name: str, index: int) -> float:
        return sum(replica.curve[name][index] for replica in self.replicas) / len(self.replicas)

    def _judge(self) -> None:
        self.verdict = judge(self._watching.rule, self.curve["epoch"], self.watched)

    def state(self) -> dict[str, Tensor]:
        """All that `restore` needs. Random streams follow from the seed and the epoch."""
        state = {
            f"curve.{name}": torch.tensor(column, dtype=torch.float64, device="cpu")
            for name, column in self.curve.items()
        }
        state["position"] = torch.tensor(
            [self.updates, self.seconds], dtype=torch.float64, device="cpu"
        )
        for number, replica in enumerate(self.replicas):
            state |= {f"{number}/{name}": t.cpu().clone() for name, t in replica.tensors().items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        """Go on from a state that was taken after at least one point."""
        self.updates, self.seconds = int(state["position"][0]), float(state["position"][1])
        for number, replica in enumerate(self.replicas):
            own = f"{number}/"
            replica.restore({n.removeprefix(own): t for n, t in state.items() if n.startswith(own)})
        points = range(len(state["curve.epoch"]))
        for name in self.curve:
            if (saved := state.get(f"curve.{name}")) is not None:
                self.curve[name] = array("d", saved.tolist())
            else:  # a metric that an earlier release lacked
                self.curve[name] = array("d", (self._mean(name, index) for index in points))
        self._judge()


def training_rows(data: Dataset, training: Training, device: str) -> TrainingRows:
    pair_table = first_pairs(data.train, training, device)
    sampled = data.binarize == "sample" and not is_binary(data.train.values)
    return TrainingRows(rows_on(device, data.train.values), pair_table, sampled)
