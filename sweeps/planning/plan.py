"""A config checked against its data, with every default filled in. It starts nothing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from rbm_core.classifiers.hyperparameters import MAX_SVM_ROWS, MAX_SVM_ROWS_BY_DEFAULT, Grid
from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Loaded
from rbm_core.data.neighbours import most_neighbours
from rbm_core.effort import MAX_EXACT_FOR_SCORE, WORK_PER_THREAD
from rbm_core.errors import InputError
from rbm_core.measures.spacing import automatic_spacing
from rbm_core.peak import PeakRule
from rbm_core.settings import CONDITIONAL_SETTINGS, Training, Watching
from sweeps.config.loading import ConfigSource, is_bare_data, load_config, validated
from sweeps.config.schema import DEFAULT_K, DEFAULT_TRIALS, Config, Objective, Stop, Trial
from sweeps.config.space import Range, Section, choices, is_searched, largest
from sweeps.folder.records import TrialRecord
from sweeps.planning.data_loading import load_data
from sweeps.planning.grid_search import grid_points
from sweeps.planning.lambda_k_table import LambdaKTable, lambda_k_table_of
from sweeps.planning.size_limits import check_model_size
from sweeps.planning.starter import starter_for
from sweeps.system.credentials import without_evident_secrets
from sweeps.system.paths import file_name

Filled = TypeVar("Filled", bound=Section)

ENDLESS = 2**31


@dataclass(frozen=True)
class Plan:
    config: Config
    data: Loaded
    name: str
    objectives: list[Objective]  # the first one ranks the trials
    trials: int | None  # None is as many as search.max_time allows
    watching: Watching
    classifier: Grid
    table: LambdaKTable | None
    is_single: bool = False  # `train` runs it, without Ray
    in_memory_files: Mapping[str, Path] = field(
        default_factory=dict
    )  # files to keep, by their `data` keys

    @property
    def can_classify(self) -> bool:
        return _can_classify(self.data.dataset)

    @property
    def rechecks(self) -> bool:
        return "log_likelihood" in self.objectives and self.config.search.recheck > 0

    @property
    def assesses(self) -> bool:
        return bool(self.config.search.assess)

    @cached_property
    def fingerprint(self) -> str:
        return self.data.raw.fingerprint()

    @property
    def searched(self) -> list[str]:
        return [name for name, value in self.config.trial.settings().items() if is_searched(value)]

    def settings_with(self, chosen: dict[str, Any]) -> dict[str, Any]:
        return self.config.trial.with_values(chosen, len(self.data.dataset.train.values))

    def draw_of(self, trial_id: int) -> int:
        """The cells of a table's round share their draws and their seed."""
        return self.table.round_of(trial_id) if self.table else trial_id

    def new_record(self, trial_id: int, chosen: dict[str, Any]) -> TrialRecord:
        drawn = TrialRecord.new(
            self.config.seed, self.draw_of(trial_id), self.settings_with(chosen)
        )
        seed = self.config.trial_seed
        return replace(drawn, trial_id=trial_id, seed=drawn.seed if seed is None else seed)

    def trials_left(self, records: Iterable[TrialRecord]) -> int:
        return (self.trials or ENDLESS) - sum(record.has_ended for record in records)

    @property
    def notes(self) -> list[str]:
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
        trial, xi = self.config.trial, self.watching.xi
        warnings = [
            f"trial.{name} is not used, since it belongs to {', '.join(owner.values)}."
            for name, owner in CONDITIONAL_SETTINGS.items()
            if name in trial.model_fields_set and not trial.can_use(name)
        ]
        if xi not in ("tracked", "none") and largest(trial.gibbs_steps) > 1:
            warnings.append(
                f"stop.xi={xi} is the paper's criterion, and the paper found it unreliable with "
                "trial.gibbs_steps above 1. Prefer stop.xi=tracked."
            )
        return [*self.data.caveats, *warnings]


def plan_sweep(source: ConfigSource, overrides: Sequence[str] = ()) -> Plan:
    if is_bare_data(source):
        document, data = starter_for(source, overrides)
        return plan_of(validated(document), data)
    config = load_config(source, overrides)
    return plan_of(config, load_data(config.data))


def plan_single_trial(source: ConfigSource, overrides: Sequence[str] = ()) -> Plan:
    data = None
    if is_bare_data(source):  # its data is read as for a sweep, and nothing is searched
        document, data = starter_for(source, overrides, searches=False)
        config = validated(document)
    else:
        config = load_config(source, overrides)
    searched = {name: s for name, s in config.trial.settings().items() if is_searched(s)}
    if searched:
        fixes = [f"trial.{name}={_typical(setting)}" for name, setting in searched.items()]
        raise InputError(
            f"{', '.join(f'trial.{name}' for name in searched)}: `train` runs one trial, and takes "
            f"no range or list. Fix each value, as in {' '.join(fixes)}, or use `run`."
        )
    # Trying settings by hand is a search too, so the test rows are scored only on request.
    search = _filled(config.search, trials=1, assess=bool(config.search.assess))
    if search.method == "table":
        search = _filled(search, method="grid", per_cell=None)
    return replace(
        plan_of(_filled(config, search=search), data or load_data(config.data)), is_single=True
    )


def with_cores(plan: Plan, cpus: int) -> Plan:
    """A single trial that is large enough to use them gets `cpus`, unless a number was set."""
    resources, trial = plan.config.resources, plan.settings_with({})
    work = trial["batch_size"] * trial["hidden_units"] * plan.data.dataset.units
    if "cpus" in resources.model_fields_set or work < 2 * WORK_PER_THREAD:
        return plan
    return replace(plan, config=_filled(plan.config, resources=_filled(resources, cpus=cpus)))


def resized(plan: Plan, trials: int) -> Plan:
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
            plan, config=_filled(plan.config, search=_filled(search, trials=trials)), trials=trials
        )
    if trials % (cells := len(table.cells)):
        raise InputError(
            f"--trials: a table gives each of its {cells} cells the same number of trials. "
            f"Ask for a multiple, such as {math.ceil(trials / cells) * cells}."
        )
    config = _filled(plan.config, search=_filled(search, per_cell=trials // cells))
    return replace(plan, config=config, trials=trials, table=lambda_k_table_of(config))


def name_of(config: Config) -> str:
    given = without_evident_secrets(config.name or "")
    return given or file_name(config.data.source).partition(".")[0] or "sweep"


def watches_term(config: Config) -> bool:
    """Whether the stopper watches the whole loss, and not ξ alone."""
    if config.stop.term is None:
        return "validation_error" in choices(config.search.objective)
    return config.stop.term


def peak_rule(stop: Stop, every: int) -> PeakRule:
    if stop.smoothing > (points := math.ceil(stop.max_epochs / every)):
        raise InputError(
            f"stop.smoothing: {stop.smoothing} points are more than the {points} that a trial can "
            "have. Lower it or stop.every, or raise stop.max_epochs."
        )
    return PeakRule(stop.patience, stop.tolerance, stop.max_epochs, stop.smoothing)


def _typical(setting: Any) -> str:
    if not isinstance(setting, Range):
        choice = setting[len(setting) // 2]
        return f"{choice:g}" if isinstance(choice, float) else str(choice).lower()
    middle = (
        math.sqrt(setting.low * setting.high) if setting.log else (setting.low + setting.high) / 2
    )
    return str(round(middle)) if isinstance(setting.low, int) else f"{middle:.2g}"


def plan_of(config: Config, data: Loaded, finds_pairs: bool = True) -> Plan:
    name = name_of(config)
    check_model_size(config.trial, data.dataset)
    trial = _with_pairs(config.trial, data.dataset)
    search, objectives = config.search, _objectives(config, data.dataset)
    config = _filled(
        config,
        name=name,
        data=_filled(config.data, split=_filled(config.data.split, **asdict(data.sizes))),
        trial=trial,
        search=_filled(
            search,
            objective=objectives if objectives[1:] else objectives[0],
            assess=search.assess is not False,
        ),
    )
    table = lambda_k_table_of(config) if search.method == "table" else None
    trials, watching = _trials(config, table), _watching(config, data)
    classifier = _classifier(config, data.dataset)
    if finds_pairs and config.trial.k is not None and config.trial.can_use("k"):
        data = replace(data, dataset=data.dataset.with_neighbours(largest(config.trial.k)))
    follows_lists = search.method in ("grid", "table")
    config = _filled(
        config,
        stop=_filled(
            config.stop, term=watching.includes_term, rows=watching.rows, every=watching.every
        ),
        search=_filled(config.search, trials=None if follows_lists else trials),
    )
    return Plan(config, data, name, objectives, trials, watching, classifier, table)


def _filled(section: Filled, **values: Any) -> Filled:
    """Only what changes is set, so that the section still knows which keys the user gave."""
    changes = {key: value for key, value in values.items() if value is not getattr(section, key)}
    return section.model_copy(update=changes)


def _can_classify(data: Dataset) -> bool:
    return data.train.labels is not None and data.valid is not None


def _objectives(config: Config, data: Dataset) -> list[Objective]:
    usual = "validation_error" if _can_classify(data) else "log_likelihood"
    objectives = choices(config.search.objective or usual)
    if "validation_error" in objectives and not _can_classify(data):
        lack, fix = ("validation rows", "data.split.valid")
        if data.train.labels is None:
            lack, fix = ("labels", "data.label")
        raise InputError(
            f"search.objective: validation_error needs {lack}, and this data has none. "
            f"Set {fix}, or search.objective=log_likelihood."
        )
    return objectives


def _classifier(config: Config, data: Dataset) -> Grid:
    asked, rows = config.classifier, len(data.train.values)
    method = asked.method
    if method == "auto":
        method = "svm" if rows <= MAX_SVM_ROWS_BY_DEFAULT else "nystroem"
    if method == "svm" and rows > MAX_SVM_ROWS and _can_classify(data):
        raise InputError(
            f"classifier.method: the SVM would need {12 * rows**2 / 1e9:.0f} GB for {rows:,} "
            f"training rows. Set classifier.method=nystroem, or data.split.train={MAX_SVM_ROWS}."
        )
    return Grid(method, tuple(asked.c), tuple(asked.gamma))


def _with_pairs(trial: Trial, data: Dataset) -> Trial:
    k = trial.k
    if data.train.labels is None:
        faults = []
        if largest(trial.lambda_) > 0:
            faults.append(
                "trial.lambda: λ > 0 pushes classes apart, and this data has no labels. "
                "Set trial.lambda=0, or name the labels with data.label."
            )
        if k is not None:
            faults.append(
                "trial.k: k counts a row's neighbours in other classes, and this data has no "
                "labels. Set trial.k=null. For the k of CD-k, use trial.gibbs_steps."
            )
        if trial.pairs is not None:
            faults.append("trial.pairs: pairs need labels, and this data has none. Set it to null.")
        if faults:
            raise InputError("\n".join(faults))
        return trial
    available = most_neighbours(data.train.labels)
    if not available:
        raise InputError(
            "data.label: the training rows are all of one class. Name another column, or set "
            "data.label=none and leave this one out with data.drop."
        )
    trial = _filled(trial, pairs=trial.pairs or Training.pairs)
    if not trial.can_use("k"):
        return trial
    if k is not None and largest(k) > available:
        raise InputError(
            f"trial.k: {largest(k)} is too many, since the largest class has only {available} "
            f"training rows outside it. Keep k at most {available}."
        )
    return _filled(trial, k=k or min(DEFAULT_K, available))


def _trials(config: Config, table: LambdaKTable | None) -> int | None:
    asked = config.search.trials
    if table:
        if asked and asked != table.trials:
            raise InputError(
                f"search.trials: a table has {len(table.cells)} cells of search.per_cell trials "
                f"each, here {table.trials} in all. Set search.per_cell, and search.trials=null."
            )
        return table.trials
    if config.search.per_cell:
        raise InputError("search.per_cell: only a table has cells. Set search.method=table.")
    if config.search.method != "grid":
        return asked or (None if config.search.max_time else DEFAULT_TRIALS)
    size = len(grid_points(config.trial))
    if asked and asked < size:
        raise InputError(
            f"search.trials: the grid has {size} points, more than {asked}. "
            f"Set search.trials={size}, or shorten the lists."
        )
    return size


def _watching(config: Config, data: Loaded) -> Watching:
    stop, dataset = config.stop, data.dataset
    rows = stop.rows
    if rows == "valid" and dataset.valid is None:
        if not data.is_whole_distribution:
            raise InputError(
                "stop.rows: the split leaves no validation rows to measure on. "
                "Raise data.split.valid, give a file as data.valid, or set stop.rows=train."
            )
        rows = "train"
    smaller_layer = min(dataset.units, largest(config.trial.hidden_units))
    if stop.estimator == "exact" and smaller_layer > MAX_EXACT_FOR_SCORE:
        raise InputError(
            f"stop.estimator: exact needs a layer of at most {MAX_EXACT_FOR_SCORE} units, "
            f"and the smaller one has {smaller_layer}. Set stop.estimator=auto, or lower "
            "trial.hidden_units."
        )
    every = stop.every or automatic_spacing(dataset, rows)
    rule = peak_rule(stop, every)
    return Watching(
        every=every,
        rule=replace(rule, patience=None) if stop.xi == "none" else rule,
        xi=stop.xi,
        estimator=stop.estimator,
        rows=rows,
        includes_term=watches_term(config),
    )
