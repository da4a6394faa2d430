"""Asking running trials to end before the peak rule would end them."""

from typing import Any

from ray import tune
from ray.tune.experiment import Trial

from sweeps.folder.records import CutShort
from sweeps.planning.plan import Plan
from sweeps.search import pruning
from sweeps.search.budget import Budget
from sweeps.search.ledger import Ledger


class EarlyEnds(tune.Callback):
    """Cuts a trial short if it is hopeless, or if the search's time is up.

    The trial is asked, and not killed, so that it can save its curve and score its best weights.
    Its next report then says that it was cut short, and the stopper ends it.
    """

    def __init__(self, plan: Plan, ledger: Ledger, budget: Budget) -> None:
        self._ledger, self._budget = ledger, budget
        self._prunes, self._objective = plan.config.search.prune, plan.objectives[0]
        self._bars: dict[str | None, pruning.Bar | None] = {}  # until a trial ends
        self._worth_waiting_for: set[Trial] = set()

    @property
    def is_awaiting_trials(self) -> bool:
        """Whether a running trial has weights to score, or is only held up by the compiler."""
        return any(trial.status == Trial.RUNNING for trial in self._worth_waiting_for)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        if result.get("stop_reason") or result["cut_short"]:
            self._worth_waiting_for.discard(trial)
            self._bars.clear()
            return
        record = result["record"]
        if record["last_epoch"] or result["is_compiling"]:
            self._worth_waiting_for.add(trial)
        reason: CutShort | None = None
        if self._budget.is_spent():
            reason = "max_time"
            self._budget.close()
        elif self._prunes and self._is_hopeless(record["trial_id"]):
            reason = "pruned"
        if reason:
            # An actor takes calls in order, so this arrives before Tune asks for the next step.
            actor: Any = trial.temporary_state.ray_actor
            actor.cut_short.remote(reason)

    def _is_hopeless(self, trial_id: int) -> bool:
        records = self._ledger.records
        settings = records[trial_id].settings
        kind = settings["sampler"] if settings.get("balanced") else None
        if kind not in self._bars:
            self._bars[kind] = pruning.bar_of(records.values(), self._objective, kind)
        curve, bar = self._ledger.running_curve(trial_id), self._bars[kind]
        if bar is None or not curve:
            return False
        levels = pruning.level_of(curve, self._objective)
        return pruning.is_hopeless(curve["epoch"], levels, bar)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks for a restore that we never use, and a ledger has threads."""
        return {}
