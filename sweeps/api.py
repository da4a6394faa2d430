"""Running a sweep, or a single trial."""

import logging
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from rbm_core.errors import InputError
from sweeps.assessment.assessing import assess
from sweeps.cluster.allocation import allocated_cpus
from sweeps.cluster.slots import Amounts, request_on, unmet
from sweeps.config.loading import ConfigSource
from sweeps.folder import SweepFolder
from sweeps.ledger import Ledger
from sweeps.plan import Plan, plan_single_trial, plan_sweep
from sweeps.progress import Progress
from sweeps.rechecking import recheck_leaders
from sweeps.records import TrialRecord
from sweeps.rerunning import rerun_leaders
from sweeps.results import Sweep
from sweeps.session import create_folder, open_log, open_session
from sweeps.storage.places import Named
from sweeps.tracking.store import Store, choose_store
from sweeps.workers import ThisProcess, Workers

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 3
RANDOM_TRIALS = 10  # with which TPE starts in any case


def run(
    config: ConfigSource,
    overrides: Sequence[str] = (),
    *,
    out: Named | None = None,
    address: str | None = None,
) -> Sweep:
    """Run a sweep to its end, as `rbm-sweep run` does. Progress goes to standard error.

    Args:
        config: A YAML file, a ready sweep's name, a data file, or the config itself as a dict.
        overrides: Strings such as "search.trials=8".
        out: A new or empty folder, or an s3:// URI. The default is runs/NAME-ID.
        address: A Ray cluster to join, as HOST:PORT or "auto". Without it, Ray is started on this
            machine. A connection that the caller already has comes before both.

    Raises:
        InputError: The config, the data or the cluster can't be used. No trial has been started.
    """
    plan = plan_sweep(config, [overrides] if isinstance(overrides, str) else overrides)
    store = choose_store(plan.config.tracking.uri)
    machine = None
    if address is not None:
        _check_address(address)
    elif not _is_connected():
        machine = _this_machine(plan)
    folder = create_folder(plan, out, store)
    with _emptied_if_refused(folder), Progress(plan, folder, store) as progress:
        _run_on_ray(plan, folder, store, progress, address, machine)
    return Sweep(folder.path)


def _run_on_ray(
    plan: Plan,
    folder: SweepFolder,
    store: Store | None,
    progress: Progress,
    address: str | None,
    machine: Amounts | None,
) -> None:
    import ray  # only now, so that refusals are quick

    from sweeps.cluster.capacity import Capacity, cluster_capacity
    from sweeps.ray_session import ray_session
    from sweeps.ray_workers import RayWorkers
    from sweeps.tuning import run_trials

    with ExitStack() as stack:
        stack.enter_context(open_log(folder, store))
        if machine:  # MLflow's store and Ray start at the same time
            session = stack.enter_context(open_session(plan, folder, store, progress))
            stack.enter_context(ray_session(None, machine))
            capacity = Capacity(plan, [machine])
        else:  # a cluster that can't be used leaves no run in MLflow
            stack.enter_context(ray_session(address))
            capacity = stack.enter_context(cluster_capacity(plan, folder, progress))
            session = stack.enter_context(open_session(plan, folder, store, progress))
        if plan.config.search.method == "tpe" and capacity.slots >= plan.trials > RANDOM_TRIALS:
            progress.warn(
                "all trials start at once, so TPE can learn from none. Lower search.concurrency."
            )
        shared_job = ray.put(session.job(capacity.request))  # each node then fetches the rows once
        session.wait_for_tracking()
        run_trials(plan, shared_job, session.ledger, capacity, progress.warn)
        _choose_and_assess(plan, session.ledger, progress, RayWorkers(shared_job, capacity))


def train(config: ConfigSource, overrides: Sequence[str], out: Named | None) -> Sweep:
    """One trial in this process. It is the sweep's trial 0, were its settings the same."""
    plan = plan_single_trial(config, overrides)
    store = choose_store(plan.config.tracking.uri)
    request = request_on(plan.config.resources, [_this_machine(plan)])
    folder = create_folder(plan, out, store)
    with Progress(plan, folder, store) as progress:
        from sweeps.trial import steps_until_stopped

        with open_log(folder, store), open_session(plan, folder, store, progress) as session:
            job = session.job(request)
            record = TrialRecord.new(plan.config.seed, 0, plan.settings_with({}))
            session.ledger.propose(record)
            try:
                session.wait_for_tracking()
                for report, reason in steps_until_stopped(job, record):
                    session.ledger.report(report.record, report.points, reason)
            except Exception as error:  # as in a sweep, the trial fails and the folder says why
                logger.exception("The trial failed")
                session.ledger.fail(record.trial_id, f"{type(error).__name__}: {error}")
            _choose_and_assess(plan, session.ledger, progress, ThisProcess(job))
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


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def _this_machine(plan: Plan) -> Amounts:
    """What it offers, provided that a trial fits."""
    resources, machine = plan.config.resources, {"CPU": allocated_cpus()}
    if resources.gpus != 0:
        import torch

        machine["GPU"] = torch.cuda.device_count()
    if not (request := request_on(resources, [machine])).slots_on(machine):
        raise InputError(unmet(request, [machine], "on this machine"))
    return machine


@contextmanager
def _emptied_if_refused(folder: SweepFolder) -> Iterator[None]:
    """So that the same command works once the cause is mended."""
    try:
        yield
    except InputError:
        with suppress(OSError):
            if not folder.read_records():
                folder.discard()
        raise
