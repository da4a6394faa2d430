"""The `rbm-sweep` application: every subcommand, in the order of `--help`, and the entry point."""

import atexit
import gc
from collections.abc import Callable
from typing import Annotated

import typer

from sweeps.cli import (
    cluster_commands,
    config_commands,
    model_commands,
    reproduce_commands,
    result_commands,
    training_commands,
)
from sweeps.console.exit_status import exit_statuses

# New objects between two garbage collections. With Python's default of 700, collecting takes a
# quarter of the time of the imports.
GC_THRESHOLD = 50_000

app = typer.Typer(
    help="Hyperparameter sweeps for Restricted Boltzmann Machines.",
    epilog="""\b
Examples:
  rbm-sweep run digits                       a ready sweep, of a minute or two
  rbm-sweep run mydata.csv --out runs/mine   your own data, with no config
  rbm-sweep results runs/mine                its leaderboard
  rbm-sweep ui                               its runs in MLflow""",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(name: str, command: Callable[..., None], example: str) -> None:
    """Add a subcommand, whose help ends with `example` as its arguments."""
    app.command(name, epilog=f"Example: rbm-sweep {name} {example}".rstrip())(command)


_add("run", training_commands.run, "digits search.trials=8 'trial.k=[3, 5]'")
_add("resume", training_commands.resume, "runs/mine --trials 150")
_add("train", training_commands.train, "shifter trial.learning_rate=0.1 trial.weight_decay=0")
_add("sync", result_commands.sync, "runs/mine --store http://127.0.0.1:5000")
_add("results", result_commands.results, "runs/mine runs/other")
_add("report", result_commands.report, "runs/mine")
_add("inspect", config_commands.inspect, "mydata.csv data.label=digit")
_add("init", config_commands.init, "mydata.csv && rbm-sweep run mydata.yaml")
_add("evaluate", model_commands.evaluate, "runs/mine --split valid")
_add("sample", model_commands.sample, "runs/mine --count 64 --out samples.png")
_add("fidelity", model_commands.fidelity, "runs/mine --split test")
_add("features", model_commands.features, "runs/mine test.csv --out features.parquet")
_add("list", config_commands.list_ready, "")
_add("schema", config_commands.schema, "> rbm-sweep.schema.json")
_add("stopping", result_commands.stopping, "runs/uncut stop.patience=40")
_add("submit", cluster_commands.submit, "http://127.0.0.1:8265 mine.yaml --detach")
_add("ui", result_commands.ui, "--port 5001")
app.add_typer(cluster_commands.jobs, name="jobs")
app.add_typer(reproduce_commands.reproduce, name="reproduce")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # it would slow every other command

        print(f"rbm-sweep {version('rbm-sweep')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    # Without this, Python's last collection spends a second on memory that is about to be freed.
    atexit.register(gc.freeze)
    with exit_statuses():
        app()
