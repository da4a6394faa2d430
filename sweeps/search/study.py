"""A sweep's Optuna study. It is built from the trials' records, so the two never disagree."""

import json
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.trial import TrialState

from rbm_core.seeds import derive_seed
from rbm_core.settings import CONDITIONAL_SETTINGS
from sweeps.config.schema import applies
from sweeps.config.space import Range
from sweeps.folder.ranking import DIRECTIONS
from sweeps.folder.records import TrialRecord
from sweeps.planning.grid_search import grid_points
from sweeps.planning.plan import Plan
from sweeps.search.pruning import CURVE_OF
from sweeps.search.untried_points import Point, is_finite, nearest_untried
from sweeps.storage.places import Place

# TPE ignores FAIL, and counts PRUNED among the worst. So it avoids what is hopeless or diverges.
STATES = {
    "finished": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "diverged": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "unfinished": TrialState.RUNNING,
}


class _Journal(BaseJournalBackend):
    """Optuna's journal, kept in memory so that the ledger can write it whole.

    With Optuna's own file backend, a killed driver could leave a stale lock or half a line.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return map(json.loads, self.lines[log_number_from:])

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.lines += [json.dumps(log, separators=(",", ":")) + "\n" for log in logs]


class Study:
    """Proposes trials by Optuna. Trials must enter in order of id, by `recall` or `propose`."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._journal = plan, _Journal()
        self._settings = plan.config.trial.settings()
        self._space = {name: self._settings[name] for name in plan.searched}
        self._grid = grid_points(plan.config.trial) if plan.config.search.method == "grid" else []
        self._study = optuna.create_study(
            storage=JournalStorage(self._journal),
            study_name=plan.name,
            directions=[DIRECTIONS[objective] for objective in plan.objectives],
        )
        with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental
            self._study.set_metric_names(list(plan.objectives))

    @property
    def revision(self) -> int:
        """A number that grows with each change to the study."""
        return len(self._journal.lines)

    def as_journal(self) -> bytes:
        """The content of optuna.journal."""
        return "".join(self._journal.lines).encode()

    def recall(self, record: TrialRecord) -> None:
        """Add a trial that an earlier command proposed."""
        trial = as_optuna_trial(record, self._space, self._scores(record))
        if (level := self._level_when_pruned(record)) is not None:
            trial.intermediate_values = {0: level}
        self._study.add_trial(trial)

    def propose(self, number: int) -> TrialRecord:
        """Choose the settings of the trial with this number, and return its new record."""
        plan = self._plan
        seed = derive_seed(plan.config.seed, "search", plan.draw_of(number)) % 2**32
        given: Point
        if plan.table or self._grid:
            given = plan.table.point(number) if plan.table else self._grid[number]
        else:
            given = plan.start[number] if number < len(plan.start) else {}
            if is_finite(self._settings):
                given = self._untried_point(given, seed)
        return plan.new_record(number, self._ask(self._study, given, seed).params)

    def _untried_point(self, given: Point, seed: int) -> Point:
        """What the sampler would propose, or the nearest new point if that is a repeat."""
        earlier = self._study.get_trials(deepcopy=False)
        scratch = optuna.create_study(directions=self._study.directions)
        scratch.add_trials(trial for trial in earlier if trial.state.is_finished())
        proposed = self._ask(scratch, given, seed).params
        return nearest_untried(proposed, (trial.params for trial in earlier), self._settings, seed)

    def _ask(self, study: optuna.Study, given: Point, seed: int) -> optuna.Trial:
        """Start a trial with the given values, and with the sampler's choice for the others."""
        plan, samplers = self._plan, optuna.samplers
        if given:
            study.enqueue_trial(dict(given))
        # Each trial gets a newly seeded sampler. A proposal then depends only on the trials before
        # it, so a resumed sweep proposes what an uninterrupted one would.
        if plan.config.search.method == "tpe":
            study.sampler = samplers.TPESampler(seed=seed, n_startup_trials=plan.opening_trials)
        else:
            study.sampler = samplers.RandomSampler(seed=seed)
        proposal = study.ask()
        # A conditional setting, such as `temperatures`, is drawn last, and only if the setting that
        # it depends on has a use for it.
        for name in sorted(plan.searched, key=lambda name: name in CONDITIONAL_SETTINGS):
            if applies(name, self._settings | proposal.params):
                _suggest(proposal, name, self._settings[name])
        return proposal

    def tell(self, record: TrialRecord) -> None:
        """Give Optuna the outcome of a trial that has ended."""
        if (level := self._level_when_pruned(record)) is not None:
            # In a journal that holds one study, a trial's id is its number.
            optuna.Trial(self._study, record.trial_id).report(level, step=0)
        self._study.tell(record.trial_id, self._scores(record), STATES[record.status])

    def fail_running(self) -> None:
        for trial in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            self._study.tell(trial.number, state=TrialState.FAIL)

    def _level_when_pruned(self, record: TrialRecord) -> float | None:
        """How far a pruned trial's curve came. TPE ranks the pruned trials by that."""
        if record.status != "pruned":
            return None
        return record.at_peak.get(CURVE_OF[self._plan.objectives[0]])

    def _scores(self, record: TrialRecord) -> list[float] | None:
        """The scores from before any recheck, so that a recheck changes no later proposal."""
        if record.status != "finished":
            return None
        first = {"log_likelihood": "search_log_likelihood"} if record.is_rechecked else {}
        return [getattr(record, first.get(name, name)) for name in self._plan.objectives]


def as_optuna_trial(
    record: TrialRecord, space: Mapping[str, Any], scores: list[float] | None
) -> optuna.trial.FrozenTrial:
    """Describe a record to Optuna. `space` has the list or range of each searched setting."""
    params = {name: record.settings[name] for name in space if name in record.settings}
    return optuna.trial.create_trial(
        state=STATES[record.status],
        values=scores,
        params=params,
        distributions={name: _distribution(space[name]) for name in params},
    )


def is_journal_whole(place: Place, trials: int) -> bool:
    """Whether the stored journal can be read, and holds this many trials, all of them ended."""
    journal = _Journal()
    try:
        journal.lines = place.read_bytes().decode().splitlines()
        found = optuna.load_study(study_name=None, storage=JournalStorage(journal)).trials
    except (OSError, ValueError, KeyError):
        return False
    return len(found) == trials and all(trial.state.is_finished() for trial in found)


def journal_of(plan: Plan, records: Iterable[TrialRecord]) -> bytes:
    """Rebuild optuna.journal, for a sweep whose driver was killed after its last trial."""
    study = Study(plan)
    for record in records:
        study.recall(record)
    study.fail_running()
    return study.as_journal()


def _distribution(setting: list[Any] | Range[Any]) -> BaseDistribution:
    if isinstance(setting, list):
        return CategoricalDistribution(setting)
    kind = IntDistribution if isinstance(setting.low, int) else FloatDistribution
    return kind(setting.low, setting.high, log=setting.log)


def _suggest(proposal: optuna.Trial, name: str, setting: list[Any] | Range[Any]) -> None:
    if isinstance(setting, list):
        proposal.suggest_categorical(name, setting)
    elif isinstance(setting.low, int):
        proposal.suggest_int(name, setting.low, setting.high, log=setting.log)
    else:
        proposal.suggest_float(name, setting.low, setting.high, log=setting.log)
