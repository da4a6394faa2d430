"""Ray must start however long its agents take, which on a busy machine is longer than it waits."""

import pytest

from tests.cluster.hosts import HOME, RAY_START
from tests.commands import eventually

# Python runs this file as it starts. It holds the agents back without using the processor.
SITECUSTOMIZE = f"""
import os, sys, time
if any(word.endswith(("dashboard/agent.py", "agent/main.py")) for word in sys.orig_argv):
    open(f"{HOME}/held-{{os.getpid()}}", "w").close()
    time.sleep(3600)
"""
HELD_BACK = {"PYTHONPATH": HOME}


@pytest.fixture
def host(network):
    host = network.add("busy")
    (host.home / "sitecustomize.py").write_text(SITECUSTOMIZE)
    yield host
    host.kill()


def both_agents_were_held(host):
    return eventually(lambda: len(list(host.home.glob("held-*"))) == 2)


def test_a_node_starts(host):
    host.run("ray", "get-auth-token", "--generate")
    host.run(*RAY_START, "--head", "--include-dashboard=false", "--no-monitor", env=HELD_BACK)
    assert both_agents_were_held(host)


def test_a_local_sweep_runs(host):
    small = ["search.trials=1", "stop.max_epochs=5", "resources.kernels=false", "tracking.uri=none"]
    output = host.run("rbm-sweep", "run", "bars_and_stripes", *small, env=HELD_BACK).stdout
    assert "1 of 1 trials" in output
    assert both_agents_were_held(host)
