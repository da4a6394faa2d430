"""The `rbm-sweep` command. Each subcommand imports what it needs, so that the rest are quick."""

import atexit
import gc
from typing import TYPE_CHECKING, Annotated

import typer

from rbm_core.errors import InputError
from sweeps.cli import cluster_commands, model_commands
from sweeps.cli.arguments import (
    Address,
    AsJson,
    ConfigArgument,
    DataArgument,
    DataOverrides,
    Folder,
    Out,
    Overrides,
    Resume,
    print_json,
)
from sweeps.console.exit_status import exit_statuses

if TYPE_CHECKING:
    from sweeps.results.sweep import Sweep

# New objects between two garbage collections. At Python's 700, they take a quarter of an import.
YOUNG_OBJECTS = 50_000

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


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rbm-sweep {version('rbm-sweep')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(epilog="Example: rbm-sweep run digits search.trials=8 'trial.k=[3, 5]'")
def run(
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Out = None,
    address: Address = None,
    resume: Resume = False,
) -> None:
    """Run a sweep."""
    from sweeps import api

    _conclude(api.run(config, overrides or (), out=out, address=address, resume=resume))


@app.command(epilog="Example: rbm-sweep resume runs/mine --trials 100")
def resume(
    folder: Folder,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Budgets, resources, or where data now is."),
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="How many in all.")] = None,
    address: Address = None,
) -> None:
    """Finish a sweep that was cut short, or grow one."""
    from sweeps import api

    _conclude(api.resume(folder, overrides or (), trials=trials, address=address))


@app.command(epilog="Example: rbm-sweep train shifter trial.learning_rate=0.1 trial.weight_decay=0")
def train(config: ConfigArgument, overrides: Overrides = None, out: Out = None) -> None:
    """Run one trial, without Ray. With DIR/trials/N as CONFIG, repeat that trial exactly."""
    from sweeps import api

    _conclude(api.train(config, overrides or (), out))


@app.command(epilog="Example: rbm-sweep sync runs/mine --store http://127.0.0.1:5000")
def sync(
    folder: Folder,
    store: Annotated[
        str | None, typer.Option(metavar="URI", help="Default: the one that the folder records.")
    ] = None,
) -> None:
    """Bring MLflow up to date from a sweep folder."""
    from sweeps.console.display import printable
    from sweeps.tracking.syncing import sync_folder

    print(printable(sync_folder(folder, store)))


@app.command(epilog="Example: rbm-sweep results runs/mine runs/other")
def results(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Sweep folders.")],
    as_json: AsJson = False,
) -> None:
    """Show a sweep's leaderboard, also while it runs, or compare several."""
    from sweeps.console.display import plain_console
    from sweeps.folder.sweep_folder import SweepFolder
    from sweeps.results.comparison import print_comparison
    from sweeps.results.leaderboard import LEADERBOARD_ROWS, print_leaderboard, summary

    opened = [SweepFolder.open(folder) for folder in folders]
    if as_json:
        print_json([summary(folder) for folder in opened])
        return
    for folder in opened:
        print_leaderboard(plain_console(), folder, LEADERBOARD_ROWS if opened[1:] else None)
    if opened[1:]:
        print_comparison(plain_console(), opened)


@app.command(epilog="Example: rbm-sweep report runs/mine")
def report(folder: Folder, overrides: DataOverrides = None) -> None:
    """Write DIR/report.html, also while the sweep runs."""
    from sweeps.console.display import short_path
    from sweeps.report.page import report_on

    print(short_path(report_on(folder, overrides or ())))


@app.command(epilog="Example: rbm-sweep inspect mydata.csv data.label=digit")
def inspect(data: DataArgument, overrides: DataOverrides = None, as_json: AsJson = False) -> None:
    """Show how data is read: its rows, units and classes, and what was guessed."""
    from sweeps.planning import inspection

    found = inspection.inspect(data, overrides or ())
    if as_json:
        print_json(found)
    else:
        print(inspection.describe(found))


@app.command(epilog="Example: rbm-sweep init mydata.csv && rbm-sweep run mydata.yaml")
def init(
    data: DataArgument,
    overrides: Overrides = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="A new file. Default: NAME.yaml.")
    ] = None,
) -> None:
    """Write a commented config that suits this data, and show it."""
    from sweeps.console.display import command_line, say, short_path
    from sweeps.planning.starter_file import write_config

    path, text = write_config(data, overrides or (), out)
    print(text, end="")
    say(f"Wrote {short_path(path)}. To run it: {command_line('run', short_path(path))}")


app.command(epilog="Example: rbm-sweep evaluate runs/mine --split valid")(model_commands.evaluate)
app.command(epilog="Example: rbm-sweep sample runs/mine --count 64 --out samples.png")(
    model_commands.sample
)
app.command(epilog="Example: rbm-sweep features runs/mine test.csv --out features.parquet")(
    model_commands.features
)


@app.command("list", epilog="Example: rbm-sweep list")
def list_ready(as_json: AsJson = False) -> None:
    """List the ready sweeps."""
    from sweeps.config.loading import ready_purposes

    if as_json:
        print_json(ready_purposes())
    else:
        print("\n".join(f"{name:<18}{purpose}" for name, purpose in ready_purposes().items()))


@app.command(epilog="Example: rbm-sweep schema > rbm-sweep.schema.json")
def schema() -> None:
    """Print the JSON Schema of a config, for an editor's completion."""
    from sweeps.config.loading import SCHEMA_FILE

    print(SCHEMA_FILE.read_text("utf-8"), end="")


@app.command(epilog="Example: rbm-sweep stopping runs/uncut stop.patience=40")
def stopping(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A sweep with stop.xi=none.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="stop.patience, smoothing or tolerance."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Replay the peak rule on uncut runs, and show what each criterion would have given away."""
    from sweeps.console.display import plain_console
    from sweeps.results.stop_replay import print_replay, replay_folder

    result = replay_folder(folder, overrides or ())
    if as_json:
        print_json(result)
    else:
        print_replay(plain_console(), result)


app.command(epilog="Example: rbm-sweep submit http://127.0.0.1:8265 mine.yaml --detach")(
    cluster_commands.submit
)
app.add_typer(cluster_commands.jobs, name="jobs")

reproduce = typer.Typer(help="Repeat a paper's experiments.", no_args_is_help=True)
app.add_typer(reproduce, name="reproduce")


@reproduce.command(epilog="Example: rbm-sweep reproduce bhattacharyya --quick data.root=~/mnist")
def bhattacharyya(
    overrides: Overrides = None,
    out: Out = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer rows, units and epochs.")] = False,
) -> None:
    """Le Roux et al.: the λ × k table, on MNIST with and without backgrounds."""
    from sweeps.console.display import plain_console
    from sweeps.reproduce import bhattacharyya as paper

    paper.print_findings(plain_console(), paper.reproduce(out, overrides or (), quick))


@reproduce.command(epilog="Example: rbm-sweep reproduce xi --seeds 2 --epochs 10000")
def xi(
    out: Out = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="For each experiment.")] = 10,
    epochs: Annotated[int, typer.Option(min=100, max=10**9, help="For each seed.")] = 50_000,
) -> None:
    """Buchaca et al.: the stopping criteria, on bars and stripes and the shifter."""
    from sweeps.console.display import plain_console
    from sweeps.reproduce import xi as paper

    paper.print_findings(plain_console(), paper.reproduce(out, seeds, epochs))


@app.command(epilog="Example: rbm-sweep ui --port 5001")
def ui(
    store: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Default: MLFLOW_TRACKING_URI, else runs/mlflow.db."),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="A port on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the MLflow UI on this machine."""
    from sweeps.folder.mlflow_store import choose_store
    from sweeps.tracking.ui import HOST, check_can_serve, serve
    from sweeps.tracking.view import newest_link

    chosen = choose_store(store, "--store")
    if chosen is None:
        raise InputError("--store: tracking is set to none. Name a store, such as runs/mlflow.db.")
    if chosen.is_server:
        print(f"This store is a server with a UI of its own: {chosen.public_uri}")
        return
    check_can_serve(chosen, port)
    print("Starting the MLflow UI, which Ctrl-C ends. In some seconds, the newest sweep is at")
    print(f"http://{HOST}:{port}{newest_link(chosen)}", flush=True)
    serve(chosen, port)


def _conclude(sweep: "Sweep") -> None:
    from sweeps.driver.conclusion import print_conclusion

    raise typer.Exit(print_conclusion(sweep))


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # else Python spends a second on memory that is about to go anyway
    with exit_statuses():
        app()
