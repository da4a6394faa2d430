"""The experiment of Le Roux et al.: does the Bhattacharyya term give better features on MNIST?

Each data set gets two sweeps over a table of λ and k. One pairs each row with its nearest rows of
other classes, and the other uses hard pairs. `CLAIMS` are then tested on their test predictions.
"""

import json
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.classifiers.intervals import error_difference
from rbm_core.errors import InputError
from sweeps.api import run
from sweeps.config.loading import load_config
from sweeps.config.space import choices
from sweeps.console.display import plain_console, print_table, printable, setting_text, short_path
from sweeps.folder.new_folder import new_folder, new_sweep_id
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import plan_sweep
from sweeps.results.assessment_text import (
    CLASSIFIERS,
    difference_text,
    error_text,
    pairs_title,
    print_cells,
)
from sweeps.storage.places import Place, read_parquet, write_atomically

SETS: dict[str, dict[str, Any]] = {
    "mnist": {"split": {"train": 10_000, "valid": 2_000, "test": 50_000}},
    "mnist_background": {},  # its default split has those sizes, and keeps the original files apart
}
PROTOCOL: dict[str, Any] = {
    "data": {"binarize": "none"},
    "trial": {
        "lambda": [0, 0.3, 1, 3, 10, math.inf],
        "k": [3, 5, 20],
        "learning_rate": [0.03, 0.1],
        "weight_decay": 1e-4,
        "hidden_units": 500,
        "batch_size": 100,
        "averaging": 500,
    },
    # Every cell trains equally long, since stopping at the peak would cut λ = 0 shortest.
    "stop": {"xi": "none", "every": 10, "max_epochs": 30},
    "search": {"method": "table", "ais_steps": 200},
    "classifier": {"c": [3, 10], "gamma": [0.5, 1, 2]},
}
QUICK = (
    "data.split={train: 2000, valid: 500, test: 5000}",
    "trial.hidden_units=100",
    "trial.learning_rate=0.1",
    "search.ais_steps=100",
)
FIXED_KEYS = ("data.source", "trial.pairs", "search.method", "search.assess", "search.objective")
CLAIMS = {
    "term": "the term, against λ = 0",
    "infinity": "λ = ∞, against λ = 0",
    "hard_pairs": "hard pairs, against nearest",
}

CellScores = dict[str, Any]  # one of an assessment's "cells"


def reproduce(out: str | os.PathLike[str] | None, overrides: Sequence[str], quick: bool) -> Place:
    """Run the sweeps into a new folder, write findings.json and errors.png, and return it."""
    overrides = [*(QUICK if quick else ()), *overrides]
    tables = {source: _table_overrides(source, overrides) for source in SETS}
    folder = new_folder(out, "reproduce-bhattacharyya", new_sweep_id())
    findings = {}
    for source, (nearest, hard) in tables.items():
        paths = folder / source, folder / f"{source}-hard"
        for path, table_overrides in zip(paths, (nearest, hard), strict=True):
            if run(_config(source), table_overrides, out=path).assessment is None:
                raise ChildProcessError(
                    f"the sweep in {path} gave no table. Its sweep.log says why."
                )
        findings[source] = _findings(*map(SweepFolder, paths)) | {"quick": quick}
        write_atomically(folder / "findings.json", json.dumps(findings, indent=2).encode())

    from sweeps.reproduce.bhattacharyya_figure import draw  # matplotlib would slow a refusal

    draw(folder / "errors.png", findings)
    return folder


def _config(source: str) -> dict[str, Any]:
    return PROTOCOL | {
        "name": f"bhattacharyya-{source}",
        "data": PROTOCOL["data"] | SETS[source] | {"source": source},
    }


def _table_overrides(source: str, overrides: list[str]) -> tuple[list[str], list[str]]:
    """Return the overrides for the paper's table, and for one of hard pairs at the middle k."""
    for override in overrides:
        key = override.partition("=")[0]
        is_whole_section = key in PROTOCOL and key != "stop"
        if key in FIXED_KEYS or is_whole_section:
            raise InputError(f"{key}: the protocol depends on this key. Leave it out.")
    if source != "mnist_background":
        overrides = [o for o in overrides if not o.startswith("data.backgrounds")]
    # Bad input is refused now, and not after the first table.
    if plan_sweep(_config(source), [*overrides, "trial.k=1"]).data.test is None:
        raise InputError("data.split.test: the claims are judged on test rows. Raise it above 0.")
    trial = load_config(_config(source), overrides).trial
    finite = [value for value in choices(trial.lambda_) if value < math.inf]
    if len(finite) < 2 or not isinstance(trial.k, int | list):
        raise InputError("trial: the table needs a finite λ above 0, and a list of k. Give both.")
    k = sorted(choices(trial.k))[len(choices(trial.k)) // 2]
    return overrides, [*overrides, "trial.pairs=hard", f"trial.k={k}", f"trial.lambda={finite}"]


class _Table:
    """The cells of one finished sweep, grouped by λ, and their predictions for the test rows."""

    def __init__(self, folder: SweepFolder) -> None:
        self.assessment = folder.read_assessment() or {}
        self._predictions = read_parquet(folder.test_predictions)
        self.at_0, *cells = self.assessment["cells"]
        self.infinite = [cell for cell in cells if cell["lambda"] == "inf"]
        self.finite = [cell for cell in cells if cell["lambda"] != "inf"]

    def is_wrong(self, cell: CellScores) -> NDArray[np.bool_]:
        predicted = self._predictions[f"trial_{cell['trial_id']}"].to_numpy()
        return np.asarray(predicted != self._predictions["label"].to_numpy())


def _findings(nearest_folder: SweepFolder, hard_folder: SweepFolder) -> dict[str, Any]:
    nearest, hard = _Table(nearest_folder), _Table(hard_folder)
    at_same_k = [cell for cell in nearest.finite if cell["k"] == hard.finite[0]["k"]]
    return {
        "caveats": nearest_folder.read_manifest()["caveats"],
        "classifier": nearest.assessment["classifier"],
        "test_rows": nearest.assessment["test_rows"],
        "raw_input": nearest.assessment["raw_input"],
        "cells": [nearest.at_0, *nearest.finite, *nearest.infinite, *hard.finite],
        "claims": {
            "term": _comparison(nearest, nearest.finite, nearest, [nearest.at_0]),
            "infinity": _comparison(nearest, nearest.infinite, nearest, [nearest.at_0]),
            "hard_pairs": _comparison(hard, hard.finite, nearest, at_same_k),
        },
    }


def _comparison(
    table: _Table, cells: list[CellScores], other_table: _Table, other_cells: list[CellScores]
) -> dict[str, Any] | None:
    """Compare the test errors of the best of `cells` and the best of `other_cells`.

    Each best is chosen by its validation error, so the test rows play no part in the choice.
    Returns None if either side has no model.
    """

    def chosen(among: list[CellScores]) -> CellScores | None:
        scored = (cell for cell in among if cell["validation_error"])
        return min(scored, key=lambda cell: cell["validation_error"]["value"], default=None)

    cell, other = chosen(cells), chosen(other_cells)
    if cell is None or other is None:
        return None
    difference = error_difference(table.is_wrong(cell), other_table.is_wrong(other))
    return {"cell": cell, "against": other, "difference": difference._asdict()}


def print_findings(folder: Place) -> None:
    console = plain_console()
    for source, found in json.loads((folder / "findings.json").read_bytes()).items():
        console.print(f"\n{source}" + (", in quick mode" if found["quick"] else ""), style="bold")
        for caveat in found["caveats"]:
            console.print(printable(caveat))
        on_pixels = error_text(found["raw_input"]["test_error"])
        console.print(f"The classifier is {CLASSIFIERS[found['classifier']]}.")
        console.print(f"Its test error on the raw pixels is {on_pixels}.")
        print_cells(console, found)
        rows = [
            [
                CLAIMS[name],
                _cell_text(claim["cell"]),
                _cell_text(claim["against"]),
                difference_text(claim["difference"]),
            ]
            for name, claim in found["claims"].items()
            if claim
        ]
        headings = ["comparison", "test error", "against", "difference, % points"]
        console.print("\nEach side of a comparison is the cell with the best validation error.")
        print_table(console, headings, rows, text_columns={0, 1, 2})
    console.print(f"\nFigure and findings: {short_path(folder)}")


def _cell_text(cell: CellScores) -> str:
    pairs = f", {pairs_title(cell)}" if cell["lambda"] else ""
    return f"{cell['test_error']['value']:.2%} (λ = {setting_text(cell['lambda'])}{pairs})"
