"""A sweep's assessment (assessment.json) as tables and sentences, and as flat metrics.

An assessment scores the winner beside its baselines. With `search.method=table` it also has
cells: one for each λ and each way of choosing the pairs of rows in the Bhattacharyya term.
"""

from typing import Any

from rich.console import Console

from rbm_core.classifiers.hyperparameters import LANDMARKS
from sweeps.console.display import held_out_likelihood_text, print_table, setting_text
from sweeps.results.facts import Facts

# The inputs on which a classifier is scored: their keys in an assessment, and their titles.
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
DIFFERENCE_HEADING = "the winner's lead, in points"
INTERVALS_NOTE = (
    "Brackets are 95% intervals for variation between rows, and not between seeds. A lead is in "
    "percentage points of test error, and is negative where the winner does worse."
)


def metrics(assessment: dict[str, Any] | None) -> dict[str, float]:
    """Return an assessment's scores under their MLflow names, such as `raw_input_test_error`."""
    flat: dict[str, float] = {}
    if assessment is None:
        return flat
    for role in ROLES.keys() & assessment.keys():
        prefix = "" if role == "winner" else f"{role}_"
        test, validation = assessment[role]["test_error"], assessment[role]["validation_error"]
        if test:
            flat[f"{prefix}test_error"] = test["value"]
            flat |= {f"{prefix}test_error_{end}": test[end] for end in ("low", "high")}
        if validation and role != "winner":  # the winner's is among its trial's metrics
            flat[f"{prefix}validation_error"] = validation["value"]
    likelihood = assessment["test_log_likelihood"]
    if likelihood and likelihood["is_checked"]:
        flat["test_log_likelihood"] = likelihood["value"]
        flat["test_log_likelihood_stderr"] = likelihood["stderr"]
    return flat


def publishing_advice(facts: Facts) -> str:
    """What to say of the winner's test log-likelihood, once it has been checked."""
    if facts.best and facts.best.estimators_disagree:
        return (
            "THE ESTIMATORS DISAGREE about this model, so this figure rests on the most cautious "
            "of them, and its interval leaves out that doubt"
        )
    if facts.manifest.get("layers_below"):
        return "It is of the lower layer's features, so don't publish it as that of the data"
    return "This is the log-likelihood to publish"


def print_assessment(console: Console, facts: Facts, assessment: dict[str, Any]) -> None:
    if "cells" in assessment:
        print_cells(console, assessment)
    if assessment["classifier"]:
        _print_errors(console, assessment)
    if likelihood := assessment["test_log_likelihood"]:
        text, rows = held_out_likelihood_text(likelihood), assessment["test_rows"]
        console.print(
            f"The winner's log-likelihood on the {rows:,} test rows, with its 95% interval, "
            f"is {text}."
        )
        if not likelihood["is_checked"]:
            console.print(
                "That comes from one short AIS run, and may be too high by far more than its "
                "interval. Run `rbm-sweep evaluate` before you quote it."
            )
        else:
            console.print(f"{publishing_advice(facts)}.")


def print_cells(console: Console, assessment: dict[str, Any]) -> None:
    """Print the λ × k table: a row for each λ, and a column for each way of choosing pairs."""
    at_lambda_0, *cells = assessment["cells"]
    split = "test" if assessment["test_rows"] else "validation"
    titles = list(dict.fromkeys(map(pairs_title, cells)))
    # Pairs make no difference at λ = 0, so that one cell fills its whole row.
    rows = {"0": dict.fromkeys(titles, _cell_text(at_lambda_0, split))}
    for cell in cells:
        row = rows.setdefault(setting_text(cell["lambda"]), {})
        row[pairs_title(cell)] = _cell_text(cell, split)
    console.print(f"\nThe {split} error of each cell's best trial", style="bold")
    lines = [[name, *(row.get(title, "") for title in titles)] for name, row in rows.items()]
    print_table(console, ["λ", *titles], lines, text_columns=range(1, len(titles) + 1))
    if split == "test":
        console.print(
            "↓ and ↑: lower or higher than at λ = 0, by a difference whose 95% interval excludes 0."
        )
    if any(cell["failed"] for cell in assessment["cells"]):
        console.print("*: a trial of this cell failed, so it had a smaller budget than the others.")


def pairs_title(cell: dict[str, Any]) -> str:
    """Return the heading of a cell's column, which says how its pairs of rows were chosen."""
    if cell["pairs"] == "hard":
        return f"hard, k = {cell['k']}, every {cell['pairs_every']}"
    return "all pairs" if cell["pairs"] == "all" else f"k = {cell['k']}"


def _cell_text(cell: dict[str, Any], split: str) -> str:
    error, difference = cell[f"{split}_error"], cell["less_lambda_0"]
    if error is None:
        return "no model"
    text = f"{error['value']:.2%}"
    if difference and difference["high"] < 0:
        text += " ↓"
    elif difference and difference["low"] > 0:
        text += " ↑"
    return f"{text} *" if cell["failed"] else text


def error_columns(assessment: dict[str, Any], role: str) -> list[str]:
    """Return a role's validation error, and with test rows its test error and the difference."""
    scores = assessment[role]
    texts = [error_text(scores["validation_error"]) or "diverged"]
    if assessment["test_rows"]:
        texts += [error_text(scores["test_error"]), _lead_text(scores.get("winner_less_this"))]
    return texts


def _print_errors(console: Console, assessment: dict[str, Any]) -> None:
    test_rows = assessment["test_rows"]
    console.print(
        f"\nClassification errors of {CLASSIFIERS[assessment['classifier']]}", style="bold"
    )
    headings = ["features", "epoch", "C", "γ", f"{assessment['validation_rows']:,} validation rows"]
    if test_rows:
        headings += [f"{test_rows:,} test rows", DIFFERENCE_HEADING]
    rows = []
    for role, title in ROLES.items():
        if scores := assessment.get(role):
            chosen = [setting_text(scores[name]) for name in ("epoch", "c", "gamma")]
            rows.append([title, *chosen, *error_columns(assessment, role)])
    print_table(console, headings, rows, text_columns={0})
    console.print(INTERVALS_NOTE)
    console.print("Every choice was made on the validation rows, so their errors are optimistic.")
    if test_rows:
        console.print(" ".join(verdicts(assessment)))


def verdicts(assessment: dict[str, Any]) -> list[str]:
    """Return a sentence for each baseline, on how the winner's test error compares with it."""
    sentences = []
    for role, title in ROLES.items():
        scores = assessment.get(role, {})
        if role == "lambda_0" and scores.get("trial_id") == assessment["winner"]["trial_id"]:
            sentences.append("The winner has λ = 0.")
        elif difference := scores.get("winner_less_this"):
            if difference["high"] < 0:
                relation = "beats"
            elif difference["low"] > 0:
                relation = "loses to"
            else:
                relation = "does not differ significantly from"
            sentences.append(f"The winner {relation} {title}.")
    return sentences


def error_text(error: dict[str, float] | None) -> str:
    """Format an error rate and its interval, as in "1.39% [0.60, 3.22]"."""
    if error is None:
        return ""
    return f"{error['value']:.2%} [{100 * error['low']:.2f}, {100 * error['high']:.2f}]"


def _lead_text(difference: dict[str, float] | None) -> str:
    """Format how much lower the winner's error is, from its error minus the other's."""
    if difference is None:
        return ""
    ends = {"value": "value", "low": "high", "high": "low"}
    return difference_text({key: 0 - difference[other] for key, other in ends.items()})


def difference_text(difference: dict[str, float] | None) -> str:
    """Format a difference of error rates in percentage points, as in "+0.56 [-0.38, +1.49]"."""
    if difference is None:
        return ""
    value, low, high = (100 * difference[key] for key in ("value", "low", "high"))
    return f"{value:+.2f} [{low:+.2f}, {high:+.2f}]"
