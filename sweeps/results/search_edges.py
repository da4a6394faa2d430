"""The override that widens a search whose winner lies at the edge of a range or a list."""

import math
from typing import Any

from pydantic import ValidationError

from sweeps.config.schema import Trial
from sweeps.config.space import Range

EDGE_SHARE = 0.1  # a value in this outer part of a range, on the range's own scale, is at its edge
FACTOR = 2
LOG_RANGE_FACTOR = 10  # for a logarithmic range of real numbers


def wider_range(name: str, searched: Range[Any], winner: float) -> str | None:
    """Return an override such as `trial.momentum.high=0.95`.

    Returns None if the winner's value is not at an edge, or if nothing valid lies beyond it.
    """
    low, high = searched.low, searched.high
    if low == high:
        return None
    scale = math.log if searched.log else float
    position = (scale(winner) - scale(low)) / (scale(high) - scale(low))
    if EDGE_SHARE < position < 1 - EDGE_SHARE:
        return None
    upwards = position > 0.5
    end, bound = ("high", high) if upwards else ("low", low)
    factor = LOG_RANGE_FACTOR if searched.log and not isinstance(bound, int) else FACTOR
    further = _value_beyond(name, bound, factor, upwards)
    return None if further is None else f"trial.{name}.{end}={further:g}"


def wider_list(name: str, choices: list[Any], winner: float) -> str | None:
    """Return an override such as `'trial.k=[3, 5, 10, 20]'`, or None as `wider_range` does.

    A list of two is never widened, since its winner is always at an edge.
    """
    if len(choices) < 3 or min(choices) < winner < max(choices):
        return None
    further = _value_beyond(name, winner, FACTOR, upwards=winner == max(choices))
    if further is None:
        return None
    listed = ", ".join(f"{choice:g}" for choice in sorted([*choices, further]))
    return f"'trial.{name}=[{listed}]'"


def _value_beyond(name: str, edge: float, factor: int, upwards: bool) -> float | None:
    """Return a value beyond `edge` that the setting can take, if there is one."""
    scaled = edge * factor if upwards else edge / factor
    halfway_to_1 = (edge + 1) / 2  # for a setting that must stay below 1, such as momentum
    for guess in scaled, halfway_to_1:
        value = int(guess) if isinstance(edge, int) else guess
        try:
            Trial.model_validate({name: value})
        except ValidationError:
            continue
        if value != edge and (value > edge) == upwards:
            return value
    return None
