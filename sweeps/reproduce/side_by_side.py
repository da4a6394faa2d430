"""Training several single trials at once, one on each core, without Ray."""

import contextlib
import io
import multiprocessing
import signal
from typing import Any

from sweeps.api import train
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.places import Place
from sweeps.system.cpu_allocation import allocated_cpus

POLL_SECONDS = 1


def train_side_by_side(configs: dict[Place, dict[str, Any]]) -> None:
    """Train each config into its folder."""
    workers = min(len(configs), allocated_cpus())
    # Leaving the block ends the workers, so Ctrl-C needs to reach this process alone.
    ignore_ctrl_c = signal.signal, (signal.SIGINT, signal.SIG_IGN)
    with (
        multiprocessing.get_context("spawn").Pool(workers, *ignore_ctrl_c) as pool,
        ProgressMeter() as progress,
    ):
        started = set(multiprocessing.active_children())
        work = pool.starmap_async(_train_quietly, configs.items(), chunksize=1)
        while not work.ready():
            work.wait(POLL_SECONDS)
            # A pool replaces a dead worker, and then waits for ever for that worker's result.
            if not all(process.is_alive() for process in started):
                raise ChildProcessError("a worker died, perhaps for lack of memory. Try again.")
            shares = [_share_done(path, config) for path, config in configs.items()]
            progress.show("training", sum(shares) / len(shares))
        work.get()


def _train_quietly(out: Place, config: dict[str, Any]) -> None:
    with contextlib.redirect_stderr(io.StringIO()):
        sweep = train(config, (), out)
    if sweep.best_trial_id is None:
        raise ChildProcessError(f"the trial in {out} gave no model. Its sweep.log says why.")


def _share_done(path: Place, config: dict[str, Any]) -> float:
    epochs = [record.last_epoch or 0 for record in SweepFolder(path).read_records()]
    return float(sum(epochs) / config["stop"]["max_epochs"])
