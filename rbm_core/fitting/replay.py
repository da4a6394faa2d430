"""What the peak rule would have kept of a run that went on to its full budget."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbm_core.peak import PeakRule, StopReason, judge

Column = NDArray[np.float64]


class ReplayedStop(NamedTuple):
    kept_epoch: int
    stop_epoch: int
    stop_reason: StopReason
    regret: float  # the best value at any point minus that of the kept weights, in nats
    regret_share: float | None  # of the gain, if there was any
    budget_share: float  # of the whole run's epochs, that were trained before the stop
    gain: float  # from epoch 0 to the best, in nats


def replay(rule: PeakRule, epochs: Column, watched: Column, truth: Column) -> ReplayedStop:
    """Show `watched` to the rule a point at a time, and score its choice on `truth`."""
    for count in range(1, len(epochs) + 1):
        peak, reason = judge(rule, epochs[:count], watched[:count])
        if reason:
            break
    if peak is None or reason is None:
        raise ValueError("a replay needs a finite curve that reaches the rule's cap")
    regret, gain = float(truth.max() - truth[peak]), float(truth.max() - truth[0])
    return ReplayedStop(
        kept_epoch=int(epochs[peak]),
        stop_epoch=int(epochs[count - 1]),
        stop_reason=reason,
        regret=regret,
        regret_share=regret / gain if gain else None,
        budget_share=float(epochs[count - 1] / epochs[-1]),
        gain=gain,
    )
