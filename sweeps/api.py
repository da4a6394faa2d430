"""Running a sweep, or a single trial."""

import logging
import os
import socket
from collections.abc import Sequence
from urllib.parse import urlsplit

from rbm_core.errors import InputError
from sweeps.assessment.assessing import assess
from sweeps.config.loading import ConfigSource
from sweeps.ledger import Ledger
from sweeps.plan import Plan, plan_single_trial, plan_sweep
from sweeps.progress import Progress
from sweeps.rechecking import recheck_leaders
from sweeps.records import TrialRecord
from sweeps.rerunning import rerun_leaders
from sweeps.results import Sweep
from sweeps.session import create_folder, open_session
from sweeps.tracking.store import choose_store
from sweeps.workers import ThisProcess, Workers

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 3


def run(
    config: ConfigSource,
    overrides: Sequence[str] = (),
    *,
    out: str | os.PathLike[str] | None = None,
    address: str | None = None,
) -> Sweep:
    """Run a sweep to its end, as `rbm-sweep run` does. Progress goes to standard error.

    Args:
        config: A YAML file, a ready sweep's name, a data file, or the config itself as a dict.
        overrides: Strings such as "search.trials=8".
        out: A new or empty folder. The default is runs/NAME-ID.
        address: A Ray cluster to join, as HOST:PORT or "auto". Without it, Ray is started on this
            machine. A connection that the caller already has comes before both.

    Raises:
        InputError: The config or the data can't be used. No trial has been started.
    """
    plan = plan_sweep(config, [overrides] if isinstance(overrides, str) else overrides)
    store = choose_store(plan.config.tracking.uri)
    if address is not None:
        _check_address(address)
    elif plan.config.resources.gpus:
        _check_gpu()
    folder = create_folder(plan, out, store)
    with Progress(plan, folder) as progress:
        from sweeps.ray_session import ray_session  # only now, so that refusals are quick
        from sweeps.tuning import RayWorkers, count_slots, run_trials

        with open_session(plan, folder, store, progress) as session, ray_session(address):
            slots = count_slots(plan)
            session.wait_for_tracking()
            run_trials(plan, session.job, session.ledger, slots)
            workers = RayWorkers(session.job, plan.config.resources.gpus, slots)
            _choose_and_assess(plan, session.ledger, progress, workers)
    return Sweep(folder.path)


def train(config: ConfigSource, overrides: Sequence[str], out: str | None) -> Sweep:
    """One trial in this process. It is the sweep's trial 0, were its settings the same."""
    plan = plan_single_trial(config, overrides)
    store = choose_store(plan.config.tracking.uri)
    if plan.config.resources.gpus:
        _check_gpu()
    folder = create_folder(plan, out, store)
    with Progress(plan, folder) as progress:
        from sweeps.trial import steps_until_stopped

        with open_session(plan, folder, store, progress) as session:
            record = TrialRecord.new(plan.config.seed, 0, plan.settings_with({}))
            session.ledger.propose(record)
            try:
                session.wait_for_tracking()
                for report, reason in steps_until_stopped(session.job, record):
                    session.ledger.report(report.record, report.points, reason)
            except Exception as error:  # as in a sweep, the trial fails and the folder says why
                logger.exception("The trial failed")
                session.ledger.fail(record.trial_id, f"{type(error).__name__}: {error}")
            _choose_and_assess(plan, session.ledger, progress, ThisProcess(session.job))
    return Sweep(folder.path)


def _choose_and_assess(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> None:
    recheck_leaders(plan, ledger, progress, workers)
    if plan.config.search.rerun.top:
        rerun_leaders(plan, ledger, progress, workers)
        recheck_leaders(plan, ledger, progress, workers)  # another trial may lead now
    assess(plan, ledger, progress, workers)


def _check_address(address: str) -> None:
    """Ray would keep trying a wrong address for minutes."""
    if address == "auto":
        return
    try:
        target = urlsplit(f"//{address}")
        if not target.hostname or not target.port:
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((target.hostname, target.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"--address: {address} can't be reached ({error}). Give the HOST:PORT of the cluster's "
            "head, or leave --address out to run on this machine."
        ) from None


def _check_gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        raise InputError(
            "resources.gpus: torch finds no CUDA GPU on this machine. Set resources.gpus=0, "
            "or install a CUDA build of torch."
        )
