"""What is amiss with a sweep, and what to change."""

import math
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from sweeps.config.schema import Trial
from sweeps.config.space import Range
from sweeps.console.display import setting_text
from sweeps.folder.records import TrialRecord
from sweeps.results.facts import Facts, title_of

EDGE_SHARE = 0.1  # of a range, on its own scale
MANY = 0.2  # of the trials
WIDENING = 10
FEW_TRIALS = 5  # among so few, a winner at an edge says nothing of a range


def advice(facts: Facts) -> list[str]:
    edges = _edges(facts, facts.best) if facts.best else ()
    return [*edges, *_stops(facts), *_losses(facts), *facts.manifest.get("caveats", ())]


def _edges(facts: Facts, best: TrialRecord) -> Iterator[str]:
    for name, setting in facts.space.items():
        value = best.settings.get(name)
        if not isinstance(value, int | float) or isinstance(value, bool):
            continue
        if isinstance(setting, Range):
            wider = (
                _wider_range(name, setting, value) if len(facts.finished) >= FEW_TRIALS else None
            )
        else:
            wider = _wider_list(name, setting, value)
        if wider:
            yield (
                f"The winner's {title_of(name)}, {setting_text(value)}, lies at the edge of "
                f"what was searched, so a better one may lie beyond. "
                f"Run a new sweep with {wider}."
            )


def _wider_range(name: str, setting: Range[Any], value: float) -> str | None:
    low, high, scale = setting.low, setting.high, math.log if setting.log else float
    if low == high:
        return None
    share = (scale(value) - scale(low)) / (scale(high) - scale(low))
    if EDGE_SHARE < share < 1 - EDGE_SHARE:
        return None
    end, old = ("low", low) if share < 0.5 else ("high", high)
    factor = (2 if isinstance(old, int) else WIDENING if setting.log else 2) ** (
        1 if share > 0.5 else -1
    )
    new = _allowed(name, [old * factor, (old + 1) / 2], old, upwards=share > 0.5)
    return None if new is None else f"trial.{name}.{end}={new:g}"


def _wider_list(name: str, choices: list[Any], value: float) -> str | None:
    """Of two choices, the winner is always at an edge."""
    if len(choices) < 3 or min(choices) < value < max(choices):
        return None
    upwards = value == max(choices)
    new = _allowed(name, [value * (2 if upwards else 0.5), (value + 1) / 2], value, upwards)
    return (
        None
        if new is None
        else f"'trial.{name}=[{', '.join(f'{n:g}' for n in sorted([*choices, new]))}]'"
    )


def _allowed(name: str, guesses: list[float], old: float, upwards: bool) -> float | None:
    """The first guess that lies further out, and that the setting can take."""
    for guess in guesses:
        guess = int(guess) if isinstance(old, int) else guess
        try:
            Trial.model_validate({name: guess})
        except ValidationError:
            continue
        if guess != old and (guess > old) == upwards:
            return guess
    return None


def _stops(facts: Facts) -> Iterator[str]:
    stop, best = facts.config.stop, facts.best
    if best is None or stop.xi == "none":
        return
    # One that peaked early and then only waited for the cap has nothing to gain from a higher one.
    at_cap = (record for record in facts.finished if record.stop_reason == "max_epochs")
    capped = [record for record in at_cap if 2 * (record.peak_epoch or 0) > stop.max_epochs]
    if len(capped) > MANY * len(facts.finished) or best in capped:
        among = ", the winner among them," * (best in capped)
        yield (
            f"{len(capped)} of {len(facts.finished)} finished trials{among} ran to the cap, and "
            f"may not have peaked. Set stop.max_epochs={4 * stop.max_epochs}, "
            "or search higher learning rates."
        )
    if best.peak_epoch == facts.manifest["every"] != best.last_epoch:
        yield (
            "The winner's curve never rose after its first point, so its model may be barely "
            "trained. Lower stop.every or the learning rate, or try another stop.xi."
        )


def _losses(facts: Facts) -> Iterator[str]:
    ended = [record for record in facts.records if record.has_ended]
    diverged = [record for record in ended if record.status == "diverged"]
    if len(diverged) > MANY * len(ended):
        rate = min(record.settings["learning_rate"] for record in diverged)
        yield (
            f"{len(diverged)} of {len(ended)} trials diverged, from a learning rate of {rate:.3g} "
            "upwards. Keep trial.learning_rate below that, or lower trial.lambda or trial.momentum."
        )
    if failed := [record for record in ended if record.status == "failed"]:
        yield (
            f"{len(failed)} of {len(ended)} trials failed: {failed[-1].error}. "
            "Once that is mended, `rbm-sweep resume` tries them again."
        )
    independent = facts.manifest.get("independent_log_likelihood", -math.inf)
    if facts.best and facts.score(facts.best, "log_likelihood") < independent:
        yield (
            "The winner's likelihood is below that of independent units, so as a model of the "
            "data it has failed. Search lower learning rates, or a lower λ."
        )
    if facts.best and facts.best.estimators_disagree:
        yield (
            "The estimators of the winner's likelihood disagree, so the lowest is shown. "
            "Run `rbm-sweep evaluate` with more --steps before you quote it."
        )
