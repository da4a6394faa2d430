"""Where a sweep's time goes: its phases by the clock, and its processes by CPU time.

Caches are warm and the MLflow store is new. Processes are read from outside a few times a second,
so the last moments of each are missed.
"""

import sys
import time
from collections import defaultdict
from contextlib import suppress

import psutil
from command import running, sweep_command, warm_up

import sweeps

BARS = "search.trials=32", "stop.xi=none", "stop.every=500"
SWEEPS = {"bars_and_stripes": (32, BARS), "digits": (24, ("stop.max_epochs=2000",))}
POLL_SECONDS = 0.25


def role(process: psutil.Process, driver: int) -> str:
    if process.pid == driver:
        return "the driver, with MLflow's writer"
    command = " ".join(process.cmdline())
    if not command:
        raise psutil.ZombieProcess(process.pid)
    return "workers" if command.startswith("ray::") and "Agent" not in command else "Ray's services"


def account(config: str, trials: int, overrides: tuple[str, ...]) -> dict[str, float]:
    warm_up(config)
    used: dict[int, tuple[str, float]] = {}
    with running(sweep_command(config, *overrides)) as run:
        for _ in run.polls(POLL_SECONDS):
            for process in run.family():
                with suppress(psutil.Error):  # it has just ended
                    used[process.pid] = role(process, run.process.pid), sum(process.cpu_times()[:2])
        total, now = run.seconds, time.time()
        ends = [now - curve.stat().st_mtime for curve in run.sweep.glob("trials/*/curve.parquet")]
        in_trials = sweeps.load(run.sweep).trials.seconds.sum()
    if len(ends) != trials:
        sys.exit(f"{len(ends)} of {trials} trials of {config} ended.")
    cpu: defaultdict[str, float] = defaultdict(float)
    for name, seconds in used.values():
        cpu[name] += seconds
    return {
        "The whole command": total,
        "Until the first trial has trained": total - max(ends),
        "From then until the last has": max(ends) - min(ends),
        "After that": min(ends),
        **{f"CPU: {name}": seconds for name, seconds in sorted(cpu.items())},
        "Training and watching, by the trials' clocks": in_trials,
    }


def main() -> None:
    accounts = [account(config, *size) for config, size in SWEEPS.items()]
    print(f"| Seconds | {' | '.join(SWEEPS)} |\n|---|{'---|' * len(SWEEPS)}")
    for name in accounts[0]:
        print(f"| {name} | {' | '.join(f'{each[name]:.1f}' for each in accounts)} |")


if __name__ == "__main__":
    main()
