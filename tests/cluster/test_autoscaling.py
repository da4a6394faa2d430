"""Sweeps under Ray's real autoscaler, whose "machines" here are processes on one host."""

import json
import re
import signal

import pytest
import yaml

from tests.cluster.hosts import CHECKOUT, HOME, RAY_START

HEAD_ID = "f" * 51 + "00000"  # the fake provider expects this id
LAUNCH_FILE = "ray_bootstrap_config.yaml"
STAGES = "initialization setup head_setup worker_setup head_start_ray worker_start_ray"
LAUNCH = {
    "cluster_name": "growing",
    "max_workers": 2,
    "provider": {
        "type": "external",
        "module": "tests.cluster.node_provider.Provider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
        "head_node_id": HEAD_ID,
    },
    "auth": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{stage}_commands": [] for stage in STAGES.split()},
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "small": {"resources": {"CPU": 2}, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
}
WAIT_UNTIL_ONLY_THE_HEAD_IS_LEFT = """
import ray, time
ray.init("auto")
while sum(node["Alive"] for node in ray.nodes()) > 1:
    time.sleep(0.2)
"""
RUN = ["rbm-sweep", "run", "bars_and_stripes", "tracking.uri=none", "--address", "auto"]


def set_idle_timeout(head, minutes):
    """The autoscaler reads its file again at each update, so the file is replaced in one step."""
    draft = head.home / "draft.yaml"
    draft.write_text(yaml.safe_dump(LAUNCH | {"idle_timeout_minutes": minutes}))
    draft.replace(head.home / LAUNCH_FILE)


@pytest.fixture(scope="module")
def head(network):
    host = network.add("head")
    # A new node counts as idle until it has passed the sweep's probe and been given a trial. With a
    # time-out of seconds, a busy machine loses every node before then.
    set_idle_timeout(host, minutes=60)
    env = {
        "PYTHONPATH": CHECKOUT,  # for the provider
        "RAY_FAKE_CLUSTER": "1",
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
        "RAY_enable_autoscaler_v2": "1",  # as `ray up` does on a cloud
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    host.run("ray", "get-auth-token", "--generate")
    launch = f"--autoscaling-config={HOME}/{LAUNCH_FILE}"
    host.run(*RAY_START, "--head", "--num-cpus=0", "--include-dashboard=false", launch, env=env)
    return host


def test_a_request_beyond_every_kind_of_node_is_refused_without_waiting(head):
    refusal = head.run(*RUN, "resources.cpus=3", status=2)
    assert "a trial asks for 3 CPUs, and the most in this cluster is 2 CPUs" in refusal.stderr
    assert "Waiting" not in refusal.stdout + refusal.stderr


def test_an_empty_cluster_grows_for_a_sweep_and_shrinks_after_it(head):
    sweep = head.start(*RUN, "resources.cpus=2", "search.trials=9999", "--out", "out")
    sweep.wait_for("2 nodes, and up to 2 trials at once")
    sweep.wait_for("[2/9999]")
    assert "no node has 2 CPUs for a trial. Waiting up to 1800 s" in sweep.output
    # Trial 0 may still be starting on one node while the other has ended two trials.
    first_to_end = re.search(r"\[1/9999\] trial (\d+)", sweep.output)[1]
    record = head.home / f"out/trials/{first_to_end}/trial.json"
    assert json.loads(record.read_text())["threads"] == 2
    sweep.signal(signal.SIGKILL)  # so that it has no chance to withdraw its demand for nodes
    set_idle_timeout(head, minutes=0.02)
    head.run("python", "-c", WAIT_UNTIL_ONLY_THE_HEAD_IS_LEFT)
