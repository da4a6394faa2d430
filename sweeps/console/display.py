"""Formatting numbers, tables, paths and users' text for the terminal."""

import re
import shlex
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from sweeps.folder.records import TrialRecord
from sweeps.storage.places import Place
from sweeps.system.paths import shortened

SHORT_NAMES = {
    "lambda": "λ",
    "learning_rate": "rate",
    "weight_decay": "decay",
    "hidden_units": "hidden",
    "gibbs_steps": "steps",
    "batch_size": "batch",
    "averaging": "average",
}
METHOD_NAMES = {"ais": "AIS", "reverse_ais": "reverse AIS", "floor": "at most"}
# `submit` and `jobs` look for lines that start with these in a sweep's output.
FOLDER_LINE, CLUSTER_LINE = "Folder: ", "Cluster: "
LOG_WIDTH = 160  # in characters, where the output is not a terminal
UNLIMITED_WIDTH = 1000


class _ProgressConsole(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True  # Rich would exit, and `| head` would end the sweep


def plain_console(stderr: bool = False) -> Console:
    """Return a Rich console that prints text as it is, with no markup and no line breaks added."""
    console = (_ProgressConsole if stderr else Console)(
        stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    if not console.is_terminal:
        console.width = LOG_WIDTH
    return console


def print_table(
    console: Console,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    text_columns: Collection[int],
) -> None:
    """Print a table whose `text_columns`, by index, are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 0))
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="left" if index in text_columns else "right", no_wrap=True
        )
    for row in rows:
        table.add_row(*row)
    # Rich would cut digits off the numbers to fit a narrow terminal, so the width is fixed.
    unlimited = console.options.update_width(UNLIMITED_WIDTH)
    table.width = console.measure(table, options=unlimited).maximum
    console.print(table)


def printable(text: object) -> str:
    """Replace control characters with "?", so that text can't move the cursor or set colours."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", str(text))


def say(line: str) -> None:
    """Print a line on standard error."""
    with suppress(OSError):  # a closed terminal must not end the sweep
        plain_console(stderr=True).print(printable(line))


def command_line(*arguments: str | Place) -> str:
    """Return an `rbm-sweep` command that can be pasted into a shell.

    It names the script by its path when that is not on PATH, as under `make sweep`.
    """
    script = Path(sys.executable).with_name("rbm-sweep")
    command = "rbm-sweep" if shutil.which("rbm-sweep") or not script.exists() else shortened(script)
    return printable(shlex.join(map(str, (command, *arguments))))


def short_path(place: Place) -> str:
    """Return a path for printing, relative to the working folder if it lies inside."""
    return printable(shortened(place) if isinstance(place, Path) else place)


def setting_title(name: str) -> str:
    """Return a setting's name for a sentence or an axis, as in "learning rate"."""
    return "λ" if name == "lambda" else name.replace("_", " ")


def short_setting_title(name: str) -> str:
    """Return a setting's name for a narrow column, as in "rate"."""
    return SHORT_NAMES.get(name, name)


def setting_text(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.3g}" if isinstance(value, float) else str(value).lower()


def duration_text(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def likelihood_text(value: float | None, method: str | None, stderr: float | None = None) -> str:
    """Format a log-likelihood, its standard error and its method, as in "-22.26 ±0.01 AIS"."""
    if value is None or method is None:
        return ""
    spread = f" ±{max(stderr, 0.01):.2f}" if stderr else ""
    decimals = 3 if method == "exact" else 2
    return f"{value:.{decimals}f}{spread} {METHOD_NAMES.get(method, method)}"


def interval_of(value: float, stderr: float) -> tuple[float, float]:
    """The 95% interval of a normally distributed estimate."""
    return value - 1.96 * stderr, value + 1.96 * stderr


def held_out_likelihood_text(test: dict[str, Any]) -> str:
    """Format an assessment's test likelihood and its interval, as in "-9.13 [-9.41, -8.85] AIS"."""
    low, high = interval_of(test["value"], test["stderr"])
    method = METHOD_NAMES.get(test["method"], test["method"])
    return f"{test['value']:.2f} [{low:.2f}, {high:.2f}] {method}"


def score_text(record: TrialRecord, objective: str) -> str:
    """Format a trial's score, with the standard deviation over its replicas if it has several."""
    score = record.score(objective)
    if score is None:
        return ""
    if objective == "validation_error":
        spread = record.validation_error_spread
        return f"{score:.2%}" + ("" if spread is None else f" (sd {spread:.2%})")
    if objective == "fidelity":
        return f"{score:.2f}"
    text = likelihood_text(score, record.log_likelihood_method, record.log_likelihood_stderr)
    spread = record.log_likelihood_spread
    return text + ("" if spread is None else f" (sd {spread:.2f})")


def rerun_text(record: TrialRecord, objectives: Sequence[str]) -> str:
    """Format a trial's mean scores on fresh seeds. Empty if it was not rerun."""
    if record.reruns_diverged:
        return f"{record.reruns_diverged} diverged"
    if not record.is_rerun:
        return ""
    forms = {"validation_error": ".2%", "log_likelihood": ".2f", "fidelity": ".2f"}
    return ", ".join(format(record.score(f"rerun_{name}"), forms[name]) for name in objectives)
