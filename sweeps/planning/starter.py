"""The config that a data file gets when it comes with none."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from rbm_core.data.dataset import Dataset
from rbm_core.data.loading import Loaded
from rbm_core.data.neighbours import most_neighbours
from sweeps.config.loading import ConfigSource, load_document, validated
from sweeps.planning.data_loading import load_data

STARTER_SEARCH: dict[str, Any] = {
    "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
    "weight_decay": {"low": 1e-6, "high": 1e-2, "log": True},
}
STARTER_LAMBDA = {"low": 0.01, "high": 1, "log": True}
# Before the data is read, so that an override such as trial.lambda.high finds its range.
WIDEST_SEARCH = STARTER_SEARCH | {"lambda": STARTER_LAMBDA}
STARTER_K = (3, 5, 20)
HIDDEN_UNITS = {128: 64, 400: 128}  # up to so many visible units
MOST_HIDDEN_UNITS = 256
MANY_ROWS = 10_000


def starter_for(
    source: ConfigSource, overrides: Sequence[str], searches: bool = True
) -> tuple[dict[str, Any], Loaded]:
    """The config, with the overrides applied, and its data."""
    assert not isinstance(source, Mapping)
    section = {"source": os.fspath(source)}

    def document(trial: dict[str, Any]) -> dict[str, Any]:
        return load_document({"data": section}, overrides, trial)

    widest = WIDEST_SEARCH if searches else {}
    config = validated(document(widest))
    data = load_data(config.data)
    given = config.data.model_fields_set | config.data.split.model_fields_set
    if own_splits := [split for split in data.other_splits if split not in given]:
        section |= dict.fromkeys(own_splits, config.data.source)
        del data
        data = load_data(validated(document(widest)).data)
    return document((_search(data.dataset) if searches else {}) | _sizes(data.dataset)), data


def _search(data: Dataset) -> dict[str, Any]:
    if (labels := data.train.labels) is None:
        return STARTER_SEARCH
    k = [k for k in STARTER_K if k <= most_neighbours(labels)] or 1
    return {"lambda": STARTER_LAMBDA, "k": k} | STARTER_SEARCH


def _sizes(data: Dataset) -> dict[str, int]:
    fitting = (hidden for units, hidden in HIDDEN_UNITS.items() if data.units <= units)
    return {
        "hidden_units": next(fitting, MOST_HIDDEN_UNITS),
        "batch_size": 100 if len(data.train.values) >= MANY_ROWS else 32,
    }
