"""How much work goes into a likelihood, and which sizes suit an exact sum or another thread."""

from typing import NamedTuple


class Effort(NamedTuple):
    """The size of one run of annealed importance sampling (AIS)."""

    chains: int
    steps: int


SCORE = Effort(128, 10_000)  # for every trial
THOROUGH = Effort(256, 20_000)  # for the leading trials, and for `evaluate`

# The exact sum runs over 2ⁿ states of the smaller layer. These are the largest n for each use.
MAX_EXACT_FOR_CURVE = 16
MAX_EXACT_FOR_SCORE = 20
MAX_EXACT_THOROUGH = 25
MAX_EXACT_ON_REQUEST = 32

# Fewer rows than these are not compared for fidelity.
FEWEST_SAMPLES, FEWEST_REAL_ROWS = 10, 20

# The least work, in rows × weights, that is worth a thread. With less, waiting costs more.
WORK_PER_THREAD = 5_000_000
