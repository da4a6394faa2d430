"""What passes between the driver and a trial. It needs no torch, so the driver imports none."""

from dataclasses import dataclass

from rbm_core.data.dataset import Dataset
from rbm_core.settings import Watching
from sweeps.folder import SweepFolder
from sweeps.records import Curve, TrialRecord


@dataclass(frozen=True)
class Job:
    """What all the trials of a sweep share."""

    data: Dataset
    watching: Watching
    folder: SweepFolder
    device: str
    kernels: bool


@dataclass(frozen=True)
class Report:
    """One step of a trial. Its record stays `unfinished`: only the stopper ends a trial."""

    record: TrialRecord
    points: Curve  # new since the last report, as means over the replicas
    # The whole watched curve, once the peak's weights are scored and a stop would lose nothing.
    epochs: list[float]
    watched: list[float]
