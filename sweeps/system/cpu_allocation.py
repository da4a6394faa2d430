"""How many cores this process was given, which may be fewer than its machine has."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def allocated_cpus(root: Path = Path("/")) -> int:
    """Return the least of the CPU affinity, the cgroups' quotas and Slurm's grant.

    Args:
        root: The folder in which /proc and /sys are looked for.
    """
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    grants = (os.environ.get(name, "") for name in SLURM_VARIABLES)
    limits += [int(grant) for grant in grants if grant.isdecimal()]
    return max(1, min([*limits, *_cgroup_quotas(root)]))


def _cgroup_quotas(root: Path) -> Iterator[int]:
    """Yield the CPU quota, in whole cores, of this process's cgroup and of each one above it.

    All of them bind, and inside a container only the topmost may be visible.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, name = line.split(":", 2)  # version 2 of cgroups names no controllers
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join((folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota // period
