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
    """Return each combination of the listed settings. A range is refused."""
    refuse_ranges(trial, trial.settings(), "grid")
    return combinations(trial, trial.settings())


def refuse_ranges(trial: Trial, names: Collection[str], method: str) -> None:
    """Raise `InputError` if one of these settings is a range, which `method` can't search."""
    for name, setting in trial.settings().items():
        if name in names and isinstance(setting, Range):
            raise InputError(
                f"trial.{name}: a {method} needs a list, not a range. Write it as "
                f"[{setting.low:g}, {setting.high:g}], or set search.method=tpe."
            )


def combinations(trial: Trial, names: Collection[str]) -> list[dict[str, Any]]:
    """Return each combination of the values of those named settings that are lists.

    A conditional setting is crossed only with the values that use it. So `sampler: [cd, pt]` with
    `temperatures: [3, 5]` gives three points, and not four.
    """
    settings = trial.settings()
    lists = {name: s for name, s in settings.items() if name in names and isinstance(s, list)}
    deciding_names = {condition.setting for condition in CONDITIONAL_SETTINGS.values()}
    deciding = {name: values for name, values in lists.items() if name in deciding_names}
    points: list[dict[str, Any]] = []
    for chosen in _product(deciding):
        used = {name: values for name, values in lists.items() if applies(name, settings | chosen)}
        used |= {name: [value] for name, value in chosen.items()}
        if len(points) + math.prod(map(len, used.values())) > MAX_POINTS:
            raise InputError(
                f"search.method: the grid has more than {MAX_POINTS:,} points. "
                "Shorten the lists, or set search.method=tpe."
            )
        points += _product(used)
    return points


def _product(lists: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]
