"""What passes between the driver and a trial. It needs no torch, so the driver imports none."""

from dataclasses import dataclass, field
from typing import Any

from rbm_core.classifiers.hyperparameters import Grid
from rbm_core.data.dataset import Dataset
from rbm_core.effort import SCORE, Effort
from rbm_core.settings import Watching
from sweeps.folder.records import Curve, CutShort, TrialRecord
from sweeps.folder.sweep_folder import SweepFolder

STEP_SECONDS = 1.0  # of training, between two reports


@dataclass(frozen=True)
class Job:
    """The data, folder and options that all the trials of a sweep share."""

    data: Dataset
    watching: Watching
    folder: SweepFolder
    device: str
    kernels: bool  # whether a CPU uses the compiled kernels, and not torch
    classifier: Grid = field(default_factory=Grid)
    score_effort: Effort = SCORE  # of the AIS estimate at a trial's peak
    provenance: dict[str, Any] = field(default_factory=dict)  # stored in each model file
    threads: int = 1
    scores_samples: bool = False  # whether each trial gets a fidelity, and not only the winner


@dataclass(frozen=True)
class Report:
    """The result of one step of a trial. Its record stays `unfinished`: the stopper ends it."""

    record: TrialRecord
    points: Curve  # new since the last report, as means over the replicas
    # The whole curve that the stop rule judges. Both lists are empty until the peak's weights have
    # been saved and scored, so that the stopper can't end a trial before then.
    epochs: list[float]
    watched: list[float]
    cut_short: CutShort | None = None  # the trial has done as it was asked, and takes no more steps
    is_compiling: bool = False  # its next steps will wait for the compiler
    compile_seconds: float = 0.0  # that it has waited so far

    @property
    def early_stop_reason(self) -> CutShort | None:
        """`cut_short`, unless time ran out before there were any weights to score."""
        has_nothing = self.cut_short == "max_time" and not self.record.replica_scores
        return None if has_nothing else self.cut_short
