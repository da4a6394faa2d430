"""Whether a sweep's winner has failed to beat what needs no training."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rbm_core.classifiers.intervals import error_rate
from rbm_core.errors import InputError
from rbm_core.peak import least_gain
from sweeps.folder.records import TrialRecord
from sweeps.folder.tables import mean_curve
from sweeps.results.facts import Facts

# The winner is the best of many trials on the same rows, so two would often be reached by luck.
STANDARD_ERRORS = 3


class Failure(NamedTuple):
    code: str
    text: str
    concerns_objective: bool  # if not, the sweep never aimed at what its winner fails in


def failures(facts: Facts) -> Iterator[Failure]:
    if facts.best:
        yield from _as_features(facts, facts.best)
        yield from _as_density(facts, facts.best)
    elif facts.ending and (diverged := sum(r.status == "diverged" for r in facts.records)):
        text = f"{diverged} of the {len(facts.records)} trials diverged, and none gave a model."
        yield Failure("no_model", text, True)


def _as_density(facts: Facts, best: TrialRecord) -> Iterator[Failure]:
    independent = facts.manifest.get("independent_log_likelihood")
    if independent is None or best.log_likelihood is None:
        return
    # An untrained model is independent units too. With few rows, its biases may fit them better.
    baseline = max([independent, *_likelihood_curve(facts, best)[:1]])
    over_rows = max((score.get("gain_stderr", 0) for score in best.replica_scores), default=0)
    noise = STANDARD_ERRORS * float(np.hypot(over_rows, best.log_likelihood_stderr or 0))
    needed = max(noise, least_gain(baseline))
    if best.log_likelihood - baseline > needed:
        return
    relation = "below" if best.log_likelihood < baseline - needed else "not clearly above"
    yield Failure(
        "no_better_than_independent",
        f"As a model of the data, the winner has failed. Its log-likelihood, "
        f"{best.log_likelihood:.2f}, is {relation} the {baseline:.2f} that independent units get "
        "from each column's mean alone.",
        facts.objective != "validation_error",
    )


def _as_features(facts: Facts, best: TrialRecord) -> Iterator[Failure]:
    rows = facts.manifest.get("rows", {}).get("valid")
    if facts.objective != "validation_error" or best.validation_error is None or not rows:
        return
    own = error_rate(np.arange(rows) < round(best.validation_error * rows))
    guessing = facts.manifest.get("guessing_error")
    raw = (facts.assessment or {}).get("raw_input", {}).get("validation_error")
    if guessing is not None and own.high >= guessing:
        text = (
            f"The winner's features have failed. Their validation error, {own.value:.2%}, is not "
            f"clearly below the {guessing:.2%} of always guessing the largest class."
        )
        yield Failure("no_better_than_guessing", text, True)
    elif raw and own.low > raw["high"]:
        text = (
            f"The winner's features are worse than none. Their validation error is "
            f"{own.value:.2%}, and the same classifier has {raw['value']:.2%} on the raw input."
        )
        yield Failure("worse_than_raw_input", text, True)
    elif len(curve := _likelihood_curve(facts, best)) > 1 and np.ptp(curve) < least_gain(curve[0]):
        text = (
            "The winner has learned nothing. Its log-likelihood never moved from that of its "
            "random starting weights, and random features can classify fairly well too."
        )
        yield Failure("learned_nothing", text, True)


def _likelihood_curve(facts: Facts, record: TrialRecord) -> list[float]:
    with suppress(InputError):  # a damaged curve must not hide the results
        return list(mean_curve(facts.folder, record.trial_id).get("log_likelihood", ()))
    return []
