"""The `rbm-sweep` command. Each subcommand imports what it needs, so that the rest are quick."""

import io
import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rbm_core.effort import THOROUGH, Effort
from rbm_core.errors import InputError
from sweeps.arguments import (
    Address,
    AsJson,
    ConfigArgument,
    DataArgument,
    DataOverrides,
    Folder,
    Out,
    Overrides,
    Resume,
)
from sweeps.process_state import ENDING_SIGNALS
from sweeps.storage import full_disk
from sweeps.submission import commands as cluster_commands

if TYPE_CHECKING:
    from sweeps.results import Sweep

FAILURE, BAD_INPUT, INTERRUPTED = 1, 2, 130
LEADERBOARD_ROWS = 10

app = typer.Typer(
    help="Hyperparameter sweeps for Restricted Boltzmann Machines. Try: rbm-sweep run digits",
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
    from sweeps.display import printable
    from sweeps.tracking.syncing import sync_folder

    print(printable(sync_folder(folder, store)))


@app.command()
def results(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Sweep folders.")],
    as_json: AsJson = False,
) -> None:
    """Show a sweep's leaderboard, also while it runs."""
    from sweeps.display import plain_console
    from sweeps.folder import SweepFolder
    from sweeps.leaderboard import print_leaderboard, summary

    opened = [SweepFolder.open(folder) for folder in folders]
    if as_json:
        _print_json([summary(folder) for folder in opened])
        return
    for folder in opened:
        print_leaderboard(plain_console(), folder)


@app.command(epilog="Example: rbm-sweep inspect mydata.csv data.label=digit")
def inspect(data: DataArgument, overrides: DataOverrides = None, as_json: AsJson = False) -> None:
    """Show how data is read: its rows, units and classes, and what was guessed."""
    from sweeps import inspection

    found = inspection.inspect(data, overrides or ())
    if as_json:
        _print_json(found)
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
    from sweeps.display import command_line, say, short_path
    from sweeps.starter_file import write_config

    path, text = write_config(data, overrides or (), out)
    print(text, end="")
    say(f"Wrote {short_path(path)}. To run it: {command_line('run', short_path(path))}")


@app.command(epilog="Example: rbm-sweep evaluate runs/mine/best/model.safetensors test.csv")
def evaluate(
    model: Annotated[
        str,
        typer.Argument(metavar="MODEL", help="A .safetensors or .npz model, or a sweep folder."),
    ],
    data: DataArgument,
    overrides: DataOverrides = None,
    method: Annotated[
        Literal["auto", "exact", "ais", "reverse_ais"],
        typer.Option(help="auto is exact for a small model, else AIS checked by reverse AIS."),
    ] = "auto",
    chains: Annotated[int, typer.Option(min=16, max=1_000_000, help="For AIS.")] = THOROUGH.chains,
    steps: Annotated[int, typer.Option(min=1, max=10_000_000, help="For AIS.")] = THOROUGH.steps,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the model's own, or 0.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give a model's mean log-likelihood over all the rows of DATA."""
    from sweeps import evaluation

    request = evaluation.Request(method, Effort(chains, steps), seed)
    result = evaluation.evaluate(model, data, overrides or (), request)
    if as_json:
        _print_json(result)
    else:
        print(evaluation.describe(result))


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
    from sweeps.display import plain_console
    from sweeps.stopping import print_replay, replay_folder

    result = replay_folder(folder, overrides or ())
    if as_json:
        _print_json(result)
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
    from sweeps.display import plain_console
    from sweeps.reproduce import bhattacharyya as paper

    paper.print_findings(plain_console(), paper.reproduce(out, overrides or (), quick))


@reproduce.command(epilog="Example: rbm-sweep reproduce xi --seeds 2 --epochs 10000")
def xi(
    out: Out = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="For each experiment.")] = 10,
    epochs: Annotated[int, typer.Option(min=100, max=10**9, help="For each seed.")] = 50_000,
) -> None:
    """Buchaca et al.: the stopping criteria, on bars and stripes and the shifter."""
    from sweeps.display import plain_console
    from sweeps.reproduce import xi as paper

    paper.print_findings(plain_console(), paper.reproduce(out, seeds, epochs))


@app.command()
def ui(
    store: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Default: MLFLOW_TRACKING_URI, else runs/mlflow.db."),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="A port on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the MLflow UI on this machine."""
    from sweeps.tracking.store import choose_store
    from sweeps.tracking.ui import HOST, check_can_serve, serve

    chosen = choose_store(store, "--store")
    if chosen is None:
        raise InputError("--store: tracking is set to none. Name a store, such as runs/mlflow.db.")
    if chosen.is_server:
        print(f"This store is a server with a UI of its own: {chosen.public_uri}")
        return
    check_can_serve(chosen, port)
    print(f"Starting the MLflow UI at http://{HOST}:{port}. Ctrl-C ends it.", flush=True)
    serve(chosen, port)


def _print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def _conclude(sweep: "Sweep") -> None:
    from sweeps.display import plain_console, printable, short_path
    from sweeps.leaderboard import print_leaderboard
    from sweeps.results import folder_of
    from sweeps.tracking.store import Store
    from sweeps.tracking.ui import how_to_open

    console, folder = plain_console(), folder_of(sweep)
    print_leaderboard(console, folder, LEADERBOARD_ROWS)
    manifest = folder.read_manifest()
    if manifest.get("mlflow_run_id") and manifest["mlflow_uri"]:
        console.print(f"MLflow UI:  {printable(how_to_open(Store(manifest['mlflow_uri'])))}")
    ending = folder.read_ending()
    if sweep.best_trial_id is not None and ending != "failures":
        return
    fault = "trials keep failing" if ending == "failures" else "no trial gave a usable model"
    if failures := [record.error for record in folder.read_records() if record.error]:
        cause = f"{failures[-1]}. See {short_path(folder.log)}."
    elif ending == "max_time":
        cause = "None finished within search.max_time. Raise it, and resume."
    else:
        cause = "Training diverged. Lower trial.learning_rate, trial.lambda or trial.momentum."
    _complain(f"{fault}. {cause}")
    raise typer.Exit(FAILURE)


def _complain(message: object) -> None:
    from sweeps.credentials import without_evident_secrets
    from sweeps.display import printable

    print(f"Error: {printable(without_evident_secrets(str(message)))}", file=sys.stderr)


@contextmanager
def exit_statuses() -> Iterator[None]:
    # A scheduler's SIGTERM and a closed terminal get the same orderly end as Ctrl-C.
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup has its own wish
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # λ and ξ, in a locale without them
    try:
        yield
    except InputError as error:
        _complain(error)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        _complain(f"{error}. {full_disk.FIX}" if full_disk.is_full_disk(error) else error)
        sys.exit(FAILURE)


def main() -> None:
    with exit_statuses():
        app()
