"""The shipped cluster file, through the real `ray up` and `ray submit`, on two hosts with sshd."""

import json
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import numpy as np
import pytest

import sweeps
from tests.builders import labelled_frame
from tests.cluster.hosts import CHECKOUT, HOME, RAY_AGENT_PORT, require
from tests.cluster.tracking import HEADS_STORE, runs_on
from tests.commands import before_the_results, eventually
from tests.pace import epochs_lasting

CLUSTER, CLONE = f"{HOME}/my cluster.yaml", f"{HOME}/clone"
NO_COMPILING = "resources.kernels=false"  # each node has a fresh install, with no compiled kernels
SSHD = [
    *("/usr/sbin/sshd", "-D", "-e", "-f", "/dev/null", "-h", f"{HOME}/.ssh/host"),
    *("-o", "StrictModes=no", "-o", "UsePAM=no", "-o", "PasswordAuthentication=no"),
]


def prepare_node(host, keys):
    """Start sshd on the host, and make the venv that the cluster file installs into.

    That venv sees this one's packages, so the file's own pip command needs no network.
    """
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
    host.start(*SSHD)
    host.wait_for_port(22)


def copy_checkout(clone):
    """Copy it with an almost empty venv, as `ray up` hashes even the files that it won't send."""
    shutil.copytree(CHECKOUT, clone, ignore=shutil.ignore_patterns(".*", "runs", "__pycache__"))
    (clone / ".venv").mkdir()
    (clone / ".venv/pyvenv.cfg").touch()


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
    # One slot on the head and two on the worker, however many cores this machine has.
    text = text.replace("ray start --head", "ray start --num-cpus=1 --head")
    text = text.replace("ray start --address", "ray start --num-cpus=2 --address")
    (laptop.home / "my cluster.yaml").write_text(text)
    copy_checkout(laptop.home / "clone")
    laptop.run("ray", "up", "--yes", CLUSTER, cwd=CLONE)
    for node in head, worker:
        node.wait_for_port(RAY_AGENT_PORT)
    return SimpleNamespace(laptop=laptop, head=head, worker=worker, shared=shared)


def test_the_source_is_sent_without_the_venv(cluster):
    for node in cluster.head, cluster.worker:
        sent = {path.name for path in (node.home / "rbm-sweep/source").iterdir()}
        assert "pyproject.toml" in sent
        assert ".venv" not in sent


def test_a_plain_ray_submit_runs_trials_on_both_hosts(cluster):
    entry = "tune_configs/clusters/entry.py"
    arguments = ["bars_and_stripes", "search.trials=6", "stop.max_epochs=1000", NO_COMPILING]
    output = cluster.laptop.run("ray", "submit", CLUSTER, entry, "--", *arguments, cwd=CLONE)
    [folder] = cluster.shared.glob("bars_and_stripes-*")
    assert f"Folder: /mnt/shared/{folder.name}" in output.stdout
    assert f"MLflow: sqlite:///{HOME}/{HEADS_STORE}" in output.stdout
    trials = sweeps.load(folder).trials
    assert list(trials.status) == ["finished"] * 6
    assert set(trials.host) == {"head", "worker"}
    parent, children = runs_on(cluster.head, "bars_and_stripes")
    assert {run["status"] for run in (parent, *children)} == {"FINISHED"}
    assert [run["tags"]["trial_host"] for run in children] == list(trials.host)
    assert all(run["epochs"] for run in children)


def test_submit_uploads_the_config_its_data_and_awkward_overrides(cluster):
    (own := cluster.laptop.home / "my $tudy").mkdir()
    labelled_frame(150).to_csv(own / "rows `id`.csv", index=False)
    (own / "a.yaml").write_text("data: {source: rows `id`.csv}\ntrial: {lambda: [0.1, 1]}\n")
    note = """two words; $HOME $(touch /tmp/ran) "it's" λ *"""
    overrides = [f"tags.note={note}", "search.trials=1", "stop.max_epochs=5", NO_COMPILING]
    command = ["rbm-sweep", "submit", CLUSTER, "my $tudy/a.yaml", "trial.hidden_units=8"]
    output = cluster.laptop.run(*command, *overrides, "name=mine", "--out", "a $b")
    assert "mine: 1 of 1 trials" in output.stdout
    assert "Warning" not in before_the_results(output.stdout) + output.stderr
    assert sweeps.load(cluster.shared / "a $b").assessment["winner"]["test_error"]
    assert runs_on(cluster.head, "mine")[0]["tags"]["note"] == note
    assert not any((host.folder / "tmp/ran").exists() for host in (cluster.laptop, cluster.head))
    [kept] = cluster.head.home.glob("rbm-sweep/inputs/mine-*/source/*")
    assert kept.read_bytes() == (own / "rows `id`.csv").read_bytes()
    assert str(kept.relative_to(cluster.head.home)) in " ".join(
        (cluster.shared / "a $b/sweep.yaml").read_text().split()
    )
    assert not list(cluster.head.home.glob("*.pyz"))
    unpacked_uploads = "tmp/ray/session_2*/runtime_resources/working_dir_files/*"
    assert list(cluster.head.folder.glob(unpacked_uploads))
    assert not list(cluster.worker.folder.glob(unpacked_uploads))


def test_a_folder_that_a_worker_cannot_see_is_refused_before_any_trial(cluster):
    command = ["rbm-sweep", "submit", CLUSTER, "shifter", "--out", f"{HOME}/private"]
    message = cluster.laptop.run(*command, status=2).stderr
    assert f"Error: the node worker can't see {HOME}/private. Set --out" in message
    assert not (cluster.head.home / "private").exists()


def test_a_sweep_outlives_its_laptop_and_a_worker(cluster):
    laptop, folder = cluster.laptop, cluster.shared / "long"
    # A trial saves its first checkpoint after 5 s. What is then left of two of them must outlast
    # the half minute that Ray takes to declare a node dead.
    epochs = epochs_lasting(30, kernels=False)
    every = epochs // 80
    long = ["stop.xi=none", f"stop.max_epochs={epochs}", f"stop.every={every}", "search.trials=3"]
    arguments = [CLUSTER, "bars_and_stripes", "name=long", *long, NO_COMPILING, "--out", "long"]
    attached = laptop.start("rbm-sweep", "submit", *arguments)
    attached.wait_for("Cluster: 2 nodes, and up to 3")
    attached.signal(signal.SIGHUP)
    attached.wait_for("jobs follow")

    def saved_on_the_worker():
        """The ids of the worker's two trials, once both have a checkpoint."""
        saved = [path.parent for path in sorted(folder.glob("trials/*/state.safetensors"))]
        records = [json.loads((trial / "trial.json").read_text()) for trial in saved]
        ids = [record["trial_id"] for record in records if record["host"] == "worker"]
        return ids if len(ids) == 2 else None

    moved = eventually(saved_on_the_worker)
    cluster.worker.kill()
    *_, job = json.loads(laptop.run("rbm-sweep", "jobs", "list", CLUSTER, "--json").stdout)
    assert (job["status"], job["folder"]) == ("running", "/mnt/shared/long")
    output = laptop.run("rbm-sweep", "jobs", "follow", CLUSTER, job["id"]).stdout
    assert "Cluster: 1 node, and up to 1" in output
    sweep = sweeps.load(folder)
    assert list(sweep.trials.status) == ["finished"] * 3
    assert set(sweep.trials.host) == {"head"}
    assert sweep.trials.query("restored_epoch > 0").trial_id.tolist() == moved
    for trial_id in range(3):
        curve = sweep.curves[sweep.curves.trial_id == trial_id]
        np.testing.assert_array_equal(curve.epoch, range(0, epochs + 1, every))
    _, children = runs_on(cluster.head, "long")
    assert [run["status"] for run in children] == ["FINISHED"] * 3
    for run in children:
        assert len(set(run["epochs"])) == len(run["epochs"]) > 20
