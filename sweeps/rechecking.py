"""Checking the leaders of a likelihood sweep, so that the winner is not the one that fooled AIS."""

import logging
from collections.abc import Callable, Iterable

from sweeps.ledger import Ledger
from sweeps.plan import Plan
from sweeps.progress import Progress
from sweeps.records import TrialRecord, ranked

logger = logging.getLogger(__name__)

Recheck = Callable[[list[TrialRecord]], Iterable[TrialRecord]]


def recheck_leaders(plan: Plan, ledger: Ledger, progress: Progress, recheck: Recheck) -> None:
    """A leader that falls lets another trial in, so this goes on until all leaders have held."""
    if plan.objective != "log_likelihood":
        return
    while True:
        leaders = ranked(ledger.records.values(), plan.objective)[: plan.config.search.recheck]
        unchecked = [record for record in leaders if record.awaits_recheck]
        if not unchecked:
            return
        progress.rechecking([record.trial_id for record in unchecked])
        try:
            for record in recheck(unchecked):
                ledger.revise(record)
        except Exception as error:  # the trials are done, and must not be lost with the check
            logger.exception("A recheck failed")
            cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
            progress.warn(f"the leading trials could not all be rechecked ({cause}).")
            return
