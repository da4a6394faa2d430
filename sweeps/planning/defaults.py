"""The defaults that depend on the data, and the checks that a config suits its data."""

import math
from dataclasses import replace
from typing import Any, TypeVar

from rbm_core.classifiers.hyperparameters import MAX_SVM_ROWS, MAX_SVM_ROWS_BY_DEFAULT, Grid
from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Loaded
from rbm_core.data.neighbours import most_neighbours
from rbm_core.effort import FEWEST_REAL_ROWS, MAX_EXACT_FOR_SCORE
from rbm_core.errors import InputError
from rbm_core.measures.spacing import automatic_spacing
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from sweeps.config.schema import DEFAULT_K, DEFAULT_TRIALS, Config, Objective, Stop, Trial
from sweeps.config.space import Section, choices, largest
from sweeps.planning.grid_search import grid_points
from sweeps.planning.lambda_k_table import LambdaKTable

AnySection = TypeVar("AnySection", bound=Section)


def updated(section: AnySection, **values: Any) -> AnySection:
    """Return a copy of a section with these values, which are not validated.

    A value that stays the same is not set, so that `model_fields_set` still tells which keys the
    user gave.
    """
    changes = {key: value for key, value in values.items() if value is not getattr(section, key)}
    return section.model_copy(update=changes)


def can_classify(data: Dataset) -> bool:
    return data.train.labels is not None and data.valid is not None


def objectives_of(config: Config, data: Dataset) -> list[Objective]:
    """Return the objectives that were asked for, or else the usual one for this data."""
    usual = "validation_error" if can_classify(data) else "log_likelihood"
    objectives = choices(config.search.objective or usual)
    if "validation_error" in objectives and not can_classify(data):
        if data.train.labels is None:
            missing, key = "labels", "data.label"
        else:
            missing, key = "validation rows", "data.split.valid"
        raise InputError(
            f"search.objective: validation_error needs {missing}, and this data has none. "
            f"Set {key}, or search.objective=log_likelihood."
        )
    if "fidelity" in objectives and (not data.valid or len(data.valid.values) < FEWEST_REAL_ROWS):
        raise InputError(
            f"search.objective: fidelity needs {FEWEST_REAL_ROWS} validation rows or more. Raise "
            "data.split.valid, or set search.objective=log_likelihood."
        )
    return objectives


def prunes(config: Config) -> bool:
    """Whether hopeless trials are ended early. The config's objective must be filled in."""
    search = config.search
    if search.prune is None:
        has_a_curve = choices(search.objective) in (["validation_error"], ["log_likelihood"])
        return search.method in ("tpe", "random") and has_a_curve and config.stop.xi != "none"
    if search.prune and search.method == "table":
        raise InputError(
            "search.prune: a table needs a score in every cell, and pruning would empty the worse "
            "ones. Set search.prune=false."
        )
    if search.prune and len(choices(search.objective)) > 1:
        raise InputError(
            "search.prune: a trial that is hopeless on one objective may lead on the other. "
            "Set search.prune=false, or keep one objective."
        )
    if search.prune and search.objective == "fidelity":
        raise InputError(
            "search.prune: no curve shows fidelity before a trial ends. Set search.prune=false."
        )
    return search.prune


def watches_features(config: Config) -> bool:
    """Whether trials measure their features' error. The config's objective must be filled in."""
    stop = config.stop
    if stop.features is None:
        has_usual_curve = stop.xi == "tracked" and stop.term is None
        return has_usual_curve and config.search.objective == "validation_error"
    return stop.features


def classifier_grid(config: Config, data: Dataset) -> Grid:
    """Return the classifier's method, with `auto` resolved, and its values of C and γ."""
    asked, rows = config.classifier, len(data.train.values)
    method = asked.method
    if method == "auto":
        method = "svm" if rows <= MAX_SVM_ROWS_BY_DEFAULT else "nystroem"
    if method == "svm" and rows > MAX_SVM_ROWS and can_classify(data):
        raise InputError(
            f"classifier.method: the SVM would need {12 * rows**2 / 1e9:.0f} GB for {rows:,} "
            f"training rows. Set classifier.method=nystroem, or data.split.train={MAX_SVM_ROWS}."
        )
    return Grid(method, tuple(asked.c), tuple(asked.gamma))


def with_pair_defaults(trial: Trial, data: Dataset) -> Trial:
    """Check λ, `k` and `pairs` against the labels, and fill in the last two where they apply."""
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
    trial = updated(trial, pairs=trial.pairs or Training.pairs)
    if not trial.can_use("k"):
        return trial
    if k is not None and largest(k) > available:
        raise InputError(
            f"trial.k: {largest(k)} is too many, since the largest class has only {available} "
            f"training rows outside it. Keep k at most {available}."
        )
    return updated(trial, k=k or min(DEFAULT_K, available))


def trial_count(config: Config, table: LambdaKTable | None) -> int | None:
    """Return the number of trials, or None if only `search.max_time` limits it."""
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


def watching_of(config: Config, data: Loaded) -> Watching:
    """Return what each trial measures, on which rows and how often, and its rule for stopping."""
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
    if stop.features and not can_classify(dataset):
        raise InputError(
            "stop.features: judging features needs labels and validation rows, and this data "
            "lacks one of them. Set stop.features=false, or name the labels with data.label."
        )
    stops_on_features = bool(stop.features) and stop.xi != "none"
    prunes_on_features = config.search.prune and config.search.objective == "validation_error"
    every = stop.every or automatic_spacing(dataset, rows, stops_on_features)
    rule = peak_rule(stop, every)
    return Watching(
        every=every,
        rule=replace(rule, patience=None) if stop.xi == "none" else rule,
        xi=stop.xi,
        estimator=stop.estimator,
        rows=rows,
        includes_term=watches_term(config),
        measures_features=bool(stop.features or prunes_on_features),
        stops_on_features=stops_on_features,
    )


def watches_term(config: Config) -> bool:
    """Whether the watched curve includes the Bhattacharyya term, and not ξ alone."""
    if config.stop.term is None:
        return "validation_error" in choices(config.search.objective)
    return config.stop.term


def peak_rule(stop: Stop, every: int) -> PeakRule:
    """Return the rule that stops a trial whose curve has a point every `every` epochs."""
    points = math.ceil(stop.max_epochs / every)
    if stop.smoothing > points:
        raise InputError(
            f"stop.smoothing: {stop.smoothing} points are more than the {points} that a trial can "
            "have. Lower it or stop.every, or raise stop.max_epochs."
        )
    # A level curve of features creeps up, which must not count as a gain. See `feature_curve`.
    tolerance = max(stop.tolerance, 1e-6) if stop.features else stop.tolerance
    return PeakRule(stop.patience, tolerance, stop.max_epochs, stop.smoothing)
