"""The commands `submit` and `jobs`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from rbm_core.errors import InputError
from sweeps.cli.arguments import AsJson, ConfigArgument, Overrides, Resume
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import typed_path

if TYPE_CHECKING:
    from sweeps.submission.actions import JobAction

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="A cluster file for `ray up`, a Ray dashboard's http:// address, or auto on a head.",
    ),
]
JobId = Annotated[str, typer.Argument(metavar="ID", help="As `submit` and `jobs list` print it.")]

jobs = typer.Typer(help="List, follow and stop the sweeps on a cluster.", no_args_is_help=True)


def submit(
    target: Target,
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="On the cluster, or s3://. Default: NAME-ID in its runs."),
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Return once it has started.")] = False,
    resume: Resume = False,
) -> None:
    """Run a sweep on a cluster, with its config and local data. It outlives this command."""
    from sweeps.submission.actions import JobAction
    from sweeps.submission.upload import pack

    _cluster_file(target)
    with _empty_upload() as upload:
        order = pack(config, overrides or (), out, upload, resume)
        _dispatch(JobAction("submit", target, order.job_id, detach), upload)


@jobs.command("list")
def list_sweeps(target: Target, as_json: AsJson = False) -> None:
    """Show the sweeps that were submitted since the head was started."""
    from sweeps.submission.actions import JobAction

    with _empty_upload() as upload:
        _dispatch(JobAction("list", target, as_json=as_json), upload)


@jobs.command()
def follow(target: Target, job_id: JobId) -> None:
    """Show a sweep's output until it ends, and exit with its status. Ctrl-C leaves it running."""
    from sweeps.submission.actions import JobAction

    with _empty_upload() as upload:
        _dispatch(JobAction("follow", target, job_id), upload)


@jobs.command()
def stop(target: Target, job_id: JobId) -> None:
    """End a sweep as Ctrl-C would. `submit --resume` goes on with it."""
    from sweeps.submission.actions import JobAction

    with _empty_upload() as upload:
        _dispatch(JobAction("stop", target, job_id), upload)


@contextmanager
def _empty_upload() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        yield Path(scratch)


def _cluster_file(target: str) -> Path | None:
    """None where TARGET is a Jobs server."""
    if target == "auto" or target.startswith(("http://", "https://")):
        return None
    if not typed_path(target).is_file():
        raise InputError(
            f"TARGET: {without_credentials(target)} is neither a file nor an http:// address. Give "
            "the file that `ray up` was given, or the dashboard, as in http://127.0.0.1:8265."
        )
    return typed_path(target).absolute()


def _dispatch(action: "JobAction", upload: Path) -> NoReturn:
    from sweeps.submission.actions import carry_out
    from sweeps.submission.launcher import send

    try:
        if cluster_file := _cluster_file(action.target):
            status = send(action, cluster_file, upload)
        else:
            status = carry_out(action, action.target, upload)
    except KeyboardInterrupt:
        if action.verb in ("submit", "follow"):
            print(
                f"\nIf it has started, the sweep goes on.\n{action.how_to_go_on}", file=sys.stderr
            )
        raise
    raise typer.Exit(status)
