import os

import pytest

from sweeps.system.cpu_allocation import SLURM_VARIABLES, allocated_cpus
from tests.commands import rbm_sweep

V1 = "sys/fs/cgroup/cpu,cpuacct"


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    for name in SLURM_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"sys/fs/cgroup/cpu.max": "max 100000"}, 64),
        ("0::/", {"sys/fs/cgroup/cpu.max": "350000 100000"}, 3),
        ("0::/", {"sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        (
            "0::/job/step",
            {"sys/fs/cgroup/job/cpu.max": "400 100", "sys/fs/cgroup/job/step/cpu.max": "800 100"},
            4,
        ),
        (
            "5:memory:/x\n3:cpu,cpuacct:/docker/not-mounted",
            {f"{V1}/cpu.cfs_quota_us": "600", f"{V1}/cpu.cfs_period_us": "100"},
            6,
        ),
        ("3:cpu,cpuacct:/", {f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "1"}, 64),
    ],
)
def test_the_tightest_cgroup_quota_binds(large_machine, tmp_path, membership, files, cpus):
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert allocated_cpus(tmp_path) == cpus


def test_slurms_grant_binds(large_machine, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "16")
    assert allocated_cpus(tmp_path) == 16
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "8")
    assert allocated_cpus(tmp_path) == 8


@pytest.mark.parametrize("command", ["run", "train"])
def test_a_trial_larger_than_the_affinity_is_refused_at_once(workdir, command):
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    fixed = ["trial.learning_rate=0.1", "trial.weight_decay=0", "resources.cpus=2"]
    message = rbm_sweep(command, "shifter", *fixed, wrapper=one_core, status=2).stderr
    assert "a trial asks for 2 CPUs, and the most on this machine is 1 CPU" in message
    assert not list(workdir.iterdir())
