"""What the driver asks a worker to assess, and what comes back. It needs no torch."""

from dataclasses import dataclass

from rbm_core.classifiers.hyperparameters import Classes
from rbm_core.classifiers.stored import Classifier
from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Part
from sweeps.folder.records import TrialRecord

CONTROL_SUBFOLDER = "lambda-0"


@dataclass(frozen=True)
class AssessmentRows:
    """The rows that all entries are examined on, beside the job's."""

    raw: Dataset | None  # None if the job's own rows are raw
    test: Part | None


@dataclass(frozen=True)
class Entry:
    """One set of features: a trial's, else those of the layers below, or of none of them."""

    name: str
    record: TrialRecord | None = None  # it is trained first, if it is unfinished
    is_raw_input: bool = False
    keeps_classifier: bool = False


@dataclass(frozen=True)
class Classified:
    c: float
    gamma: float | None
    valid: Classes
    test: Classes | None
    classifier: Classifier | None  # only if the entry asked for it


@dataclass(frozen=True)
class AssessedEntry:
    name: str
    classified: Classified | None = None  # None without labels, or if the model diverged
    test_likelihood: dict[str, float | str] | None = None
    epoch: int | None = None  # of the weights
