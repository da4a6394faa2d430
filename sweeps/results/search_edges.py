"""Where a winner lies at the edge of its search, and the override that widens that search."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from sweeps.config.loading import as_override
from sweeps.config.schema import Trial
from sweeps.config.space import Range
from sweeps.console.display import setting_text, setting_title
from sweeps.folder.records import TrialRecord
from sweeps.results.facts import Facts

EDGE_SHARE = 0.1  # a value in this outer part of a range, on the range's own scale, is at its edge
FACTOR = 2
LOG_RANGE_FACTOR = 10  # for a logarithmic range of real numbers
MIN_TRIALS = 5  # among fewer, a winner at the edge of a range may well be chance
# The winner must lead the trials away from the edge by this share of its gain, or of its error.
LEAD_SHARES = {"log_likelihood": 0.02, "validation_error": 0.1, "fidelity": 0.2}
NEGLIGIBLE = {"weight_decay": 1e-6, "l1": 1e-6, "lambda": 0.01}  # less would change nothing


class Edge(NamedTuple):
    name: str
    text: str  # such as "the highest learning rate (0.29)"
    override: str
    beyond: float  # a value past the edge, inside the wider search


def edges_of(facts: Facts) -> Iterator[Edge]:
    """Yield the settings whose edge the winner lies at, and gains from."""
    best = facts.best
    for name, searched in facts.space.items():
        if best is None or not (side := _side(searched, best.settings.get(name))):
            continue
        if isinstance(searched, Range) and len(facts.finished) < MIN_TRIALS:
            continue
        inside = (r for r in facts.finished if _side(searched, r.settings.get(name)) != side)
        if _leads(facts, best, next(inside, None)):
            yield from _widened(facts, name, searched, best.settings[name], upwards=side > 0)


def _side(searched: list[Any] | Range[Any], value: Any) -> int:
    """1 at the upper edge, −1 at the lower, and else 0. In a list of two, both are just choices."""
    if not isinstance(value, int | float) or isinstance(value, bool):
        return 0
    if isinstance(searched, list):
        return (value == max(searched)) - (value == min(searched)) if len(searched) > 2 else 0
    if searched.low == searched.high:
        return 0
    scale = math.log if searched.log else float
    position = (scale(value) - scale(searched.low)) / (scale(searched.high) - scale(searched.low))
    return (position >= 1 - EDGE_SHARE) - (position <= EDGE_SHARE)


def _leads(facts: Facts, best: TrialRecord, other: TrialRecord | None) -> bool:
    if other is None:
        return True
    own = facts.score(best)
    is_likelihood = facts.objective == "log_likelihood"
    start = facts.manifest.get("independent_log_likelihood", own) if is_likelihood else 0
    return bool(abs(own - facts.score(other)) > LEAD_SHARES[facts.objective] * abs(own - start))


def _widened(
    facts: Facts, name: str, searched: list[Any] | Range[Any], winner: float, upwards: bool
) -> Iterator[Edge]:
    factor, edge = FACTOR, winner
    if isinstance(searched, Range):
        edge = searched.high if upwards else searched.low
        if searched.log and not isinstance(edge, int):
            factor = LOG_RANGE_FACTOR
    further = _value_beyond(name, edge, factor, upwards)
    if further is None or not _is_worth_trying(facts, name, further):
        return
    word = "highest" if upwards else "lowest"
    text = f"{'about ' * (winner != edge)}the {word} {setting_title(name)} ({setting_text(winner)})"
    if isinstance(searched, list):
        yield Edge(name, text, as_override(f"trial.{name}", sorted([*searched, further])), further)
    else:
        override = as_override(f"trial.{name}.{'high' if upwards else 'low'}", further)
        beyond = _value_beyond(name, edge, FACTOR, upwards) if factor > FACTOR else further
        yield Edge(name, text, override, beyond or further)


def _is_worth_trying(facts: Facts, name: str, value: float) -> bool:
    """Whether this value could make a difference, and suits the data and the other settings."""
    if name == "k":
        return bool(value <= facts.manifest.get("most_neighbours", value))
    if name == "hidden_units":
        return facts.config.stop.estimator != "exact"
    return value >= NEGLIGIBLE.get(name, 0)


def _value_beyond(name: str, edge: float, factor: int, upwards: bool) -> float | None:
    """Return a value beyond `edge` that the setting can take, if there is one."""
    scaled = edge * factor if upwards else edge / factor
    halfway_to_1 = (edge + 1) / 2  # for a setting that must stay below 1, such as momentum
    for guess in scaled, halfway_to_1:
        value = int(guess) if isinstance(edge, int) else float(f"{guess:.6g}")
        try:
            Trial.model_validate({name: value})
        except ValidationError:
            continue
        if value != edge and (value > edge) == upwards:
            return value
    return None
