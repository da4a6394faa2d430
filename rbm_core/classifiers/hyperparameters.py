"""Which classifier is used, and the values of C and γ that it chooses from."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Method = Literal["svm", "nystroem", "logistic"]
Floats = NDArray[np.float32]
Classes = NDArray[np.int64]
Fitted = dict[str, NDArray[Any]]
"""A fitted classifier's arrays, by name. Each method's `predict` takes its own."""

# The SVM holds 12 bytes for each pair of training rows: 1.7 GB and 11 GB at these sizes.
MAX_SVM_ROWS_BY_DEFAULT = 12_000
MAX_SVM_ROWS = 30_000
LANDMARKS = 3000  # used by the Nyström classifier, which replaces the SVM on larger sets


@dataclass(frozen=True)
class Grid:
    """A kind of classifier, and the values to try for its penalty C and its RBF kernel's γ.

    They apply to rows that are centred, and scaled so that the columns' variances add up to 1.
    """

    method: Method = "svm"
    c: tuple[float, ...] = (1.0, 10.0, 100.0)
    gamma: tuple[float, ...] = (0.25, 0.5, 1.0, 2.0)


class Candidate(NamedTuple):
    """A classifier fitted at one point of the grid."""

    c: float
    gamma: float | None
    valid_predictions: Classes
    fitted: Fitted
