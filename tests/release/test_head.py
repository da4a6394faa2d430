"""A head that has been upgraded still serves the release's clients and its compose file."""

import json
import os
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import ray

import sweeps
from tests.release.comparing import differences

pytestmark = pytest.mark.usefixtures("study")

# What the release's client asks a Jobs server to run, in the folder that it uploads.
ENTRYPOINT = "exec python -m sweeps.submission.entry"
# The release's client reads a job's folder and its progress from such lines.
OUTPUT = "Head: head.\nFolder: /srv/study/mine\n[1/2] trial 0: log_likelihood -7.476\n"


class JobsServer(BaseHTTPRequestHandler):
    """Ray's Jobs API, with one job that has succeeded. It runs nothing."""

    def answer(self):
        body, server = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server
        if self.command == "POST":
            server.job |= json.loads(body)
        job, route = server.job, self.path.removeprefix("/api/")
        if route == "version":
            reply = {"version": "4", "ray_version": ray.__version__, "ray_commit": ""}
        elif route.endswith("/logs"):
            reply = {"logs": OUTPUT}
        elif self.command == "POST":
            reply = dict.fromkeys(["job_id", "submission_id"], job["submission_id"])
        else:
            reply = [job] if route == "jobs/" else job
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), JobsServer) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.job = {
            "type": "SUBMISSION",
            "submission_id": "mine-1",
            "entrypoint": ENTRYPOINT,
            "metadata": {"rbm-sweep": "sweep"},
            "status": "SUCCEEDED",
            "start_time": 0,
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def shell(line, cwd=".", **variables):
    """Ray keeps the first token that it reads, so each client gets a process of its own."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"HOME": str(Path.cwd()), "PATH": path, "RAY_AUTH_TOKEN": "any"} | variables
    done = subprocess.run(
        line, shell=True, cwd=cwd, env=env, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_file_that_ray_submit_brings_becomes_a_job(server):
    with zipfile.ZipFile("submitted.pyz") as parcel:
        job_id = json.loads(parcel.read("errand.json"))["job_id"]
    output = shell("python submitted.pyz", RAY_API_SERVER_ADDRESS=server.address)
    assert output.endswith("--- rbm-sweep ends with status 0\n")
    assert server.job["submission_id"] == job_id
    assert Path("rbm-sweep/inputs", job_id, "source/shapes.csv").is_file()


def test_the_job_of_a_release_client_runs():
    """It asks to go on with a sweep that turns out to have ended, so it needs no cluster."""
    shutil.unpack_archive("submitted.pyz", "parcel", "zip")
    folder = Path(shutil.copytree("finished", "rbm-sweep/runs/mine")).resolve()
    output = shell(ENTRYPOINT, cwd="parcel")
    assert output.startswith("Head: ")
    assert (folder / "report.html").is_file()
    assert sweeps.load(folder).assessment == sweeps.load("finished").assessment


def test_a_job_that_the_release_submitted_is_listed_followed_and_stopped(server):
    listed = {
        "id": "mine-1",
        "status": "succeeded",
        "started": "1970-01-01T00:00:00+00:00",
        "trials_ended": 1,
        "folder": "/srv/study/mine",
    }
    assert not differences(
        [listed], json.loads(shell(f"rbm-sweep jobs list {server.address} --json"))
    )
    assert shell(f"rbm-sweep jobs follow {server.address} mine-1") == OUTPUT
    assert "/srv/study/mine" in shell(f"rbm-sweep jobs stop {server.address} mine-1")


def test_submit_asks_for_what_a_head_of_the_release_can_run(server):
    server.job |= {"entrypoint": None, "metadata": None}
    shell(f"rbm-sweep submit {server.address} finished.yaml seed=1 --out mine --detach")
    assert server.job["entrypoint"] == ENTRYPOINT
    assert "rbm-sweep" in server.job["metadata"]


def test_the_compose_files_first_step_makes_its_secrets():
    shell("mkdir ray db && python -m sweeps.submission.first_use ray db")
    assert Path("ray/token").read_text()
    assert Path("db/pgpass").read_text() == f"*:*:*:*:{Path('db/password').read_text()}"
