"""Running the installed command as a user does."""

import contextlib
import io
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

COMMAND = str(Path(sys.executable).with_name("rbm-sweep"))
PATIENCE_SECONDS = 240  # against hangs, not a speed target


def rbm_sweep(*arguments, cwd=None, env=None, status=0, wrapper=()):
    """Run the command in a new process, and check its exit status."""
    result = subprocess.run(
        [*wrapper, COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def rbm_sweep_here(*arguments, status=0):
    """Run the command in this process, which saves the seconds that its imports take.

    Use `rbm_sweep` where the process matters: its imports, environment, signals or children.
    """
    # Imported here, since tests/release also uses this module with an earlier release's packages.
    from sweeps.cli.commands import app
    from sweeps.console.exit_status import exit_statuses
    from sweeps.system.process_state import signal_handlers_kept

    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        signal_handlers_kept(defer=False),
        pytest.raises(SystemExit) as ending,
        exit_statuses(),
    ):
        app(list(map(str, arguments)), prog_name="rbm-sweep")
    result = SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue())
    assert (ending.value.code or 0) == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


@contextlib.contextmanager
def in_background(*command, cwd, env=None):
    """Start a command, with its output in output.txt. None of its processes outlives the block."""
    with (Path(cwd) / "output.txt").open("a") as output:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | (env or {}),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        for member in started_by(process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def eventually(look):
    """Call `look` until it returns a true value, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        started = time.thread_time()
        if found := look():
            return found
        assert time.monotonic() < deadline, "it never happened"
        # A costly look is repeated less often, to leave the cores to what is waited for.
        cost = time.thread_time() - started
        time.sleep(min(0.1 + 5 * cost, 0.5))


def started_by(leader):
    """The live processes of a background command's session, whoever their parent now is."""
    members = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getsid(process.pid) == leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def before_the_results(output):
    """What a sweep printed as it ran. Warnings of a short sweep's poor model come after that."""
    running, found, _ = output.partition(", ranked by ")
    assert found
    return running


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(url):
    """The page, or None while nothing answers."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return response.read().decode()
    except OSError:
        return None
