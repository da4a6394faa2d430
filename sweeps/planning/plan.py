"""The plan of a sweep: its config, checked against its data and with every default filled in."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rbm_core.classifiers.hyperparameters import Grid
from rbm_core.data.loading import Loaded
from rbm_core.effort import WORK_PER_THREAD
from rbm_core.errors import InputError
from rbm_core.settings import CONDITIONAL_SETTINGS, Watching
from sweeps.config.loading import ConfigSource, is_bare_data, load_config, validated
from sweeps.config.schema import Config, Objective
from sweeps.config.space import Range, is_searched, largest
from sweeps.folder.records import TrialRecord
from sweeps.planning.data_loading import load_data
from sweeps.planning.defaults import (
    can_classify,
    classifier_grid,
    objectives_of,
    prunes,
    trial_count,
    updated,
    watches_features,
    watching_of,
    with_pair_defaults,
)
from sweeps.planning.lambda_k_table import LambdaKTable, lambda_k_table_of
from sweeps.planning.size_limits import check_model_size
from sweeps.planning.start_points import start_points
from sweeps.planning.starter import Scope, Use, starter_for
from sweeps.system.credentials import without_evident_secrets
from sweeps.system.paths import file_name

RANDOM_TRIALS = 10
ENOUGH_START_POINTS = 4  # so many take the place of TPE's random trials
ENDLESS = 2**31  # stands for the number of trials when only time limits it


@dataclass(frozen=True)
class Plan:
    """All that is needed to run a sweep. Making a plan starts no trial and creates no folder.

    Attributes:
        config: The config, with the defaults that depend on the data filled in.
        data: The data, loaded and split.
        name: The sweep's name.
        objectives: One or two scores to optimise. The first ranks the trials.
        trials: The number of trials, or None for as many as `search.max_time` allows.
        watching: What each trial measures, and when it stops.
        classifier: The classifier's method, and the values of C and γ that it tries.
        table: The λ × k table, if `search.method` is `table`.
        start: The values of searched settings that the first trials take, one entry for each.
        is_single: Whether this is the one trial of `train`, which runs without Ray.
        starter: How the full starter config was used, if it was.
        has_default_budget: Whether `search.max_time` is the starter config's, and not the user's.
        in_memory_files: Temporary files that hold arrays given from Python, by their keys in the
            `data` section. They are copied into the sweep's folder.
    """

    config: Config
    data: Loaded
    name: str
    objectives: list[Objective]
    trials: int | None
    watching: Watching
    classifier: Grid
    table: LambdaKTable | None
    start: list[dict[str, Any]]
    is_single: bool = False
    starter: Use | None = None
    has_default_budget: bool = False
    in_memory_files: Mapping[str, Path] = field(default_factory=dict)

    @property
    def can_classify(self) -> bool:
        return can_classify(self.data.dataset)

    @property
    def rechecks(self) -> bool:
        """Whether the best trials get a stronger estimate of their likelihood after the search."""
        return "log_likelihood" in self.objectives and self.config.search.recheck > 0

    @property
    def assesses(self) -> bool:
        """Whether the winner is scored on the test rows."""
        return bool(self.config.search.assess)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the training and validation rows, before any layers below."""
        return self.data.raw.fingerprint()

    @property
    def searched(self) -> list[str]:
        """The names of the trial settings that are a list or a range."""
        return [name for name, value in self.config.trial.settings().items() if is_searched(value)]

    @property
    def opening_trials(self) -> int:
        """How many trials must end before TPE learns from them. Until then it draws at random."""
        return len(self.start) if len(self.start) >= ENOUGH_START_POINTS else RANDOM_TRIALS

    def settings_with(self, chosen: dict[str, Any]) -> dict[str, Any]:
        """Return all of one trial's settings, given the values chosen for the searched ones."""
        return self.config.trial.with_values(chosen, len(self.data.dataset.train.values))

    def draw_of(self, trial_id: int) -> int:
        """Return the number from which a trial's seed and its draws from ranges follow.

        It is the trial's id, except in a table, where all the cells of one round share it.
        """
        return self.table.round_of(trial_id) if self.table else trial_id

    def new_record(self, trial_id: int, chosen: dict[str, Any]) -> TrialRecord:
        """Return the record of a trial that has not started, with its settings and its seed."""
        drawn = TrialRecord.new(
            self.config.seed, self.draw_of(trial_id), self.settings_with(chosen)
        )
        seed = self.config.trial_seed
        return replace(drawn, trial_id=trial_id, seed=drawn.seed if seed is None else seed)

    def trials_left(self, records: Iterable[TrialRecord]) -> int:
        return (self.trials or ENDLESS) - sum(record.has_ended for record in records)

    @property
    def notes(self) -> list[str]:
        """What to tell the user, before the sweep, of how the data was read and will be used."""
        data, notes = self.data.dataset, list(self.data.notes)
        if data.below:
            notes.append(f"This layer takes the {data.units} features of the one below.")
        if data.pair_recall is not None:
            notes.append(
                f"Neighbours are approximate: a sample has {data.pair_recall:.1%} of the true ones."
            )
        if self.can_classify and self.classifier.method == "nystroem":
            notes.append("Least squares on RBF landmarks (nystroem) stands in for the SVM.")
        return notes

    @property
    def warnings(self) -> list[str]:
        """What may make the results misleading, and the settings that have no effect."""
        trial, xi = self.config.trial, self.watching.xi
        warnings = [
            f"trial.{name} is not used, since it belongs to {', '.join(condition.values)}."
            for name, condition in CONDITIONAL_SETTINGS.items()
            if name in trial.model_fields_set and not trial.can_use(name)
        ]
        if xi not in ("tracked", "none") and largest(trial.gibbs_steps) > 1:
            warnings.append(
                f"stop.xi={xi} is the paper's criterion, and the paper found it unreliable with "
                "trial.gibbs_steps above 1. Prefer stop.xi=tracked."
            )
        return [*self.data.caveats, *warnings]


def plan_sweep(source: ConfigSource, overrides: Sequence[str] = (), scope: Scope = "full") -> Plan:
    """Read a config and its data, and return the plan for `run`.

    Args:
        source: A YAML file, a mapping, a ready sweep's name, or a data file with no config.
        overrides: Changes to the config, each as `KEY=VALUE`.
        scope: What to search in a data file with no config.

    Raises:
        InputError: If the config or the data is faulty, or they don't suit each other.
    """
    if is_bare_data(source):
        starter = starter_for(source, overrides, scope)
        plan = plan_of(validated(starter.document), starter.data)
        return replace(plan, starter=starter.use, has_default_budget=starter.has_default_budget)
    config = load_config(source, overrides)
    return plan_of(config, load_data(config.data))


def plan_single_trial(source: ConfigSource, overrides: Sequence[str] = ()) -> Plan:
    """Return the plan for `train`. It is like `plan_sweep`, but refuses lists and ranges."""
    data = None
    if is_bare_data(source):  # its data is read as for a sweep, and nothing is searched
        document, data, *_ = starter_for(source, overrides, "single")
        config = validated(document)
    else:
        config = load_config(source, overrides)
    searched = {name: s for name, s in config.trial.settings().items() if is_searched(s)}
    if searched:
        fixes = [f"trial.{name}={_middle_value(setting)}" for name, setting in searched.items()]
        raise InputError(
            f"{', '.join(f'trial.{name}' for name in searched)}: `train` runs one trial, and takes "
            f"no range or list. Fix each value, as in {' '.join(fixes)}, or use `run`."
        )
    # Trying settings by hand is a search too, so the test rows are scored only on request.
    search = updated(config.search, trials=1, start=[], assess=bool(config.search.assess))
    if search.method == "table":
        search = updated(search, method="grid", per_cell=None)
    plan = plan_of(updated(config, search=search), data or load_data(config.data))
    return replace(plan, is_single=True)


def with_cores(plan: Plan, cpus: int) -> Plan:
    """Give a single trial `cpus` cores, unless it is too small or `resources.cpus` was set."""
    resources, trial = plan.config.resources, plan.settings_with({})
    work = trial["batch_size"] * trial["hidden_units"] * plan.data.dataset.units
    if "cpus" in resources.model_fields_set or work < 2 * WORK_PER_THREAD:
        return plan
    return replace(plan, config=updated(plan.config, resources=updated(resources, cpus=cpus)))


def resized(plan: Plan, trials: int) -> Plan:
    """Return the plan with another number of trials in all, as `resume --trials` asks for."""
    search, table = plan.config.search, plan.table
    if trials < 1:
        raise InputError(f"--trials: must be at least 1, not {trials}.")
    if trials == plan.trials:
        return plan
    if search.method == "grid":
        raise InputError(
            f"--trials: a grid has one trial for each of its {plan.trials} points, so it can't "
            "grow. Start a new sweep with longer lists."
        )
    if table is None:
        return replace(
            plan, config=updated(plan.config, search=updated(search, trials=trials)), trials=trials
        )
    cells = len(table.cells)
    if trials % cells:
        raise InputError(
            f"--trials: a table gives each of its {cells} cells the same number of trials. "
            f"Ask for a multiple, such as {math.ceil(trials / cells) * cells}."
        )
    config = updated(plan.config, search=updated(search, per_cell=trials // cells))
    return replace(plan, config=config, trials=trials, table=lambda_k_table_of(config))


def name_of(config: Config) -> str:
    """Return the sweep's name: the one that was given, or else that of its data."""
    given = without_evident_secrets(config.name or "")
    return given or file_name(config.data.source).partition(".")[0] or "sweep"


def _middle_value(setting: Any) -> str:
    """Return the middle of a list or a range, as one would type it in an override."""
    if not isinstance(setting, Range):
        choice = setting[len(setting) // 2]
        return f"{choice:g}" if isinstance(choice, float) else str(choice).lower()
    middle = (
        math.sqrt(setting.low * setting.high) if setting.log else (setting.low + setting.high) / 2
    )
    return str(round(middle)) if isinstance(setting.low, int) else f"{middle:.2g}"


def plan_of(config: Config, data: Loaded, finds_pairs: bool = True) -> Plan:
    """Check a config against its loaded data, and fill in its defaults.

    Args:
        config: The config as the user wrote it.
        data: The data that its `data` section names.
        finds_pairs: Whether to search for each row's nearest neighbours in other classes. That
            takes time, and only a plan that will be run needs them.
    """
    name = name_of(config)
    check_model_size(config.trial, data.dataset)
    trial = with_pair_defaults(config.trial, data.dataset)
    search, objectives = config.search, objectives_of(config, data.dataset)
    config = updated(
        config,
        name=name,
        data=updated(config.data, split=updated(config.data.split, **asdict(data.sizes))),
        trial=trial,
        search=updated(
            search,
            objective=objectives if len(objectives) > 1 else objectives[0],
            assess=search.assess is not False,
        ),
    )
    table = lambda_k_table_of(config) if search.method == "table" else None
    config = updated(
        config,
        stop=updated(config.stop, features=watches_features(config)),
        search=updated(config.search, prune=prunes(config)),
    )
    start = start_points(config, data.dataset)
    trials, watching = trial_count(config, table), watching_of(config, data)
    classifier = classifier_grid(config, data.dataset)
    if finds_pairs and config.trial.k is not None and config.trial.can_use("k"):
        data = replace(data, dataset=data.dataset.with_neighbours(largest(config.trial.k)))
    lists_set_the_count = search.method in ("grid", "table")
    config = updated(
        config,
        stop=updated(
            config.stop, term=watching.includes_term, rows=watching.rows, every=watching.every
        ),
        search=updated(config.search, trials=None if lists_set_the_count else trials),
    )
    return Plan(config, data, name, objectives, trials, watching, classifier, table, start)
