"""What the driver asks a worker to assess, and what comes back. It needs no torch."""

from dataclasses import dataclass
from typing import Any

from rbm_core.classifiers.hyperparameters import Classes
from rbm_core.classifiers.stored import Classifier
from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Part
from sweeps.folder.records import TrialRecord

CONTROL_SUBFOLDER = "lambda-0"


@dataclass(frozen=True)
class AssessmentRows:
    """The rows that an assessment needs, beyond those in the job."""

    raw: Dataset | None  # the rows before any lower layers. None if there are no such layers
    test: Part | None


@dataclass(frozen=True)
class Entry:
    """One set of features to assess.

    With a `record`, they are that trial's hidden units. Without one, they are the features of the
    layers below, or the data itself if `is_raw_input` is set.
    """

    name: str
    record: TrialRecord | None = None  # it is trained first, if it is unfinished
    is_raw_input: bool = False
    until_epoch: int | None = None  # a control gets no more training than a winner that was cut off
    keeps_classifier: bool = False  # whether the fitted classifier is sent back


@dataclass(frozen=True)
class Classified:
    """The classifier's chosen C and γ, and its predictions for the validation and test rows."""

    c: float
    gamma: float | None
    valid: Classes
    test: Classes | None
    classifier: Classifier | None  # only if the entry asked for it


@dataclass(frozen=True)
class AssessedEntry:
    """What a worker found for one entry."""

    name: str
    classified: Classified | None = None  # None without labels, or if the model diverged
    test_likelihood: dict[str, Any] | None = None
    epoch: int | None = None  # of the weights
