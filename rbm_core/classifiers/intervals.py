"""95% confidence intervals for error rates.

They cover the sampling of the rows, and not the variation between training seeds.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Z = NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def error_rate(is_wrong: NDArray[np.bool_]) -> Interval:
    """The share of rows that are wrong, with Wilson's interval, which is accurate near 0."""
    from scipy.stats import binomtest  # slow to import

    ends = binomtest(int(is_wrong.sum()), len(is_wrong)).proportion_ci(method="wilson")
    return Interval(float(is_wrong.mean()), float(ends.low), float(ends.high))


def error_difference(is_wrong: NDArray[np.bool_], other: NDArray[np.bool_]) -> Interval:
    """The first error rate minus the second on the same rows, with Agresti and Min's interval.

    Only the rows on which the two differ count, so it is narrower than their own intervals suggest.
    """
    worse, better = int((is_wrong & ~other).sum()), int((~is_wrong & other).sum())
    rows = len(is_wrong) + 2  # half a row is added to each of the four outcomes
    centre = (worse - better) / rows
    reach = Z * math.sqrt(worse + better + 1 - (worse - better) ** 2 / rows) / rows
    return Interval(
        (worse - better) / len(is_wrong), max(centre - reach, -1), min(centre + reach, 1)
    )
