"""Sweeps sent through Ray's Jobs API to hosts that share an S3 server, and no folder."""

import json
import re
import secrets
from types import SimpleNamespace

import pytest

from tests.builders import labelled_frame
from tests.cluster.hosts import (
    CHECKOUT,
    PATIENCE_SECONDS,
    RAY_AGENT_PORT,
    RAY_START,
    require,
)
from tests.cluster.tracking import HEADS_STORE, runs_on
from tests.commands import before_the_results

ACCESS = "sweeper"
SECRET = f"{secrets.token_hex(6)}/{secrets.token_hex(6)}"  # AWS's secrets may hold a slash too
KEYS = {"AWS_ACCESS_KEY_ID": ACCESS, "AWS_SECRET_ACCESS_KEY": SECRET}
RAY = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
JOBS = "http://head:8265"
SERVER = "?endpoint_override=s3:8333&scheme=http"
ENDLESS = ["bars_and_stripes", "stop={xi: none, max_epochs: 1e5, every: 1e4}", "search.trials=9999"]
BUCKET = """
import json, sys, boto3
s3 = boto3.client("s3", endpoint_url="http://s3:8333", region_name="us-east-1")
"""
DUMP = f"""{BUCKET}
found = s3.list_objects_v2(Bucket="lab", Prefix=sys.argv[1]).get("Contents", [])
read = lambda key: s3.get_object(Bucket="lab", Key=key)["Body"].read().decode("latin-1")
print(json.dumps({{o["Key"]: read(o["Key"]) for o in found if not o["Key"].endswith("/")}}))
"""


def uri(path, with_keys=False):
    keys = f"{ACCESS}:{SECRET}@" if with_keys else ""
    return f"s3://{keys}lab/{path}{SERVER}"


def join(network, name, env):
    """Add a host to the network, and to the cluster as a node with one slot."""
    host = network.add(name)
    host.run(*RAY_START, "--address=head:6379", "--num-cpus=1", env=RAY | env)
    return host


@pytest.fixture(scope="module")
def cluster(network):
    require("weed")
    s3, head, laptop = map(network.add, ("s3", "head", "laptop"))
    user = {"name": ACCESS, "credentials": [{"accessKey": ACCESS, "secretKey": SECRET}]}
    users = {"identities": [user | {"actions": ["Admin", "Read", "List", "Write"]}]}
    (s3.home / "users.json").write_text(json.dumps(users))
    small = ["-master.volumeSizeLimitMB=64", "-volume.max=20", "-master.telemetry=false"]
    s3.start("weed", "server", "-dir=/tmp", f"-ip={s3.ip}", "-s3", "-s3.config=users.json", *small)
    starting = [*RAY_START, "--head", "--num-cpus=1", "--dashboard-host=0.0.0.0", "--no-monitor"]
    head.run(*starting, env=RAY | KEYS | {"RBM_SWEEP_RUNS": uri("runs")})
    worker = join(network, "worker", KEYS)
    s3.wait_for_port(8333)
    head.wait_for_port(RAY_AGENT_PORT)
    labelled_frame(150).to_csv(laptop.home / "rows.csv", index=False)
    filling = 's3.create_bucket(Bucket="lab"); s3.upload_file("rows.csv", "lab", "data/rows.csv")'
    laptop.run("python", "-c", BUCKET + filling, env=KEYS)

    def rbm_sweep(*arguments, env=KEYS, status=0):
        return laptop.run("rbm-sweep", *arguments, env=RAY | env, status=status)

    def submit(*arguments):
        """Submit in the background. Returns the job's id, and the process, which follows it."""
        process = laptop.start("rbm-sweep", "submit", JOBS, *arguments, env=RAY | KEYS)
        submitted = process.wait_until(lambda: re.search("Submitted: (.*)\n", process.output))
        return submitted[1], process

    def trials(job):
        return json.loads(rbm_sweep("results", uri(f"runs/{job}"), "--json").stdout)[0]["trials"]

    return SimpleNamespace(
        head=head, worker=worker, laptop=laptop, rbm_sweep=rbm_sweep, submit=submit, trials=trials
    )


def meddled_with(cluster, what):
    script = CHECKOUT / "tests/cluster/meddling.py"
    return json.loads(cluster.laptop.run("python", script, what, env=KEYS).stdout)


def test_an_object_that_is_replaced_while_it_is_read_comes_whole(cluster):
    found = meddled_with(cluster, "reads")
    assert found.pop("undisturbed") == [["model", 1]] * 2
    assert all(got.startswith("FileNotFoundError") for got, _ in found.pop("is removed"))
    assert all("was replaced each of the" in got for got, _ in found.pop("never rests"))
    assert {case: {got for got, _ in readers} for case, readers in found.items()} == {
        "empty": {"empty"},
        "grows": {"long"},
        "shrinks": {"short"},
        "grows twice": {"model"},
        "changes midway": {"other table"},
        "shrinks midway": {"short"},
    }


def test_an_interrupted_write_leaves_the_old_object_or_the_new(cluster):
    assert {"new"} <= meddled_with(cluster, "writes").keys() <= {"old", "new"}


def test_a_sweep_reads_and_writes_s3_and_leaks_no_key(cluster):
    rbm_sweep, out = cluster.rbm_sweep, uri("first", with_keys=True)
    settings = ["name=first", "search.trials=8", "trial.hidden_units=8", "stop.xi=none"]
    settings += ["stop.max_epochs=1500", f"tags.from={out}", "search.rerun={top: 1, seeds: 1}"]
    data = uri("data/rows.csv", with_keys=True)
    submitted = rbm_sweep("submit", JOBS, data, *settings, "--out", out, env={})
    assert f"Folder: {uri('first')}" in submitted.stdout
    assert "Warning" not in before_the_results(submitted.stdout)

    [found] = json.loads(rbm_sweep("results", out, "--json", env={}).stdout)
    assert [trial["status"] for trial in found["trials"]] == ["finished"] * 8
    assert {trial["host"] for trial in found["trials"]} == {"head", "worker"}
    assert found["assessment"]["lambda_0"]["test_error"]
    assert found["best_model_path"] == uri("first/best/model.safetensors")
    assert len(runs_on(cluster.head, "first")[1]) == 8

    stored = cluster.laptop.python(DUMP, "first/", env=KEYS)
    assert stored["first/optuna.journal"].count('"op_code":4') == 8  # Optuna's CREATE_TRIAL
    assert {"first/sweep.log", "first/curves.parquet", "first/rerun-1"} <= {
        "/".join(key.split("/")[:2]) for key in stored
    }
    assert uri("data/rows.csv") in stored["first/sweep.yaml"]
    logs = [cluster.head.home / HEADS_STORE]
    for host in cluster.head, cluster.worker:
        logs += [p for p in host.folder.glob("tmp/ray/session_2*/logs/**/*") if p.is_file()]
    assert any(path.name.startswith("job-driver-first") for path in logs)
    texts = [*stored.values(), submitted.stdout, submitted.stderr]
    texts += [path.read_text("latin-1") for path in logs]
    assert not [text for text in texts if any(half in text for half in SECRET.split("/"))]


def test_the_other_commands_take_a_folder_on_s3(cluster):
    rbm_sweep, folder = cluster.rbm_sweep, uri("single")
    settings = ["trial.hidden_units=6", "stop={xi: none, max_epochs: 40}", "tracking.uri=none"]
    rbm_sweep("train", "rows.csv", *settings, "--out", folder)
    rbm_sweep("train", "rows.csv", *settings, "--out", "single")
    for command, *rest in ("evaluate", uri("data/rows.csv"), "--json"), ("stopping", "--json"):
        there, here = (rbm_sweep(command, place, *rest).stdout for place in (folder, "single"))
        assert json.loads(there) == json.loads(here)
    above = rbm_sweep("train", "rows.csv", *settings, f"data.through={folder}")
    assert "takes the 6 features of the one below" in above.stderr
    assert "is not empty" in rbm_sweep("train", "rows.csv", "--out", folder, status=2).stderr
    assert "Did you mean s3://lab/" in rbm_sweep("results", uri(""), status=2).stderr
    assert "AWS_ACCESS_KEY_ID" in rbm_sweep("results", folder, env={}, status=2).stderr
    missing = rbm_sweep("train", uri("data/none.csv", with_keys=True), status=2).stderr
    assert f"data.source: {uri('data/none.csv')} does not exist" in missing


def test_a_request_that_no_node_meets_is_reported(cluster):
    asking = ["shifter", "resources.cpus=64", "resources.wait=2"]
    refusal = cluster.rbm_sweep("submit", JOBS, *asking, status=2)
    assert "Cluster: no node has 64 CPUs for a trial. Waiting up to 2 s." in refusal.stdout
    assert "a trial asks for 64 CPUs, and the most in this cluster is 1 CPU" in refusal.stderr


@pytest.fixture(scope="module")
def running(cluster):
    """The id of an endless sweep named a, and the process that follows it. It has both slots."""
    output = cluster.rbm_sweep("submit", JOBS, *ENDLESS, "name=a", "--detach").stdout
    [job] = re.findall(f"^Follow it: rbm-sweep jobs follow {JOBS} (.*)", output, re.MULTILINE)
    follower = cluster.laptop.start("rbm-sweep", "jobs", "follow", JOBS, job, env=RAY)
    follower.wait_for("[3/9999]")
    return job, follower


def test_two_sweeps_share_the_cluster_and_can_be_stopped(cluster, running):
    first, first_follower = running
    settings = [*ENDLESS, "name=b", "tracking.uri=none"]
    second, second_follower = cluster.submit(*settings)
    second_follower.wait_for("[1/9999]")
    first_follower.wait_for("up to 1 trial at once, beside 1 other sweep")
    assert "is stopped" in cluster.rbm_sweep("jobs", "stop", JOBS, first).stdout
    assert first_follower.wait(PATIENCE_SECONDS) == 130
    second_follower.wait_for("up to 2 trials at once.")
    listed = json.loads(cluster.rbm_sweep("jobs", "list", JOBS, "--json").stdout)[-2:]
    again = ["--resume", "--out", uri(f"runs/{second}")]
    refusal = cluster.rbm_sweep("submit", JOBS, *settings, *again, status=2).stderr
    cluster.rbm_sweep("jobs", "stop", JOBS, second)

    assert "is in use by process" in refusal
    assert [(job["id"], job["status"]) for job in listed] == [
        (first, "stopped"),
        (second, "running"),
    ]
    assert listed[0]["folder"] == uri(f"runs/{first}")
    ended = [trial for trial in cluster.trials(first) if trial["status"] == "finished"]
    assert len(ended) == listed[0]["trials_ended"] >= 3
    parent, children = runs_on(cluster.head, "a")
    assert parent["status"] == "KILLED"
    assert len(children) >= len(ended)
    assert "RUNNING" not in {run["status"] for run in children}
    typo = cluster.rbm_sweep("jobs", "stop", JOBS, second[:-1], status=2)
    assert f"Did you mean {second}?" in typo.stderr


def test_a_resumed_sweep_uses_nodes_that_join_unless_they_lack_the_keys(cluster, network, running):
    first, first_follower = running
    if first_follower.poll() is None:  # the test above, which stops it, was not run
        cluster.rbm_sweep("jobs", "stop", JOBS, first)
    ended = [trial for trial in cluster.trials(first) if trial["status"] == "finished"]
    job, follower = cluster.submit(*ENDLESS, "name=a", "--resume", "--out", uri(f"runs/{first}"))
    follower.wait_for("2 nodes, and up to 2 trials at once")
    join(network, "keyless", {})
    join(network, "late", KEYS)
    follower.wait_for(f"Warning: the node keyless can't use s3://lab/runs/{first}")
    follower.wait_for("3 nodes, and up to 3 trials at once")
    follower.wait_for(f"[{len(ended) + 2}/9999]")
    follower.wait_until(lambda: "late" in {trial["host"] for trial in cluster.trials(first)}, 5)
    cluster.rbm_sweep("jobs", "stop", JOBS, job)

    trials = cluster.trials(first)
    assert {trial["status"] for trial in trials} <= {"finished", "unfinished"}
    assert ended
    assert all(trial in trials for trial in ended)
    tracked = [int(run["tags"]["trial_id"]) for run in runs_on(cluster.head, "a")[1]]
    assert len(tracked) == len(set(tracked)) > len(ended)
    assert set(tracked) <= {trial["trial_id"] for trial in trials}

    # A new sweep is refused while the node without keys is in the cluster.
    refusal = cluster.rbm_sweep("submit", JOBS, "shifter", "--out", "refused", status=2).stderr
    assert re.search("the node keyless can't use .* AWS_ACCESS_KEY_ID", refusal)
    assert cluster.laptop.python(DUMP, "runs/refused", env=KEYS) == {}
