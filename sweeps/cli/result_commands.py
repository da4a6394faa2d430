"""The commands that show a sweep: `results`, `report` and `stopping`, and `sync` and `ui`."""

from typing import Annotated

import typer

from sweeps.cli.arguments import AsJson, Folder, print_json


def results(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Sweep folders.")],
    as_json: AsJson = False,
) -> None:
    """Show a sweep's leaderboard, or compare several.

    This also works while a sweep runs.
    """
    from sweeps.results import overview

    if as_json:
        print_json(overview.summaries(folders))
    else:
        overview.print_overview(folders)


def report(
    folder: Folder,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="Where the sweep's data is if it has moved, as in data.source=FILE.",
        ),
    ] = None,
) -> None:
    """Write DIR/report.html, even while the sweep runs."""
    from sweeps.console.display import short_path
    from sweeps.report.page import report_on

    print(short_path(report_on(folder, overrides or ())))


def stopping(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="A sweep that was run with stop.xi=none.")
    ],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...", help="Sets stop.patience, stop.smoothing or stop.tolerance."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare the stopping criteria on full-length runs.

    For each criterion, this shows how much likelihood its stop would have lost, and how many of
    the epochs it would have used.
    """
    from sweeps.results.stop_replay import print_replay, replay_folder

    result = replay_folder(folder, overrides or ())
    if as_json:
        print_json(result)
    else:
        print_replay(result)


def sync(
    folder: Folder,
    store: Annotated[
        str | None,
        typer.Option(metavar="URI", help="The MLflow store. Default: the one that the sweep used."),
    ] = None,
) -> None:
    """Bring MLflow up to date from a sweep folder."""
    from sweeps.tracking.syncing import sync_folder

    print(sync_folder(folder, store))


def ui(
    store: Annotated[
        str | None,
        typer.Option(
            metavar="URI",
            help="The MLflow store. Default: MLFLOW_TRACKING_URI, else runs/mlflow.db.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="A port on 127.0.0.1.")] = 5000,
) -> None:
    """Serve the MLflow UI on this machine."""
    from sweeps.tracking.ui import open_ui

    open_ui(store, port)
