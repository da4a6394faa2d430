"""Has the installed release write the fixtures that later releases must still open.

    .venv/bin/python -m tests.release.write_fixtures tests/fixtures/release-2

Stored sweeps name their folder and their host. So this runs in Linux namespaces of its own, with an
empty /srv, a neutral host name and no network but loopback. Never write a release's folder twice.
"""

import contextlib
import fcntl
import json
import os
import pickle
import shutil
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import yaml

STUDY = Path("/srv/study")
COMMAND = str(Path(sys.executable).with_name("rbm-sweep"))
# These are large, or name the machine, and a sweep opens without them.
LEFT_OUT = shutil.ignore_patterns("sweep.log", "report.html")
DATA = {"source": "shapes.csv", "label": "shape", "id": "case", "one_hot": ["colour"]}
CONFIGS = {
    "finished": {
        "data": DATA,
        "tags": {"owner": "release"},
        "trial": {
            "hidden_units": 6,
            "lambda": {"low": 0.05, "high": 0.5, "log": True},
            "k": [3, 5],
            "learning_rate": {"low": 0.05, "high": 0.3, "log": True},
        },
        "stop": {"max_epochs": 60, "every": 10},
        "search": {"trials": 2, "concurrency": 1, "rerun": {"top": 1, "seeds": 1}},
    },
    "stack": {
        "data": DATA | {"through": "finished"},
        "trial": {"hidden_units": 4, "learning_rate": 0.3},
        "stop": {"max_epochs": 60, "every": 10, "xi": "none"},
        "search": {"trials": 1},
        "tracking": {"uri": "none"},
    },
    # Its settings put chains, momentum, an average and particles into the saved state.
    "interrupted": {
        "data": DATA | {"label": "none", "drop": ["shape"]},
        "trial": {
            "hidden_units": 6,
            "learning_rate": {"low": 0.001, "high": 0.002},
            "sampler": "pcd",
            "momentum": 0.5,
            "averaging": 100,
        },
        "stop": {"max_epochs": 60_000, "every": 2000, "patience": 100, "estimator": "particles"},
        "search": {"trials": 2, "concurrency": 1},
        "tracking": {"uri": "none"},
    },
}


def write_data():
    """Three noisy patterns of twelve pixels, which are 0 or 255, and a column of categories."""
    random = np.random.default_rng(0)
    classes = random.integers(3, size=200)
    pixels = (np.arange(12) // 4 == classes[:, None]) ^ (random.random((200, 12)) < 0.15)
    rows = pd.DataFrame(255 * pixels, columns=[f"pixel_{letter}" for letter in "abcdefghijkl"])
    rows.insert(0, "case", [f"case-{n}" for n in range(200)])
    rows["colour"] = random.choice(["red", "green", "blue"], 200)
    rows["shape"] = np.array(["top", "middle", "bottom"])[classes]
    rows.to_csv("shapes.csv", index=False)
    return rows


def kill_in_the_second_trial():
    command = subprocess.Popen([COMMAND, "run", "interrupted.yaml", "--out", "interrupted"])

    def wait_for(name):
        while not Path("interrupted/trials/1", name).exists():
            assert command.poll() is None, "The sweep ended too soon. Raise its stop.max_epochs."
            time.sleep(0.01)

    # A state is saved after five seconds. A pause lets them pass, so the trial can be short.
    wait_for("trial.json")
    time.sleep(1)
    processes = [psutil.Process(command.pid), *psutil.Process(command.pid).children(recursive=True)]
    workers = [each for each in processes if each.name().startswith("ray::")]
    for worker in workers:
        worker.suspend()
    time.sleep(5)
    for worker in workers:
        worker.resume()
    wait_for("state.safetensors")
    wait_for("curve.parquet")
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    command.wait()
    record = json.loads(Path("interrupted/trials/1/trial.json").read_text())
    assert record["status"] == "unfinished"


def keep_what_submit_sends(kept):
    """The client hands one file to `ray submit`. It is taken from there, and goes nowhere."""
    from sweeps.cli import main

    def take(arguments, **_):
        shutil.copyfile(arguments[-1], kept)
        raise SystemExit

    Path("cluster.yaml").touch()
    arguments = ["cluster.yaml", "finished.yaml", "tracking.uri=none", "--out", "mine", "--resume"]
    with (
        mock.patch("sys.argv", ["rbm-sweep", "submit", *arguments]),
        mock.patch("subprocess.Popen", take),
        contextlib.suppress(SystemExit),
    ):
        main()


def write(out):
    from rbm_core import RBM

    rows = write_data()
    for name, config in CONFIGS.items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump({"name": name} | config))
    for name in ("finished", "stack"):
        subprocess.run([COMMAND, "run", f"{name}.yaml", "--out", name], check=True)
    kill_in_the_second_trial()
    out.mkdir()
    for name in CONFIGS:
        shutil.copytree(name, out / name, ignore=LEFT_OUT)
        shutil.copy(f"{name}.yaml", out)
    shutil.copy("shapes.csv", out)
    (description,) = Path("runs").rglob("MLmodel")
    shutil.copytree(description.parent, out / "logged-model")
    estimator = RBM(4, n_iter=20, random_state=0).fit(rows.filter(like="pixel").to_numpy() / 255)
    (out / "estimator.pickle").write_bytes(pickle.dumps(estimator))
    keep_what_submit_sends(out / "submitted.pyz")


def main():
    out = Path(sys.argv[1]).resolve()
    assert not out.exists(), f"{out} is there already."
    if sys.argv[2:] != ["--inside"]:
        apart = ["unshare", "--map-root-user", "--mount", "--uts", "--net"]
        os.execvp("unshare", [*apart, sys.executable, __file__, str(out), "--inside"])
    socket.sethostname("localhost")
    # This is `ip link set lo up`.
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 0x49))
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", STUDY.parent], check=True)
    STUDY.mkdir()
    os.chdir(STUDY)
    write(out)


if __name__ == "__main__":
    main()
