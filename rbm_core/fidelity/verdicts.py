"""What the scores of samples amount to: which of them are off, and one number for all."""

import math
from collections.abc import Mapping
from typing import NamedTuple

Table = Mapping[str, Mapping[str, float]]
"""For each score, its value for the `samples` and for `real` rows, and the latter's `real_sd`."""

DEVIATIONS = 3
LEAST_R = 0.3  # below it, even real rows don't share the pattern of the covariances


class Score(NamedTuple):
    """A score is off if it is worse than the real rows' by more than chance, and by a margin."""

    title: str
    meaning: str
    margin: float = 0.0
    margin_share: float = 0.0  # of the real rows' score
    worse: int = 1  # 1 if higher is worse, −1 if lower is, and 0 if both are


SCORES = {
    "means_rmse": Score("unit means", "root mean square error", 0.005, 0.5),
    "covariances_rmse": Score("pair covariances", "root mean square error", 0.001, 0.5),
    "covariances_r": Score("pair covariances", "correlation with the data's", 0.05, worse=-1),
    "covariances_slope": Score("pair covariances", "slope against the data's", 0.2, worse=0),
    "spectrum_rmse": Score("spectrum", "root mean square error of the singular values", 0.005, 2),
    "cluster_gap": Score("clusters", "share of rows that are in the wrong one", 0.05),
    "aats_data": Score("nearest neighbours", "AATS: real rows whose nearest is real", 0.1),
    "aats_samples": Score("nearest neighbours", "AATS: samples whose nearest is one", 0.1),
    "exact_copies": Score("copying", "share of rows that equal a training row", 0.05),
    "near_copies": Score("copying", "share that are nearer to one than most real rows are", 0.15),
}


def excess(table: Table, name: str) -> float:
    """How much worse a score is than chance and its margin allow, or else 0."""
    score, row = SCORES[name], table[name]
    if name in ("covariances_r", "covariances_slope") and table["covariances_r"]["real"] < LEAST_R:
        return 0.0
    gap = row["samples"] - max(row["real"], row.get("by_chance", -math.inf))
    allowed = max(DEVIATIONS * row["real_sd"], score.margin + score.margin_share * abs(row["real"]))
    return max(0.0, (score.worse * gap if score.worse else abs(gap)) - allowed)


def is_off(table: Table, name: str) -> bool:
    return excess(table, name) > 0


def findings(table: Table) -> list[dict[str, str]]:
    """The warnings that follow from the scores, each with a `code` and a `text`."""
    off = [name for name in table if is_off(table, name)]
    copying = [name for name in off if SCORES[name].title == "copying"]
    kinds = {
        "samples_unlike_data": ("differ from the data", [n for n in off if n not in copying]),
        "samples_copy_data": ("lie too close to particular rows of the data", copying),
    }
    return [
        {"code": code, "text": f"The samples {fault}, in: {_evidence(table, names)}."}
        for code, (fault, names) in kinds.items()
        if names
    ]


def _evidence(table: Table, names: list[str]) -> str:
    """One score for each kind of fault."""
    first = {SCORES[name].title: name for name in reversed(names)}
    return "; ".join(
        f"{title} ({name} is {table[name]['samples']:.3g}, and {table[name]['real']:.3g} for real "
        "rows)"
        for title, name in reversed(first.items())
    )


def overall(table: Table) -> float:
    """One number, which is about 1 for real rows and falls towards 0 for worse samples.

    It is the geometric mean of the real rows' errors over the samples', in means and covariances.
    That is lowered by any difference in AATS, and by copying beyond chance.
    """
    tiny = 1e-6  # so that no error on either side gives a ratio of 1
    errors = [table[name] for name in ("means_rmse", "covariances_rmse") if name in table]
    ratio = math.prod((row["real"] + tiny) / (row["samples"] + tiny) for row in errors)
    apart = sum(abs(table[n]["samples"] - table[n]["real"]) for n in ("aats_data", "aats_samples"))
    copying = max(excess(table, name) for name in ("exact_copies", "near_copies"))
    return float(ratio ** (1 / len(errors)) * max(0, 1 - apart / 2) * max(0, 1 - copying))
