"""Whether the winner's curve, or its samples, are not to be trusted."""

import math
from collections.abc import Iterator
from contextlib import suppress

from rbm_core.errors import InputError
from sweeps.folder.records import TrialRecord
from sweeps.folder.tables import mean_curve
from sweeps.results.facts import Facts

CURVE_SHARE, CURVE_NATS = 0.05, 0.5  # the error that matters: a share of the gain, and no less
STANDARD_ERRORS = 3
LOST_SHARE = 0.25  # of the points after the peak


def lost_track(facts: Facts) -> str | None:
    """Say how the winner's curve was off, at its kept epoch or after it, or return None."""
    best = facts.best
    if not best or best.curve_method != "tracker" or facts.config.stop.features:
        return None
    curve, score = best.at_peak["log_likelihood"], facts.score(best, "log_likelihood")
    error = best.at_peak.get("log_likelihood_stderr", 0.0)
    gain = score - facts.manifest.get("independent_log_likelihood", score)
    matters = max(CURVE_NATS, CURVE_SHARE * abs(gain))
    noise = STANDARD_ERRORS * math.hypot(error, best.log_likelihood_stderr or 0)
    if error >= matters or curve - score >= max(matters, noise):  # balancing may raise the score
        found = (
            f"At the kept epoch it says {curve:.2f}{f' ± {error:.2f}' if error else ''}, and the "
            f"separate estimate that is its score says {score:.2f}."
        )
    elif (lost := _lost_after_peak(facts, best)) > LOST_SHARE:
        found = f"After the kept epoch, {lost:.0%} of its points are marked lost_track."
    else:
        return None
    return (
        f"The winner's curve lost track of its log-likelihood. {found} Don't quote the curve. "
        "Another epoch may have been better. A larger stop.every gives each point more work."
    )


def _lost_after_peak(facts: Facts, best: TrialRecord) -> float:
    with suppress(InputError):  # a damaged curve must not hide the results
        curve = mean_curve(facts.folder, best.trial_id)
        if "lost_track" in curve and best.peak_epoch != best.last_epoch:
            return float(curve["lost_track"][curve["epoch"] > (best.peak_epoch or 0)].mean())
    return 0.0


def faults_of_samples(facts: Facts) -> Iterator[tuple[str, str]]:
    """Each code and text. A sweep that sought only features never aimed at good samples."""
    if facts.fidelity and facts.objectives != ["validation_error"]:
        for warning in facts.fidelity["warnings"]:
            yield warning["code"], warning["text"].replace("The samples", "The winner's samples")
