"""The scores of samples as a table and sentences, and as flat metrics."""

from typing import Any

from rich.console import Console

from rbm_core.fidelity.verdicts import SCORES, is_off
from sweeps.console.display import print_table

HEADINGS = ["What is compared", "Score", "Samples", "Real rows", ""]


def table_rows(result: dict[str, Any]) -> list[list[str]]:
    scores = result["scores"]
    return [
        [
            SCORES[name].title,
            SCORES[name].meaning,
            f"{row['samples']:.3f}",
            f"{row['real']:.3f}",
            "off" if is_off(scores, name) else "",
        ]
        for name, row in scores.items()
    ]


def explanation(result: dict[str, Any]) -> str:
    shares = (
        ", ".join(f"{cluster[kind]:.0%}" for cluster in result["clusters"])
        for kind in ("real", "samples")
    )
    return (
        f"{result['rows']:,} samples, and as many real rows, are each scored against other real "
        "rows. A score is off if the samples do worse by more than chance, and by a margin that "
        "matters. The clusters, in the plane of the data's first two principal components, hold "
        "{} of the real rows, and {} of the samples.".format(*shares)
    )


def print_fidelity(console: Console, result: dict[str, Any]) -> None:
    console.print(f"Fidelity: {result['fidelity']:.2f}, where real rows get about 1", style="bold")
    print_table(console, HEADINGS, table_rows(result), text_columns={0, 1, 4})
    console.print(explanation(result))
    if result["copies_sought_in"] == "data":
        console.print("Copies were sought in DATA, which shows copying only if it was trained on.")
    for warning in result["warnings"]:
        console.print(f"\nWarning: {warning['text']}", style="bold")


def metrics(result: dict[str, Any] | None) -> dict[str, float]:
    """Return the scores under their MLflow names, such as `fidelity_means_rmse_real`."""
    if not result or "scores" not in result:
        return {}
    flat = {"fidelity": result["fidelity"]}
    for name, row in result["scores"].items():
        flat |= {f"fidelity_{name}": row["samples"], f"fidelity_{name}_real": row["real"]}
    return flat
