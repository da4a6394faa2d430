"""The starter config: the search that a data file gets when it comes with no config."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Loaded
from rbm_core.data.neighbours import most_neighbours
from sweeps.config.loading import ConfigSource, load_document, validated
from sweeps.config.schema import Config
from sweeps.config.space import choices
from sweeps.planning import known_settings
from sweeps.planning.data_loading import load_data
from sweeps.planning.defaults import objectives_of

Scope = Literal["full", "basic", "single"]
"""What is searched: all that matters; only λ, k, the rate and the decay, with CD-1; or nothing."""
Use = Literal["whole", "changed"]
"""Whether the full starter's way of training was left as it is, or changed by overrides."""

RATE = {"low": 0.01, "high": 0.3, "log": True}
ADAM_RATE = {"low": 2e-4, "high": 1e-2, "log": True}
DECAY = {"low": 1e-6, "high": 1e-2, "log": True}
BASIC_LAMBDA = {"low": 0.01, "high": 1, "log": True}
FULL_LAMBDA = BASIC_LAMBDA | {"high": 30}
K = (3, 5, 20)
# The search that is assumed until the data is read. It has every range that the starter may use,
# so that an override such as trial.lambda.high has a range to change.
WIDEST_RATE = RATE | {"low": ADAM_RATE["low"]}
WIDEST_SEARCH = {"learning_rate": WIDEST_RATE, "weight_decay": DECAY, "lambda": FULL_LAMBDA}

TOLERANCE = 0.002
# Where the likelihood is an objective, the leaders are rechecked as well.
AIS_STEPS = {"log_likelihood": 2000, "validation_error": 500, "fidelity": 500}
MOST_TRIALS = 100  # a small file is done long before its time is up
LEAST_MINUTES = 4
MINUTES_PER_MILLION_CELLS = {"log_likelihood": 1, "validation_error": 3.5, "fidelity": 1}


class Starter(NamedTuple):
    document: dict[str, Any]
    data: Loaded
    use: Use | None = None  # None unless the scope is full
    has_default_budget: bool = False


def starter_for(source: ConfigSource, overrides: Sequence[str], scope: Scope = "full") -> Starter:
    """Read a data file, and return the starter config that suits it, along with the data.

    Args:
        source: The data file, or the name of a built-in set.
        overrides: Changes to the starter config, each as `KEY=VALUE`.
        scope: What to search. A grid or a table is always basic, since it runs every combination.
    """
    assert not isinstance(source, Mapping)
    section = {"source": os.fspath(source)}

    def document(trial: Mapping[str, Any]) -> dict[str, Any]:
        return load_document({"data": section}, overrides, trial)

    widest = {} if scope == "single" else WIDEST_SEARCH
    config = validated(document(widest))
    data = load_data(config.data)
    given = config.data.model_fields_set | config.data.split.model_fields_set
    own_splits = [split for split in data.other_splits if split not in given]
    if own_splits:  # the file holds validation or test rows of its own, such as x_test
        section |= dict.fromkeys(own_splits, config.data.source)
        del data  # so that two copies are never in memory
        data = load_data(validated(document(widest)).data)
    dataset = data.dataset
    if scope == "single":
        return Starter(document(known_settings.basic_sizes(dataset)), data)
    if scope == "basic" or config.search.method in ("grid", "table"):
        search = _term(dataset, BASIC_LAMBDA) | {"learning_rate": RATE, "weight_decay": DECAY}
        return Starter(document(search | known_settings.basic_sizes(dataset)), data)
    keys = [override.partition("=")[0] for override in overrides]
    filled = document(_full_search(config, dataset, keys))
    for name, defaults in ("stop", _stop(config, dataset)), ("search", _search(config, dataset)):
        own = filled.get(name) or {}
        filled[name] = defaults | own
    names_budget = bool({"trials", "max_time"} & config.search.model_fields_set)
    if not names_budget:
        filled["search"] |= _budget(config, dataset)
    sections = {key.partition(".")[0] for key in keys if key != "stop.rows"}
    changes_training = bool(sections & {"trial", "stop"})
    use: Use = "changed" if changes_training or filled["search"]["start"] != "auto" else "whole"
    return Starter(filled, data, use, not names_budget)


def _term(data: Dataset, lambdas: dict[str, Any]) -> dict[str, Any]:
    if data.train.labels is None:
        return {}
    return {"lambda": lambdas, "k": [k for k in K if k <= most_neighbours(data.train.labels)] or 1}


def _full_search(config: Config, data: Dataset, overridden: Sequence[str]) -> dict[str, Any]:
    objectives = objectives_of(config, data)
    # The term costs likelihood, so a search for that alone goes without it.
    has_term = "validation_error" in objectives or any("trial.lambda" in k for k in overridden)
    rate = ADAM_RATE if choices(config.trial.optimizer) == ["adam"] else RATE
    return (
        (_term(data, FULL_LAMBDA) if has_term else {})
        | {"learning_rate": rate, "weight_decay": DECAY}
        | known_settings.useful_choices(data, objectives[0])
        # The paper's criteria are unreliable with more steps.
        | ({} if config.stop.xi in ("tracked", "none") else {"gibbs_steps": 1})
    )


def _stop(config: Config, data: Dataset) -> dict[str, Any]:
    stop: dict[str, Any] = {"max_epochs": "auto"}
    chose_a_curve = {"xi", "term"} & config.stop.model_fields_set
    if objectives_of(config, data) == ["validation_error"] and not chose_a_curve:
        return stop | {"features": "auto"}
    return stop | {"tolerance": TOLERANCE}


def _search(config: Config, data: Dataset) -> dict[str, Any]:
    objectives = objectives_of(config, data)
    return {
        "start": "auto",
        "prune": "auto",
        "ais_steps": max(AIS_STEPS[objective] for objective in objectives),
        "recheck": 2,
    }


def _budget(config: Config, data: Dataset) -> dict[str, Any]:
    rate = max(MINUTES_PER_MILLION_CELLS[name] for name in objectives_of(config, data))
    minutes = max(LEAST_MINUTES, round(rate * data.train.values.size / 1e6))
    return {"trials": MOST_TRIALS, "max_time": f"{minutes}m"}
