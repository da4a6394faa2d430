"""Whether the winner's curve, or its samples, are not to be trusted."""

import math
from collections.abc import Iterator

from sweeps.results.facts import Facts

CURVE_SHARE, CURVE_NATS = 0.05, 0.5  # the error that matters: a share of the gain, and no less
STANDARD_ERRORS = 3


def lost_track(facts: Facts) -> str | None:
    """Say how the curve that chose the winner's epoch was off there, or return None."""
    best, stop = facts.best, facts.config.stop
    if not best or best.curve_method != "tracker" or stop.xi != "tracked" or stop.features:
        return None
    curve, score = best.at_peak["log_likelihood"], facts.score(best, "log_likelihood")
    error = best.at_peak.get("log_likelihood_stderr", 0.0)
    gain = score - facts.manifest.get("independent_log_likelihood", score)
    matters = max(CURVE_NATS, CURVE_SHARE * abs(gain))
    noise = STANDARD_ERRORS * math.hypot(error, best.log_likelihood_stderr or 0)
    if error < matters and abs(curve - score) < max(matters, noise):
        return None
    return (
        f"The winner's curve lost track of its log-likelihood. At the kept epoch it says "
        f"{curve:.2f}{f' ± {error:.2f}' if error else ''}, and the longer estimate {score:.2f}. "
        "Quote the latter. Another epoch may have been better."
    )


def faults_of_samples(facts: Facts) -> Iterator[tuple[str, str]]:
    """Each code and text. A sweep that sought only features never aimed at good samples."""
    if facts.fidelity and facts.objectives != ["validation_error"]:
        for warning in facts.fidelity["warnings"]:
            yield warning["code"], warning["text"].replace("The samples", "The winner's samples")
