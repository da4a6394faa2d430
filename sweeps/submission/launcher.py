"""Doing a `JobAction` on the head of a cluster that `ray up` started, through `ray submit`.

`ray submit` copies one file, lets the remote shell expand its arguments, and turns every failure
into status 1. So the action is one zip file that Python can run, and it reports its own status.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import asdict
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.cluster.probe import INSTALL_FIX
from sweeps.console.exit_status import exit_statuses
from sweeps.folder.new_folder import new_sweep_id
from sweeps.submission.actions import JobAction, Relay, carry_out
from sweeps.submission.upload import INPUTS, Submission, kept_inputs

# Heads of other releases read this file's name, and MAIN calls their `receive`, so both must stay.
ACTION_FILE = "errand.json"
# These lines tell the action's output from that of `ray submit` around it.
BEGINS, ENDS = "--- rbm-sweep begins", "--- rbm-sweep ends with status "
RAY_LINES_SHOWN = 15
TERMINAL_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
MAIN = f"""\
import os, sys
print({BEGINS!r}, flush=True)
try:
    from sweeps.submission.launcher import receive
except ImportError as error:
    print("Error: TARGET: the head can't run rbm-sweep (%s)." % error, {INSTALL_FIX!r})
    os.remove(sys.argv[0])
    status = 2
else:
    status = receive(sys.argv[0])
print({ENDS!r} + str(status), flush=True)
"""


def send(action: JobAction, cluster_file: Path, upload: Path) -> int:
    """Zip the action and its upload, run that on the head, and return its exit status."""
    (upload / ACTION_FILE).write_text(json.dumps(asdict(action)))
    (upload / "__main__.py").write_text(MAIN)
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        script = Path(scratch) / f"rbm-sweep-{new_sweep_id()}.pyz"
        script.touch(0o600)  # a URI in it may hold a password
        with zipfile.ZipFile(script, "w", strict_timestamps=False) as archive:
            for path in upload.rglob("*"):
                archive.write(path, path.relative_to(upload))
        ray_submit = [sys.executable, "-m", "ray.scripts.scripts", "submit", cluster_file, script]
        with subprocess.Popen(
            list(map(str, ray_submit)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that its ssh ends with it
        ) as process:
            try:
                return _relay(process, action)
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGTERM)


def _relay(process: "subprocess.Popen[str]", action: JobAction) -> int:
    """Print what the action prints between the two markers, and return the status in the last."""
    assert process.stdout is not None
    lines = (TERMINAL_ESCAPE.sub("", line.rstrip("\n")) for line in process.stdout)
    ray_lines, relay = [], Relay()
    for line in lines:
        if line.endswith(BEGINS):
            break
        ray_lines.append(line)
    else:
        raise InputError(
            "TARGET: `ray submit` did not reach the head. Check the file and the network. `ray up` "
            "starts the cluster, but ends any sweep that is running: if one may be, log in to the "
            "head, and give auto as TARGET. Ray said:\n" + "\n".join(ray_lines[-RAY_LINES_SHOWN:])
        )
    for line in lines:
        if line.startswith(ENDS):
            return int(line.removeprefix(ENDS))
        relay.say(line)
    going_on = f" The sweep goes on.\n{action.how_to_go_on}" if action.job_id else ""
    raise ConnectionError(f"the connection to the head was lost.{going_on}")


def receive(script: str) -> int:
    """On the head: unpack the zip file that `send` made, do its action, and return the status."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        with exit_statuses(), tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
            upload = Path(scratch)
            with zipfile.ZipFile(script) as archive:
                Path(script).unlink()
                archive.extractall(upload)
            if (upload / INPUTS).exists():
                # The data goes straight to its place, so the Jobs API's size limit doesn't apply.
                kept = kept_inputs(Submission.read(upload))
                kept.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(upload / INPUTS, kept)
            action = JobAction(**json.loads((upload / ACTION_FILE).read_text()))
            return carry_out(action, "auto", upload)
    except SystemExit as ending:
        return int(ending.code or 0)
