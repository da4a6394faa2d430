"""What passes between the driver and a trial. It needs no torch, so the driver imports none."""

from dataclasses import dataclass, field
from typing import Any

from rbm_core.classifiers.hyperparameters import Grid
from rbm_core.data.dataset import Dataset
from rbm_core.effort import SCORE, Effort
from rbm_core.settings import Watching
from sweeps.folder.records import Curve, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder

STEP_SECONDS = 1.0  # of training, between two reports


@dataclass(frozen=True)
class Job:
    """What all the trials of a sweep share."""

    data: Dataset
    watching: Watching
    folder: SweepFolder
    device: str
    kernels: bool
    classifier: Grid = field(default_factory=Grid)
    score_effort: Effort = SCORE
    provenance: dict[str, Any] = field(default_factory=dict)  # of the data, for each model file
    threads: int = 1


@dataclass(frozen=True)
class Report:
    """One step of a trial. Its record stays `unfinished`: only the stopper ends a trial."""

    record: TrialRecord
    points: Curve  # new since the last report, as means over the replicas
    # The whole watched curve, once the peak's weights are scored and a stop would lose nothing.
    epochs: list[float]
    watched: list[float]
