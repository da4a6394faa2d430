"""An assessment, for people in a terminal and as flat metrics for MLflow."""

from typing import Any

from rich.console import Console

from rbm_core.classifiers.hyperparameters import LANDMARKS
from sweeps.console.display import likelihood_text, print_table, setting_text

ROLES = {
    "winner": "the winner",
    "lambda_0": "its settings at λ = 0",
    "layer_below": "the layer below",
    "raw_input": "the raw input",
}
CLASSIFIERS = {
    "svm": "an RBF SVM",
    "nystroem": f"least squares on {LANDMARKS:,} RBF landmarks, which stands in for the SVM",
    "logistic": "logistic regression",
}


def metrics(assessment: dict[str, Any] | None) -> dict[str, float]:
    flat: dict[str, float] = {}
    if assessment is None:
        return flat
    for role in ROLES.keys() & assessment.keys():
        prefix = "" if role == "winner" else f"{role}_"
        if test := assessment[role]["test_error"]:
            flat[f"{prefix}test_error"] = test["value"]
            flat |= {f"{prefix}test_error_{end}": test[end] for end in ("low", "high")}
        if prefix and (valid := assessment[role]["validation_error"]):
            flat[f"{prefix}validation_error"] = valid["value"]
    if (likelihood := assessment["test_log_likelihood"]) and likelihood["is_checked"]:
        flat["test_log_likelihood"] = likelihood["value"]
        flat["test_log_likelihood_stderr"] = likelihood["stderr"]
    return flat


def print_assessment(console: Console, assessment: dict[str, Any]) -> None:
    if "cells" in assessment:
        print_cells(console, assessment)
    if assessment["classifier"]:
        _print_errors(console, assessment)
    if likelihood := assessment["test_log_likelihood"]:
        text = likelihood_text(likelihood["value"], likelihood["method"], likelihood["stderr"])
        rows = assessment["test_rows"]
        console.print(f"The winner's log-likelihood on the {rows:,} test rows is {text}.")
        if not likelihood["is_checked"]:
            console.print(
                "That rests on one short AIS, and may be too high by far more than its ±. "
                "Use `rbm-sweep evaluate` before you quote it."
            )


def print_cells(console: Console, assessment: dict[str, Any]) -> None:
    """A row for each λ, and a column for each kind of pairs."""
    at_0, *cells = assessment["cells"]
    split = "test" if assessment["test_rows"] else "validation"
    titles = list(dict.fromkeys(map(pairs_title, cells)))
    rows = {"0": dict.fromkeys(titles, _cell_text(at_0, split))}
    for cell in cells:
        rows.setdefault(setting_text(cell["lambda"]), {})[pairs_title(cell)] = _cell_text(
            cell, split
        )
    console.print(f"\nThe {split} error of each cell's best trial", style="bold")
    lines = [[name, *(row.get(title, "") for title in titles)] for name, row in rows.items()]
    print_table(console, ["λ", *titles], lines, text_columns=range(1, len(titles) + 1))
    if split == "test":
        console.print("↓ and ↑: the 95% interval of the difference from λ = 0 leaves out 0.")
    if any(cell["failed"] for cell in assessment["cells"]):
        console.print("*: a trial of this cell failed, so it had a smaller budget than the others.")


def pairs_title(cell: dict[str, Any]) -> str:
    if cell["pairs"] == "hard":
        return f"hard, k = {cell['k']}, every {cell['pairs_every']}"
    return "all pairs" if cell["pairs"] == "all" else f"k = {cell['k']}"


def _cell_text(cell: dict[str, Any], split: str) -> str:
    if (error := cell[f"{split}_error"]) is None:
        return "no model"
    change = cell["less_lambda_0"] or {"low": 0, "high": 0}
    arrow = " ↓" if change["high"] < 0 else " ↑" * (change["low"] > 0)
    return f"{error['value']:.2%}{arrow}" + " *" * bool(cell["failed"])


def _print_errors(console: Console, assessment: dict[str, Any]) -> None:
    has_test = bool(assessment["test_rows"])
    console.print(f"\nErrors of {CLASSIFIERS[assessment['classifier']]}", style="bold")
    headings = ["on", "epoch", "C", "γ", f"{assessment['validation_rows']:,} validation rows"]
    if has_test:
        headings += [f"{assessment['test_rows']:,} test rows", "the winner's less this, in points"]
    rows = []
    for role, title in ROLES.items():
        if figures := assessment.get(role):
            row = [title, *(setting_text(figures[name]) for name in ("epoch", "c", "gamma"))]
            row.append(error_text(figures["validation_error"]) or "diverged")
            if has_test:
                row.append(error_text(figures["test_error"]))
                row.append(difference_text(figures.get("winner_less_this")))
            rows.append(row)
    print_table(console, headings, rows, text_columns={0})
    console.print(
        "Brackets hold 95% intervals, over rows and not over seeds. "
        "The validation rows made every choice, so their errors are too low."
    )
    if has_test:
        console.print(" ".join(verdicts(assessment)))
    control, winner = assessment.get("lambda_0", {}).get("epoch"), assessment["winner"]["epoch"]
    if control and 2 * control < winner:
        console.print(
            "At λ = 0 the stop came far earlier, which may be all that the term gained. "
            "Compare at one length, with stop.xi=none."
        )


def verdicts(assessment: dict[str, Any]) -> list[str]:
    found = []
    for role, title in ROLES.items():
        figures = assessment.get(role, {})
        if role == "lambda_0" and figures.get("trial_id") == assessment["winner"]["trial_id"]:
            found.append("The winner has λ = 0.")
        elif change := figures.get("winner_less_this"):
            relation = "can't be told from"
            if change["high"] < 0 or change["low"] > 0:
                relation = "beats" if change["high"] < 0 else "loses to"
            found.append(f"The winner {relation} {title}.")
    return found


def error_text(error: dict[str, float] | None) -> str:
    if error is None:
        return ""
    return f"{error['value']:.2%} [{100 * error['low']:.2f}, {100 * error['high']:.2f}]"


def difference_text(change: dict[str, float] | None) -> str:
    if change is None:
        return ""
    value, low, high = (100 * change[key] for key in ("value", "low", "high"))
    return f"{value:+.2f} [{low:+.2f}, {high:+.2f}]"
