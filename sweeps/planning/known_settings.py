"""What is known to train well: the choices that the starter searches, and the points it opens with.

Only the numbers of rows and units enter, and whether the rows fall into far clusters.
docs/measurements/no-config.md says how they were found.
"""

import math
from typing import Any

import numpy as np

from rbm_core.data.dataset import Dataset
from rbm_core.fidelity.distances import spectrum

HIDDEN_UNITS = {128: 64, 400: 128}  # for up to 128 visible units 64, and so on
MOST_HIDDEN_UNITS = 256
MANY_ROWS = 10_000  # from here on, batches are larger

HIDDEN_CHOICES = (32, 64, 128, 256, 512, 1024)
MOST_HIDDEN_PER_VISIBLE, MOST_WEIGHTS = 16, 4_000_000
NARROW_UNITS = 150  # with more visible units, a step moves the hidden ones further, so rates fall
# Gibbs chains seldom cross between clusters that differ in many units. Such clusters give the first
# principal component a variance far above that of the tenth, which stands for noise.
FAR_VARIANCE, SPECTRUM_ROWS = 8, 300


def basic_sizes(data: Dataset) -> dict[str, int]:
    """The hidden units and the batch size, where they are not searched."""
    fitting = (hidden for units, hidden in HIDDEN_UNITS.items() if data.units <= units)
    return {
        "hidden_units": next(fitting, MOST_HIDDEN_UNITS),
        "batch_size": 100 if len(data.train.values) >= MANY_ROWS else 32,
    }


def has_far_clusters(data: Dataset) -> bool:
    rows = data.train.values
    some = rows[np.random.default_rng(0).permutation(len(rows))[:SPECTRUM_ROWS]]
    variances = spectrum(some.astype(np.float32))[-10:] ** 2
    return bool(variances[-1] - variances[0] > FAR_VARIANCE)


def useful_choices(data: Dataset, objective: str) -> dict[str, Any]:
    """The lists that the starter searches, beside its ranges of λ, the rate and the decay."""
    most = min(MOST_HIDDEN_PER_VISIBLE * data.units, MOST_WEIGHTS // data.units)
    shared = {
        "hidden_units": [size for size in HIDDEN_CHOICES if size <= most] or HIDDEN_CHOICES[0],
        "sampler": ["cd", "pcd"],
        "centered": [False, True],
    }
    if objective == "validation_error":
        return shared | {"gibbs_steps": [1, 3], "batch_size": [32, 100], "averaging": [500, 5000]}
    return shared | {
        "sampler": ["cd", "pcd", "ptt"] if has_far_clusters(data) else ["cd", "pcd"],
        "balanced": True,
        "gibbs_steps": [1, 3, 5, 10, 20],
        "batch_size": [50, 100],
        "averaging": [5000, 20_000],
        "l1": [0, 1e-4, 3e-4, 1e-3, 3e-3],
    }


def good_settings(data: Dataset, objective: str) -> list[dict[str, Any]]:
    """Settings that each suit another kind of data. `search.start: auto` tries them in order."""
    return _for_features(data) if objective == "validation_error" else _for_likelihood(data)


def _for_likelihood(data: Dataset) -> list[dict[str, Any]]:
    rate = 0.15 * min(1, math.sqrt(NARROW_UNITS / data.units))
    # A penalty is a prior on the weights, so its share of the loss falls with the number of rows.
    penalty = min(3 / len(data.train.values), 0.01)
    names = [
        "sampler",
        "gibbs_steps",
        "hidden_units",
        "batch_size",
        "learning_rate",
        "weight_decay",
        "l1",
    ]
    table = [
        ("pcd", 3, 256, 50, 0.8 * rate, 0, penalty),  # few and local dependencies
        ("pcd", 3, 128, 50, rate, penalty, 0),  # the usual case
        ("pcd", 10, 256, 100, rate, penalty / 5, penalty / 10),  # sharp modes, which mix slowly
        ("cd", 1, 512, 50, 0.7 * rate, 0.8 * penalty, 0),  # many weak dependencies
        ("cd", 5, 256, 50, 1.3 * rate, 2 * penalty, 0),  # modes too far apart for PCD's chains
        ("cd", 5, 128, 50, 1.3 * rate, 0, penalty),
        ("pcd", 3, 32, 50, rate / 3, penalty, 0),  # little to learn
    ]
    # On wider data it lowers its rate so far that a balanced CD or PCD wins in the same time.
    if has_far_clusters(data) and data.units <= NARROW_UNITS:
        table.insert(0, ("ptt", 1, 128, 50, 0.03, penalty, 0))
    shared = {"centered": True, "averaging": 5000, "lambda": 0}
    return [shared | dict(zip(names, row, strict=True)) for row in table]


def _for_features(data: Dataset) -> list[dict[str, Any]]:
    names = ["lambda", "k", "hidden_units", "learning_rate", "weight_decay"]
    table = [
        (0.3, 5, 1024, 0.1, 1e-5),  # most of the input bears on the classes
        (8, 20, 1024, 0.05, 3e-3),  # most of it doesn't
        (0.03, 5, 512, 0.1, 1e-4),
        (1.5, 5, 512, 0.05, 1e-3),
        (0.1, 3, 64, 0.05, 1e-4),
    ]
    shared = {"sampler": "cd", "gibbs_steps": 1, "centered": False, "averaging": 500}
    shared["batch_size"] = basic_sizes(data)["batch_size"]
    return [shared | dict(zip(names, row, strict=True)) for row in table]
