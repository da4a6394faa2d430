"""The points of a grid search."""

import itertools
import math
from typing import Any

from rbm_core.errors import InputError
from sweeps.config.schema import Trial, applies
from sweeps.config.space import Range, choices

MAX_POINTS = 100_000


def grid_points(trial: Trial) -> list[dict[str, Any]]:
    """Every combination of the lists. A sampler's own lists multiply that sampler alone."""
    lists = {}
    for name, setting in trial.settings().items():
        if isinstance(setting, Range):
            raise InputError(
                f"trial.{name}: a grid needs a list, not a range. Write it as "
                f"[{setting.low:g}, {setting.high:g}], or set search.method=tpe."
            )
        if isinstance(setting, list):
            lists[name] = setting
    points: list[dict[str, Any]] = []
    for sampler in choices(trial.sampler):
        own = {name: values for name, values in lists.items() if applies(name, sampler)}
        if "sampler" in own:
            own["sampler"] = [sampler]
        if len(points) + math.prod(map(len, own.values())) > MAX_POINTS:
            raise InputError(
                f"search.method: the grid has more than {MAX_POINTS:,} points. "
                "Shorten the lists, or set search.method=tpe."
            )
        points += [dict(zip(own, p, strict=True)) for p in itertools.product(*own.values())]
    return points
