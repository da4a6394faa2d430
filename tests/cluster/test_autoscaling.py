"""Ray's real autoscaler, whose stand-in provider starts its "machines" as processes on one host."""

import json
import signal

import pytest
import yaml

from tests.cluster.hosts import HOME
from tests.commands import eventually

HEAD_ID = "f" * 51 + "00000"  # as that provider expects
STAGES = "initialization setup head_setup worker_setup head_start_ray worker_start_ray"
LAUNCH = {
    "cluster_name": "growing",
    "max_workers": 2,
    "idle_timeout_minutes": 0.05,
    "provider": {
        "type": "external",  # by its own name, it looks for a file that Ray's wheel lacks
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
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
NODES = """
import ray
ray.init("auto", log_to_driver=False)  # or the autoscaler's news would mix with the answer
print(sum(node["Alive"] for node in ray.nodes()))
"""
RUN = ["rbm-sweep", "run", "bars_and_stripes", "tracking.uri=none", "--address", "auto"]


@pytest.fixture(scope="module")
def head(network):
    host = network.add("head")
    (host.home / "ray_bootstrap_config.yaml").write_text(yaml.safe_dump(LAUNCH))
    env = {
        "RAY_FAKE_CLUSTER": "1",
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
        "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
        "RAY_NODE_TYPE_NAME": "ray.head.default",
        "RAY_enable_autoscaler_v2": "1",  # as `ray up` does on a cloud
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    host.run("ray", "get-auth-token", "--generate")
    launch = f"--autoscaling-config={HOME}/ray_bootstrap_config.yaml"
    host.run("ray", "start", "--head", "--num-cpus=0", "--include-dashboard=false", launch, env=env)
    return host


def test_a_request_beyond_every_kind_of_node_is_refused_without_waiting(head):
    message = head.run(*RUN, "resources.cpus=3", status=2).stderr
    assert "a trial asks for 3 CPUs, and the most in this cluster is 2 CPUs" in message
    assert "Waiting" not in message


def test_an_empty_cluster_grows_for_a_sweep_and_shrinks_after_it(head):
    sweep = head.start(*RUN, "resources.cpus=2", "search.trials=9999", "--out", "out")
    eventually(lambda: "2 nodes, and up to 2 trials at once" in sweep.output.read_text())
    eventually(lambda: "[2/9999]" in sweep.output.read_text())
    assert "no node has 2 CPUs for a trial. Waiting up to 1800 s" in sweep.output.read_text()
    assert json.loads((head.home / "out/trials/0/trial.json").read_text())["threads"] == 2
    head.signal(sweep, signal.SIGKILL)  # so it withdraws nothing by itself
    eventually(lambda: head.python(NODES) == 1)
