"""Warnings about a sweep's result: what looks wrong, and what to try.

Each check is a function that yields its warnings. `terminal_warnings` and `report_warnings` say
which checks are shown where.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweeps.config.space import Range
from sweeps.console.display import setting_text, setting_title
from sweeps.folder.ranking import front_and_winner
from sweeps.folder.records import TrialRecord
from sweeps.results.facts import Facts
from sweeps.results.search_edges import wider_list, wider_range

NOTABLE_SHARE = 0.2  # of the trials, above which divergence or the epoch cap gets a warning
MIN_TRIALS_FOR_EDGE = 5  # among fewer, a winner at the edge of a range may well be chance


@dataclass(frozen=True)
class SweepWarning:
    """One reason to doubt a result.

    Attributes:
        code: The kind of warning, which stays the same when its wording changes.
        text: What was found.
        remedy: What to try. It is empty where there is nothing to suggest.
    """

    code: str
    text: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.remedy}" if self.remedy else self.text


def terminal_warnings(facts: Facts, shown: Sequence[TrialRecord]) -> list[SweepWarning]:
    """Return the warnings for a printed leaderboard that lists the trials in `shown`."""
    found = [warning for warning in _epoch_cap(facts) if warning.code == "winner_at_epoch_cap"]
    found += _never_improved(facts)
    if "log_likelihood" in facts.objectives:
        found += [*_not_rechecked(facts), *_estimators_disagree(shown)]
    return found


def report_warnings(facts: Facts) -> list[SweepWarning]:
    """Return the warnings at the top of the report."""
    return [
        *_winner_at_edge(facts),
        *_epoch_cap(facts),
        *_never_improved(facts),
        *_many_diverged(facts),
        *_trials_failed(facts),
        *_no_better_than_independent(facts),
        *_estimators_disagree([facts.best] if facts.best else []),
        *(SweepWarning("caveat", caveat) for caveat in facts.manifest.get("caveats", ())),
    ]


def _winner_at_edge(facts: Facts) -> Iterator[SweepWarning]:
    if facts.best is None:
        return
    for name, searched in facts.space.items():
        value = facts.best.settings.get(name)
        if not isinstance(value, int | float) or isinstance(value, bool):
            continue
        if not isinstance(searched, Range):
            override = wider_list(name, searched, value)
        elif len(facts.finished) >= MIN_TRIALS_FOR_EDGE:
            override = wider_range(name, searched, value)
        else:
            continue
        if override:
            yield SweepWarning(
                "winner_at_edge",
                f"The winner's {setting_title(name)}, {setting_text(value)}, lies at the edge of "
                "what was searched, so a better one may lie beyond.",
                f"Run a new sweep with {override}.",
            )


def _epoch_cap(facts: Facts) -> Iterator[SweepWarning]:
    if facts.manifest["xi"] == "none":  # every trial is meant to run to the cap
        return
    at_cap = [record for record in facts.finished if record.stop_reason == "max_epochs"]
    cap = max((record.last_epoch or 0 for record in at_cap), default=0)
    # A trial that peaked in the first half of its run has nothing to gain from a higher cap.
    capped = [record for record in at_cap if 2 * (record.peak_epoch or 0) > cap]
    has_winner = facts.best in capped
    if has_winner or len(capped) > NOTABLE_SHARE * len(facts.finished):
        among = ", the winner among them," if has_winner else ""
        yield SweepWarning(
            "winner_at_epoch_cap" if has_winner else "many_at_epoch_cap",
            f"{len(capped)} of {len(facts.finished)} finished trials{among} ran to the cap of "
            f"{cap:,} epochs, and may not have peaked.",
            f"Set stop.max_epochs={4 * cap}, or search higher learning rates.",
        )


def _never_improved(facts: Facts) -> Iterator[SweepWarning]:
    best, first_point = facts.best, facts.manifest["every"]
    if best and best.peak_epoch == first_point and best.last_epoch != first_point:
        yield SweepWarning(
            "never_improved",
            "The winner's curve never rose after its first point, so its model may be barely "
            "trained.",
            "Lower stop.every or the learning rate, or try another stop.xi.",
        )


def _many_diverged(facts: Facts) -> Iterator[SweepWarning]:
    ended = [record for record in facts.records if record.has_ended]
    diverged = [record for record in ended if record.status == "diverged"]
    if len(diverged) > NOTABLE_SHARE * len(ended):
        rate = min(record.settings["learning_rate"] for record in diverged)
        yield SweepWarning(
            "many_diverged",
            f"{len(diverged)} of {len(ended)} trials diverged, from a learning rate of {rate:.3g} "
            "upwards.",
            "Keep trial.learning_rate below that, or lower trial.lambda or trial.momentum.",
        )


def _trials_failed(facts: Facts) -> Iterator[SweepWarning]:
    ended = [record for record in facts.records if record.has_ended]
    failed = [record for record in ended if record.status == "failed"]
    if failed:
        yield SweepWarning(
            "trials_failed",
            f"{len(failed)} of {len(ended)} trials failed: {failed[-1].error}.",
            "Once the cause is fixed, `rbm-sweep resume` tries them again.",
        )


def _no_better_than_independent(facts: Facts) -> Iterator[SweepWarning]:
    independent = facts.manifest.get("independent_log_likelihood", -math.inf)
    if facts.best and facts.score(facts.best, "log_likelihood") < independent:
        yield SweepWarning(
            "no_better_than_independent",
            "The winner's likelihood is below that of independent units, so as a model of the "
            "data it has failed.",
            "Search lower learning rates, or a lower λ.",
        )


def _not_rechecked(facts: Facts) -> Iterator[SweepWarning]:
    leaders = front_and_winner(facts.records, facts.objectives) or facts.finished[:1]
    unchecked = [str(record.trial_id) for record in leaders if record.awaits_recheck]
    if unchecked:
        yield SweepWarning(
            "not_rechecked",
            f"Trial {', '.join(unchecked)} has not been rechecked with stronger estimators, so its "
            "log-likelihood may be too high.",
            "Run `rbm-sweep evaluate` before you quote it.",
        )


def _estimators_disagree(records: Sequence[TrialRecord]) -> Iterator[SweepWarning]:
    for record in records:
        if not record.estimators_disagree:
            continue
        text = (
            f"Trial {record.trial_id}: THE ESTIMATORS DISAGREE about its log-likelihood, so the "
            f"lowest estimate is used. The search gave {record.search_log_likelihood:.2f}, a "
            f"longer AIS {record.ais_log_likelihood:.2f}, and reverse AIS "
            f"{record.reverse_log_likelihood:.2f}."
        )
        if record.log_likelihood_method == "floor":
            text += " The probability mass near the data shows that it is lower still."
        remedy = "Run `rbm-sweep evaluate` with more --steps before you quote it."
        yield SweepWarning("estimators_disagree", text, remedy)
