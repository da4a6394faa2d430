"""In a search over lists and whole numbers alone, the nearest point that no trial has had yet."""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sweeps.config.schema import applies
from sweeps.config.space import Range, is_searched

Point = Mapping[str, Any]


def is_finite(settings: Mapping[str, Any]) -> bool:
    """Whether something is searched, and nothing over a range of real numbers."""
    searched = [setting for setting in settings.values() if is_searched(setting)]
    is_real = (isinstance(each, Range) and isinstance(each.low, float) for each in searched)
    return bool(searched) and not any(is_real)


def nearest_untried(
    proposed: Point, tried: Iterable[Point], settings: Mapping[str, Any], seed: int
) -> Point:
    """Return `proposed` if it is new, or else a new point that is the fewest changes away from it.

    Staying near keeps what the sampler has learned. Once all points have been tried, `proposed`
    is returned, and its trial repeats the point on another seed.

    Args:
        proposed: A value for each searched setting that the trial would use.
        tried: The same, for each earlier trial.
        settings: The config's trial settings, with their lists and ranges.
        seed: It decides between points that are equally near.
    """
    taken = {frozenset(point.items()) for point in tried}
    seen, waiting, generator = {frozenset(proposed.items())}, deque([proposed]), random.Random(seed)
    while waiting:
        point = waiting.popleft()
        if frozenset(point.items()) not in taken:
            return point
        neighbours = list(_neighbours(point, settings))
        generator.shuffle(neighbours)
        for neighbour in neighbours:
            if frozenset(neighbour.items()) not in seen:
                seen.add(frozenset(neighbour.items()))
                waiting.append(neighbour)
    return proposed


def _neighbours(point: Point, settings: Mapping[str, Any]) -> Iterator[Point]:
    """The points with another value from one list, or the next whole number in one range."""
    first_values = {
        name: setting.low if isinstance(setting, Range) else setting[0]
        for name, setting in settings.items()
        if is_searched(setting)
    }
    for name, value in point.items():
        values = settings[name]
        if isinstance(values, Range):
            values = [v for v in (value - 1, value + 1) if values.low <= v <= values.high]
        for other in values:
            # Another sampler, say, may bring settings into use, and put others out of use.
            changed = {**first_values, **point, name: other}
            yield {key: v for key, v in changed.items() if applies(key, {**settings, **changed})}
