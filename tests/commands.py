"""Running the installed command as a user does."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil

COMMAND = str(Path(sys.executable).with_name("rbm-sweep"))
PATIENCE_SECONDS = 240  # against hangs, not a speed target


def rbm_sweep(*arguments, cwd=None, env=None, status=0, wrapper=()):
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


@contextlib.contextmanager
def in_background(*command, cwd, env=None):
    """Its output goes to output.txt, and nothing of it outlives the block."""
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
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


def started_by(leader):
    """The live processes of a background command's session, whoever their parent now is."""
    members = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getsid(process.pid) == leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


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
