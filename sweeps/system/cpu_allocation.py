"""How many cores this process was given, which may be fewer than its machine has."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

SLURM_VARIABLES = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")


def allocated_cpus(root: Path = Path("/")) -> int:
    """The least of the CPU affinity, the cgroups' quotas and Slurm's grant."""
    has_affinity = hasattr(os, "sched_getaffinity")
    limits = [len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1]
    limits += [int(n) for name in SLURM_VARIABLES if (n := os.environ.get(name, "")).isdecimal()]
    return max(1, min([*limits, *_quotas(root)]))


def _quotas(root: Path) -> Iterator[int]:
    """A group is bound by each one above it, too. A container may see only the top."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in memberships:
        _, controllers, name = line.split(":", 2)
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
