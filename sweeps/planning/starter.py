"""The starter config: the search that a data file gets when it comes with no config."""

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
# The search that is assumed until the data is read. It has every range that the starter may use,
# so that an override such as trial.lambda.high has a range to change.
WIDEST_SEARCH = STARTER_SEARCH | {"lambda": STARTER_LAMBDA}
STARTER_K = (3, 5, 20)
HIDDEN_UNITS = {128: 64, 400: 128}  # for up to 128 visible units 64, and so on
MOST_HIDDEN_UNITS = 256
MANY_ROWS = 10_000  # from here on, batches are larger


def starter_for(
    source: ConfigSource, overrides: Sequence[str], searches: bool = True
) -> tuple[dict[str, Any], Loaded]:
    """Read a data file, and return the starter config that suits it, along with the data.

    Args:
        source: The data file, or the name of a built-in set.
        overrides: Changes to the starter config, each as `KEY=VALUE`.
        searches: Whether the config gets ranges to search. For `train` it gets none.
    """
    assert not isinstance(source, Mapping)
    section = {"source": os.fspath(source)}

    def document(trial: dict[str, Any]) -> dict[str, Any]:
        return load_document({"data": section}, overrides, trial)

    widest = WIDEST_SEARCH if searches else {}
    config = validated(document(widest))
    data = load_data(config.data)
    given = config.data.model_fields_set | config.data.split.model_fields_set
    own_splits = [split for split in data.other_splits if split not in given]
    if own_splits:  # the file holds validation or test rows of its own, such as x_test
        section |= dict.fromkeys(own_splits, config.data.source)
        del data  # so that two copies are never in memory
        data = load_data(validated(document(widest)).data)
    search = _search(data.dataset) if searches else {}
    return document(search | _sizes(data.dataset)), data


def _search(data: Dataset) -> dict[str, Any]:
    labels = data.train.labels
    if labels is None:
        return STARTER_SEARCH
    k = [k for k in STARTER_K if k <= most_neighbours(labels)] or 1
    return {"lambda": STARTER_LAMBDA, "k": k} | STARTER_SEARCH


def _sizes(data: Dataset) -> dict[str, int]:
    fitting = (hidden for units, hidden in HIDDEN_UNITS.items() if data.units <= units)
    return {
        "hidden_units": next(fitting, MOST_HIDDEN_UNITS),
        "batch_size": 100 if len(data.train.values) >= MANY_ROWS else 32,
    }
