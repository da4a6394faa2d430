"""A config checked against its data, with every default filled in. It starts nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Loaded, load_dataset
from rbm_core.data.neighbours import most_neighbours
from rbm_core.data.source import Reading
from rbm_core.data.splitting import Shares
from rbm_core.effort import MAX_EXACT_FOR_SCORE
from rbm_core.errors import InputError
from rbm_core.peak import PeakRule
from rbm_core.settings import SAMPLER_SETTINGS, Watching
from rbm_core.spacing import automatic_spacing
from sweeps.config.loading import ConfigSource, is_bare_data, load_config
from sweeps.config.schema import DEFAULT_K, DEFAULT_TRIALS, Config, Data, Objective, Stop
from sweeps.config.space import Range, is_searched, largest
from sweeps.grid import grid_points

# What is searched when CONFIG is a data file.
STARTER_SEARCH: dict[str, Any] = {
    "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
    "weight_decay": {"low": 1e-6, "high": 1e-2, "log": True},
}
STARTER_LAMBDA = {"low": 0.01, "high": 1, "log": True}
STARTER_K = (3, 5, 20)


@dataclass(frozen=True)
class Plan:
    config: Config
    data: Loaded
    name: str
    objective: Objective
    trials: int
    watching: Watching

    @property
    def searched(self) -> list[str]:
        return [name for name, value in self.config.trial.settings().items() if is_searched(value)]

    def settings_with(self, chosen: dict[str, Any]) -> dict[str, Any]:
        return self.config.trial.with_values(chosen, len(self.data.dataset.train.values))

    @property
    def warnings(self) -> list[str]:
        trial, xi = self.config.trial, self.watching.xi
        warnings = [
            f"trial.{name} is not used, since it belongs to {', '.join(samplers)}."
            for name, samplers in SAMPLER_SETTINGS.items()
            if name in trial.model_fields_set and not trial.can_use(name)
        ]
        if xi not in ("tracked", "none") and largest(trial.gibbs_steps) > 1:
            warnings.append(
                f"stop.xi={xi} is the paper's criterion, and the paper found it unreliable with "
                "trial.gibbs_steps above 1. Prefer stop.xi=tracked."
            )
        return warnings


def plan_sweep(source: ConfigSource, overrides: Sequence[str] = ()) -> Plan:
    config = load_config(source, overrides, STARTER_SEARCH if is_bare_data(source) else None)
    data = _load(config.data)
    if is_bare_data(source) and (labels := data.dataset.train.labels) is not None:
        k = [k for k in STARTER_K if k <= most_neighbours(labels)] or 1
        config = load_config(source, overrides, STARTER_SEARCH | {"lambda": STARTER_LAMBDA, "k": k})
    return _plan(config, data)


def plan_single_trial(source: ConfigSource, overrides: Sequence[str] = ()) -> Plan:
    config = load_config(source, overrides)
    searched = {name: s for name, s in config.trial.settings().items() if is_searched(s)}
    if searched:
        fixes = [f"trial.{name}={_typical(setting)}" for name, setting in searched.items()]
        raise InputError(
            f"{', '.join(f'trial.{name}' for name in searched)}: `train` runs one trial, and takes "
            f"no range or list. Fix each value, as in {' '.join(fixes)}, or use `run`."
        )
    search = config.search.model_copy(update={"trials": 1})
    return _plan(config.model_copy(update={"search": search}), _load(config.data))


def reading_of(data: Data) -> Reading:
    return Reading(data.label, tuple(data.drop), data.split.group, data.range)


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


def _load(data: Data) -> Loaded:
    shares = Shares(data.split.valid, data.split.test, data.split.seed)
    return load_dataset(data.source, reading_of(data), shares, data.binarize, data.valid, data.test)


def _plan(config: Config, data: Loaded) -> Plan:
    dataset = data.dataset
    name = config.name or Path(config.data.source).name.partition(".")[0] or "sweep"
    k = _k(config, dataset)
    objective = _objective(config, dataset)
    trials = _trials(config)
    watching = _watching(config, data, objective)
    if k is not None:
        data = replace(data, dataset=dataset.with_neighbours(largest(k)))
    asked = None if config.search.method == "grid" else trials  # a grid follows its lists
    filled = {
        "name": name,
        "trial": config.trial.model_copy(update={"k": k}),
        "stop": config.stop.model_copy(update={"rows": watching.rows, "every": watching.every}),
        "search": config.search.model_copy(update={"objective": objective, "trials": asked}),
    }
    return Plan(config.model_copy(update=filled), data, name, objective, trials, watching)


def _objective(config: Config, data: Dataset) -> Objective:
    labels = data.train.labels
    can_classify = labels is not None and data.valid is not None
    if config.search.objective == "validation_error" and not can_classify:
        lack, fix = (
            ("labels", "data.label") if labels is None else ("validation rows", "data.split.valid")
        )
        raise InputError(
            f"search.objective: validation_error needs {lack}, and this data has none. "
            f"Set {fix}, or search.objective=log_likelihood."
        )
    return config.search.objective or ("validation_error" if can_classify else "log_likelihood")


def _k(config: Config, data: Dataset) -> int | list[int] | Range[int] | None:
    k = config.trial.k
    if data.train.labels is None:
        faults = []
        if largest(config.trial.lambda_) > 0:
            faults.append(
                "trial.lambda: λ > 0 pushes classes apart, and this data has no labels. "
                "Set trial.lambda=0, or name the labels with data.label."
            )
        if k is not None:
            faults.append(
                "trial.k: k counts a row's neighbours in other classes, and this data has no "
                "labels. Set trial.k=null. For the k of CD-k, use trial.gibbs_steps."
            )
        if faults:
            raise InputError("\n".join(faults))
        return None
    available = most_neighbours(data.train.labels)
    if not available:
        raise InputError(
            "data.label: the training rows are all of one class. Name another column, or set "
            "data.label=none and leave this one out with data.drop."
        )
    if k is not None and largest(k) > available:
        raise InputError(
            f"trial.k: {largest(k)} is too many, since the largest class has only {available} "
            f"training rows outside it. Keep k at most {available}."
        )
    return min(DEFAULT_K, available) if k is None else k


def _trials(config: Config) -> int:
    asked = config.search.trials
    if config.search.method != "grid":
        return asked or DEFAULT_TRIALS
    size = len(grid_points(config.trial))
    if asked and asked < size:
        raise InputError(
            f"search.trials: the grid has {size} points, more than {asked}. "
            f"Set search.trials={size}, or shorten the lists."
        )
    return size


def _watching(config: Config, data: Loaded, objective: Objective) -> Watching:
    stop, dataset = config.stop, data.dataset
    rows = stop.rows
    if rows == "valid" and dataset.valid is None:
        if not data.is_whole_distribution:
            raise InputError(
                "stop.rows: the split leaves no validation rows to measure on. "
                "Raise data.split.valid, give a file as data.valid, or set stop.rows=train."
            )
        rows = "train"
    smaller_layer = min(dataset.coding.units, largest(config.trial.hidden_units))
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
        includes_term=objective == "validation_error",
    )
