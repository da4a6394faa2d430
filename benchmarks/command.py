"""Whole commands, run as a user would and watched from outside."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from sweeps.folder.sweep_folder import SweepFolder

RBM_SWEEP = str(Path(sys.executable).with_name("rbm-sweep"))


class Running(NamedTuple):
    process: subprocess.Popen[bytes]
    folder: Path  # its working folder, which is removed afterwards
    started: float

    @property
    def sweep(self) -> Path:
        return self.folder / "sweep"

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def polls(self, pause: float) -> Iterator[None]:
        """Yields after each pause until the command ends, which it must do well."""
        while True:
            try:
                status = self.process.wait(pause)
                break
            except subprocess.TimeoutExpired:
                yield
        if status:
            output = (self.folder / "output").read_text(errors="replace")
            sys.exit(f"{output[-4000:]}\n{self.process.args!r} failed.")

    def wait(self) -> float:
        """The seconds from the command to its end."""
        for _ in self.polls(60):
            pass
        return self.seconds

    def finished_trials(self) -> int:
        return sum(r.status == "finished" for r in SweepFolder(self.sweep).read_records())

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.process.pid)
            return [root, *root.children(recursive=True)]
        return []


@contextmanager
def running(command: Sequence[str], cores: int = 0) -> Iterator[Running]:
    """On so many of this process's cores, or all. A command that is left early is ended."""

    def confine() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])

    with tempfile.TemporaryDirectory() as name, Path(name, "output").open("wb") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=name,
            stdout=output,
            stderr=output,
            env=os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{name}/mlflow.db"},
            preexec_fn=confine if cores else None,
        )
        try:
            yield Running(process, Path(name), started)
        finally:
            process.terminate()
            process.wait()


def sweep_command(config: str, *overrides: str) -> list[str]:
    """Its MLflow store is a new one, unless `tracking.uri` is given."""
    return [RBM_SWEEP, "run", config, *overrides, "--out", "sweep"]


def warm_up(config: str, *overrides: str) -> None:
    """One short trial, which fills the kernels' cache and the system's."""
    with running(sweep_command(config, *overrides, "search.trials=1", "stop.max_epochs=2")) as run:
        run.wait()
