"""What `submit` and `jobs` do, wherever the Jobs API can be reached: here, or on the head."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sweeps.console.display import CLUSTER_LINE, plain_console, print_table, printable
from sweeps.system.credentials import without_credentials


@dataclass(frozen=True)
class JobAction:
    """One use of `submit` or `jobs`. The fields are sent to the head, so their names must stay.

    Attributes:
        verb: The command.
        target: The cluster, as the user typed it. It is used only in messages.
        job_id: The job to submit, follow or stop.
        detach: Whether to return once the sweep has started.
        as_json: Whether to print the list as JSON.
    """

    verb: Literal["submit", "list", "follow", "stop"]
    target: str
    job_id: str = ""
    detach: bool = False
    as_json: bool = False

    @property
    def how_to_go_on(self) -> str:
        named = shlex.join([without_credentials(self.target), self.job_id])
        return f"Follow it: rbm-sweep jobs follow {named}\nStop it:   rbm-sweep jobs stop {named}"


class Relay:
    """Prints a job's output, in which Ray has merged both streams.

    An "Error: " line, and all that follows it, goes to standard error.
    """

    def __init__(self) -> None:
        self._stream = sys.stdout

    def say(self, line: str) -> None:
        if line.startswith("Error: "):
            self._stream = sys.stderr
        print(printable(line), file=self._stream, flush=True)


def carry_out(action: JobAction, address: str, upload: Path) -> int:
    """Do the action through a Jobs server, print its outcome, and return the exit status.

    Args:
        action: What to do.
        address: The server's http:// address, or "auto" on the head.
        upload: The folder that `pack` filled. Only `submit` reads it.
    """
    from sweeps.submission.jobs import Jobs  # it loads Ray, which a refusal can do without

    jobs, relay = Jobs(address), Relay()
    if action.verb == "list":
        _print_sweeps(jobs.describe(), action.as_json)
        return 0
    if action.verb == "stop":
        has_stopped = jobs.stop(action.job_id)
        folder = next(sweep["folder"] for sweep in jobs.describe() if sweep["id"] == action.job_id)
        relay.say(f"{action.job_id} {'is stopped' if has_stopped else 'had ended already'}.")
        if folder:
            relay.say(f"The trials that ended are kept in {folder}")
            relay.say(
                f"To go on, submit it again with: {shlex.join(['--resume', '--out', folder])}"
            )
        return 0
    if action.verb == "submit":
        jobs.submit(upload)
        relay.say(f"Submitted: {action.job_id}")
    for line in jobs.lines(action.job_id):
        relay.say(line)
        # By this line the data has been read, and the nodes that are there have been probed.
        if action.detach and line.startswith(CLUSTER_LINE):
            if line.startswith(f"{CLUSTER_LINE}no node"):
                relay.say(
                    "It may still be refused, if no node comes or one can't reach the folder."
                )
            relay.say(action.how_to_go_on)
            return 0
    return jobs.exit_status(action.job_id)


def _print_sweeps(sweeps: list[dict[str, object]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(sweeps, indent=2))
    elif not sweeps:
        print("No sweep has been submitted since this cluster's head was started.")
    else:
        rows = [
            [printable("" if cell is None else cell) for cell in sweep.values()] for sweep in sweeps
        ]
        headings = [name.replace("_", " ") for name in sweeps[0]]
        print_table(plain_console(), headings, rows, text_columns={0, 1, 2, 4})
