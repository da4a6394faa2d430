"""What a fit is told: how to train, and how to watch."""

import math
from dataclasses import dataclass
from typing import Literal

from rbm_core.peak import PeakRule

XiVariant = Literal["tracked", "complement", "mean_complement", "random", "none"]
Estimator = Literal["auto", "exact", "particles"]

# The exact likelihood sums over 2ⁿ states of the smaller layer. At each point of a curve, it costs
# about what the particles cost at n = 16. For a single score, n = 20 is affordable.
MAX_EXACT_UNITS_FOR_CURVE = 16
MAX_EXACT_UNITS_FOR_SCORE = 20


def term_weights(lambda_: float) -> tuple[float, float]:
    """The weights of the likelihood and of the Bhattacharyya term. λ = ∞ is the term alone."""
    return (0.0, 1.0) if math.isinf(lambda_) else (1.0, float(lambda_))


@dataclass(frozen=True)
class Training:
    hidden_units: int
    learning_rate: float
    batch_size: int
    weight_decay: float = 0.0
    momentum: float = 0.0
    gibbs_steps: int = 1
    lambda_: float = 0.0
    k: int | None = None


@dataclass(frozen=True)
class Watching:
    every: int
    rule: PeakRule
    xi: XiVariant = "tracked"
    estimator: Estimator = "auto"
    rows: Literal["train", "valid"] = "valid"
    includes_term: bool = False  # watch log ξ − λ·log B, the whole loss


def automatic_spacing(training_rows: int) -> int:
    """Epochs between points: about 5,000 rows' worth, which costs as much as a point does."""
    return min(50, math.ceil(5000 / training_rows))
