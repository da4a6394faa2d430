"""The shipped cluster file, through the real `ray up` and `ray submit`, on two hosts with sshd."""

import json
import re
import signal
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import numpy as np
import pytest

import sweeps
from tests.builders import labelled_frame
from tests.cluster.hosts import CHECKOUT, HOME, require
from tests.cluster.tracking import HEADS_STORE, runs_of
from tests.commands import eventually
from tests.pace import epochs_lasting

CLUSTER = f"{HOME}/my cluster.yaml"
NO_COMPILING = "resources.kernels=false"  # each host has a fresh install
SSHD = [
    *("-D", "-e", "-f", "/dev/null", "-h", f"{HOME}/.ssh/host"),
    *(
        "-o",
        "SetEnv=RAY_worker_niceness=0",
        "-o",
        "StrictModes=no",
        "-o",
        "UsePAM=no",
        "-o",
        "PasswordAuthentication=no",
    ),
]


def prepare_node(host, keys):
    """Its venv borrows the dependencies, so the file's own pip command needs no network."""
    ssh, venv = host.home / ".ssh", f"{HOME}/rbm-sweep/venv"
    ssh.mkdir()
    (ssh / "authorized_keys").write_text((keys / "key.pub").read_text())
    host.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", f"{HOME}/.ssh/host")
    host.run(sys.executable, "-m", "venv", "--without-pip", venv)
    [packages] = host.home.glob("rbm-sweep/venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    ray = host.home / "rbm-sweep/venv/bin/ray"
    ray.write_text(f"#!{venv}/bin/python\nfrom ray.scripts.scripts import main\nmain()\n")
    ray.chmod(0o755)
    (host.home / ".pip").mkdir()
    (host.home / ".pip/pip.conf").write_text("[install]\nno-index=true\nno-build-isolation=false\n")
    host.run("mkdir", "/run/sshd")
    host.start("/usr/sbin/sshd", *SSHD)
    eventually(lambda: host.reaches(host.ip, 22))


@pytest.fixture(scope="module")
def cluster(network):
    require("sshd", "ssh", "rsync")
    (shared := network.folder / "shared").mkdir()
    head, worker = (network.add(name, [(shared, "/mnt/shared")]) for name in ("head", "worker"))
    laptop = network.add("laptop")
    (keys := laptop.home / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "key"], check=True)
    for node in head, worker:
        prepare_node(node, keys)
    text = (CHECKOUT / "tune_configs/clusters/ssh.yaml").read_text()
    filled = {"HEAD_IP": head.ip, "WORKER_IP": worker.ip, "USER": "root", "KEY": "key"}
    for blank, value in (filled | {"SHARED_FOLDER": "/mnt/shared"}).items():
        text = re.sub(rf"\b{blank}\b", value, text)
    # Two slots each, whatever the machine under them has.
    text = text.replace("ray start ", "ray start --num-cpus=2 ")
    (laptop.home / "my cluster.yaml").write_text(text)
    laptop.run("ray", "up", "--yes", CLUSTER, cwd=CHECKOUT)
    eventually(lambda: worker.reaches(worker.ip, 52365))  # its Ray agent
    return SimpleNamespace(laptop=laptop, head=head, worker=worker, shared=shared)


def test_a_plain_ray_submit_runs_trials_on_both_hosts(cluster):
    entry = CHECKOUT / "tune_configs/clusters/entry.py"
    arguments = ["bars_and_stripes", "search.trials=8", "stop.max_epochs=3000", NO_COMPILING]
    output = cluster.laptop.run("ray", "submit", CLUSTER, entry, "--", *arguments, cwd=CHECKOUT)
    [folder] = cluster.shared.glob("bars_and_stripes-*")
    assert f"Folder: /mnt/shared/{folder.name}" in output.stdout
    assert f"MLflow: {HEADS_STORE}" in output.stdout
    trials = sweeps.load(folder).trials
    assert list(trials.status) == ["finished"] * 8
    assert set(trials.host) == {"head", "worker"}
    parent, children = runs_of(cluster.head, "bars_and_stripes")
    assert {run["status"] for run in (parent, *children)} == {"FINISHED"}
    assert [run["tags"]["trial_host"] for run in children] == list(trials.host)
    assert all(run["epochs"] for run in children)


def test_submit_carries_the_config_its_data_and_awkward_overrides(cluster):
    (own := cluster.laptop.home / "my $tudy").mkdir()
    labelled_frame(150).to_csv(own / "rows `id`.csv", index=False)
    (own / "a.yaml").write_text("data: {source: rows `id`.csv}\ntrial: {lambda: [0.1, 1]}\n")
    note = """two words; $HOME $(touch /tmp/ran) "it's" λ *"""
    overrides = [f"tags.note={note}", "search.trials=2", "stop.max_epochs=5", NO_COMPILING]
    command = ["rbm-sweep", "submit", CLUSTER, "my $tudy/a.yaml", "trial.hidden_units=8"]
    output = cluster.laptop.run(*command, *overrides, "name=mine", "--out", "a $b")
    assert "mine: 2 of 2 trials" in output.stdout
    assert "Warning" not in output.stdout + output.stderr
    assert sweeps.load(cluster.shared / "a $b").assessment["winner"]["test_error"]
    assert runs_of(cluster.head, "mine")[0]["tags"]["note"] == note
    assert not (cluster.head.folder / "tmp/ran").exists()
    [kept] = cluster.head.home.glob("rbm-sweep/inputs/mine-*/source/*")
    assert kept.read_bytes() == (own / "rows `id`.csv").read_bytes()
    assert str(kept.relative_to(cluster.head.home)) in " ".join(
        (cluster.shared / "a $b/sweep.yaml").read_text().split()
    )
    assert not list(cluster.head.home.glob("*.pyz"))
    assert not list(cluster.worker.folder.rglob("order.yaml"))


def test_a_folder_that_a_worker_cannot_see_is_refused_before_any_trial(cluster):
    command = ["rbm-sweep", "submit", CLUSTER, "shifter", "--out", f"{HOME}/private"]
    message = cluster.laptop.run(*command, status=2).stderr
    assert f"Error: the node worker can't see {HOME}/private. Set --out" in message
    assert not (cluster.head.home / "private").exists()


def test_a_sweep_outlives_its_laptop_and_a_worker(cluster):
    laptop, folder = cluster.laptop, cluster.shared / "long"
    epochs = epochs_lasting(12, kernels=False)
    every = epochs // 80
    long = ["stop.xi=none", f"stop.max_epochs={epochs}", f"stop.every={every}", "search.trials=4"]
    arguments = [CLUSTER, "bars_and_stripes", "name=long", *long, NO_COMPILING, "--out", "long"]
    attached = laptop.start("rbm-sweep", "submit", *arguments)
    eventually(lambda: "Cluster: 2 nodes, and up to 4" in attached.output.read_text())
    laptop.signal(attached, signal.SIGHUP)
    eventually(lambda: "jobs follow" in attached.output.read_text())

    def saved_on_the_worker():
        trials = sweeps.load(folder).trials.query("host == 'worker'").trial_id.tolist()
        saved = [n for n in trials if (folder / f"trials/{n}/state.safetensors").exists()]
        return len(saved) == 2 and saved

    moved = eventually(saved_on_the_worker)
    cluster.worker.kill()
    *_, job = json.loads(laptop.run("rbm-sweep", "jobs", "list", CLUSTER, "--json").stdout)
    assert (job["status"], job["folder"]) == ("running", "/mnt/shared/long")
    output = laptop.run("rbm-sweep", "jobs", "follow", CLUSTER, job["id"]).stdout
    assert "Cluster: 1 node, and up to 2" in output
    sweep = sweeps.load(folder)
    assert list(sweep.trials.status) == ["finished"] * 4
    assert set(sweep.trials.host) == {"head"}
    assert sweep.trials.query("restored_epoch > 0").trial_id.tolist() == moved
    for _, curve in sweep.curves.groupby("trial_id"):
        np.testing.assert_array_equal(curve.epoch, range(0, epochs + 1, every))
    _, children = runs_of(cluster.head, "long")
    assert [run["status"] for run in children] == ["FINISHED"] * 4
    for run in children:
        assert len(set(run["epochs"])) == len(run["epochs"]) > 20
