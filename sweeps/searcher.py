"""Optuna behind Tune's Searcher interface.

The stock OptunaSearch tells Optuna a trial's last result, leaves a NaN running for ever, and hides
failures from TPE. This one tells it the score at the peak.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState
from ray.tune.search import Searcher

from rbm_core.seeds import derive_seed
from rbm_core.settings import OWNERS
from sweeps.cluster.capacity import Capacity
from sweeps.config.schema import applies
from sweeps.config.space import Range
from sweeps.grid import grid_points
from sweeps.ledger import Ledger
from sweeps.plan import Plan
from sweeps.ranking import DIRECTIONS
from sweeps.records import TrialRecord


class PeakSearcher(Searcher):
    def __init__(self, plan: Plan, ledger: Ledger, journal_file: Path, capacity: Capacity) -> None:
        super().__init__()
        self._plan, self._ledger, self._capacity = plan, ledger, capacity
        self._settings = plan.config.trial.settings()
        journal = str(journal_file)
        self._study = optuna.create_study(
            storage=JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal))),
            study_name=plan.name,
            directions=[DIRECTIONS[objective] for objective in plan.objectives],
        )
        if plan.config.search.method == "grid":
            for point in grid_points(plan.config.trial):
                self._study.enqueue_trial(point)
        self._running: dict[str, int] = {}  # Tune's ids to our numbers

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        """None until there is a slot, so that each proposal knows all the results that it can."""
        if not self._ledger.catch_up() or len(self._running) >= self._capacity.slots:
            return None
        config, number = self._plan.config, len(self._ledger.records)
        draw = number
        if table := self._plan.table:  # the cells of a round share their draws and their seed
            draw = table.round_of(number)
            self._study.enqueue_trial(table.point(number))
        # A sampler for each trial, so that a proposal depends on the history and nothing hidden.
        seed = derive_seed(config.seed, "search", draw) % 2**32
        tpe = config.search.method == "tpe"
        samplers = optuna.samplers
        self._study.sampler = (
            samplers.TPESampler(seed=seed) if tpe else samplers.RandomSampler(seed)
        )
        proposal = self._study.ask()
        # A setting that has an owner comes last, and only if the owner's value has a use for it.
        for name in sorted(self._plan.searched, key=OWNERS.__contains__):
            if applies(name, self._settings | proposal.params):
                _suggest(proposal, name, self._settings[name])
        settings = self._plan.settings_with(proposal.params)
        record = replace(TrialRecord.new(config.seed, draw, settings), trial_id=number)
        self._running[trial_id] = number
        self._ledger.propose(record)
        return {"record": record.to_json()}

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        number = self._running.pop(trial_id)
        self._capacity.work -= 1
        record = self._ledger.records[number]
        if record.status == "finished":
            self._study.tell(number, [getattr(record, name) for name in self._plan.objectives])
        else:
            # TPE ignores FAIL, and counts PRUNED among the worst. So it avoids what diverges.
            state = TrialState.PRUNED if record.status == "diverged" else TrialState.FAIL
            self._study.tell(number, state=state)

    def close(self) -> None:
        """Leave no Optuna trial RUNNING after an interruption."""
        for trial in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            self._study.tell(trial.number, state=TrialState.FAIL)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher for a restore that we never use, and a ledger has threads."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        """Tune's snapshots need nothing, since the sweep folder holds the history."""


def _suggest(proposal: optuna.Trial, name: str, setting: list[Any] | Range[Any]) -> None:
    if isinstance(setting, list):
        proposal.suggest_categorical(name, setting)
    elif isinstance(setting.low, int):
        proposal.suggest_int(name, setting.low, setting.high, log=setting.log)
    else:
        proposal.suggest_float(name, setting.low, setting.high, log=setting.log)
