"""The points of a grid search."""

import itertools
import math
from collections.abc import Collection
from typing import Any

from rbm_core.errors import InputError
from rbm_core.settings import CONDITIONAL_SETTINGS
from sweeps.config.schema import Trial, applies
from sweeps.config.space import Range

MAX_POINTS = 100_000


def grid_points(trial: Trial) -> list[dict[str, Any]]:
    refuse_ranges(trial, trial.settings(), "grid")
    return combinations(trial, trial.settings())


def refuse_ranges(trial: Trial, names: Collection[str], method: str) -> None:
    for name, setting in trial.settings().items():
        if name in names and isinstance(setting, Range):
            raise InputError(
                f"trial.{name}: a {method} needs a list, not a range. Write it as "
                f"[{setting.low:g}, {setting.high:g}], or set search.method=tpe."
            )


def combinations(trial: Trial, names: Collection[str]) -> list[dict[str, Any]]:
    """Of the lists among these settings. One that has an owner multiplies only its own values."""
    settings = trial.settings()
    lists = {name: s for name, s in settings.items() if name in names and isinstance(s, list)}
    owners = {
        name: s
        for name, s in lists.items()
        if any(o.setting == name for o in CONDITIONAL_SETTINGS.values())
    }
    points: list[dict[str, Any]] = []
    for values in itertools.product(*owners.values()):
        chosen = dict(zip(owners, values, strict=True))
        own = {name: s for name, s in lists.items() if applies(name, settings | chosen)}
        own |= {name: [value] for name, value in chosen.items()}
        if len(points) + math.prod(map(len, own.values())) > MAX_POINTS:
            raise InputError(
                f"search.method: the grid has more than {MAX_POINTS:,} points. "
                "Shorten the lists, or set search.method=tpe."
            )
        points += [dict(zip(own, p, strict=True)) for p in itertools.product(*own.values())]
    return points
