"""The commands for sweeps on a cluster: `submit`, and those under `jobs`."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import typer

from rbm_core.errors import InputError
from sweeps.cli.arguments import AsJson, ConfigArgument, Overrides, Resume
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import typed_path

Target = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="The cluster: the file that `ray up` was given, its Ray dashboard's http:// address, "
        "or auto when you are on its head node.",
    ),
]
JobId = Annotated[
    str, typer.Argument(metavar="ID", help="A job's id, as `submit` and `jobs list` print it.")
]

jobs = typer.Typer(help="List, follow and stop the sweeps on a cluster.", no_args_is_help=True)


def submit(
    target: Target,
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="A new folder on the cluster, or an s3:// URI. Default: NAME-ID, where the "
            "cluster keeps its sweeps.",
        ),
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return once the sweep has started.")
    ] = False,
    resume: Resume = False,
) -> None:
    """Run a sweep on a cluster.

    Its config and local data are uploaded. The sweep goes on even if this command ends.
    """
    from sweeps.submission.upload import pack

    _cluster_file(target)  # a bad TARGET is refused before any data is copied
    with _empty_upload() as upload:
        submission = pack(config, overrides or (), out, upload, resume)
        _dispatch("submit", target, upload, submission.job_id, detach=detach)


@jobs.command("list")
def list_sweeps(target: Target, as_json: AsJson = False) -> None:
    """Show the sweeps that were submitted since the cluster's head node started."""
    with _empty_upload() as upload:
        _dispatch("list", target, upload, as_json=as_json)


@jobs.command()
def follow(target: Target, job_id: JobId) -> None:
    """Show a sweep's output until it ends, and exit with its status. Ctrl-C leaves it running."""
    with _empty_upload() as upload:
        _dispatch("follow", target, upload, job_id)


@jobs.command()
def stop(target: Target, job_id: JobId) -> None:
    """End a sweep as Ctrl-C would. `submit --resume` continues it."""
    with _empty_upload() as upload:
        _dispatch("stop", target, upload, job_id)


@contextmanager
def _empty_upload() -> Iterator[Path]:
    """Make a temporary folder for the files that are sent to the cluster."""
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        yield Path(scratch)


def _cluster_file(target: str) -> Path | None:
    """Return TARGET as a file for `ray up`, or None if it names a server of Ray's Jobs API."""
    if target == "auto" or target.startswith(("http://", "https://")):
        return None
    if not typed_path(target).is_file():
        raise InputError(
            f"TARGET: {without_credentials(target)} is neither a file nor an http:// address. Give "
            "the file that `ray up` was given, or the dashboard, as in http://127.0.0.1:8265."
        )
    return typed_path(target).absolute()


def _dispatch(
    verb: Literal["submit", "list", "follow", "stop"],
    target: str,
    upload: Path,
    job_id: str = "",
    *,
    detach: bool = False,
    as_json: bool = False,
) -> NoReturn:
    """Carry out an action over SSH or through the Jobs API, and exit with its status."""
    from sweeps.submission.actions import JobAction, carry_out
    from sweeps.submission.launcher import send

    action = JobAction(verb, target, job_id, detach, as_json)
    try:
        if cluster_file := _cluster_file(target):
            status = send(action, cluster_file, upload)
        else:
            status = carry_out(action, target, upload)
    except KeyboardInterrupt:
        if verb in ("submit", "follow"):
            print(
                f"\nIf it has started, the sweep goes on.\n{action.how_to_go_on}", file=sys.stderr
            )
        raise
    raise typer.Exit(status)
