"""Running a sweep or a single trial, and resuming one."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import Any

from rbm_core.errors import InputError
from sweeps.cluster.site import Site, this_machine
from sweeps.config.loading import ConfigSource, as_override
from sweeps.console.display import say
from sweeps.driver.resuming import go_on, plan_again
from sweeps.driver.stages import Driver
from sweeps.folder.mlflow_store import Store, choose_store
from sweeps.folder.new_folder import clear_false_start, discard, made_for_lease
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.in_memory_data import as_files
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import Plan, plan_single_trial, plan_sweep, with_cores
from sweeps.planning.stored_trial import plan_repeat, stored_trial
from sweeps.results.progress import Progress
from sweeps.results.sweep import Sweep
from sweeps.storage.lease import held
from sweeps.storage.places import Named, Place, place_of, s3_faults_explained
from sweeps.system.cpu_allocation import allocated_cpus

Overrides = Sequence[str] | Mapping[str, Any]


def run(
    config: ConfigSource | Any,
    overrides: Overrides = (),
    *,
    labels: Any = None,
    out: Named | None = None,
    address: str | None = None,
    resume: bool = False,
) -> Sweep:
    """Run a sweep to its end, as `rbm-sweep run` does. Progress goes to standard error.

    Args:
        config: A YAML file, a ready sweep's name, a data file, an array or a data frame, or the
            config itself as a dict, in which arrays and data frames may stand for files.
        overrides: Strings such as "search.trials=8", or a dict such as {"search.trials": 8}.
        labels: One for each row of the source.
        out: A new or empty folder, or an s3:// URI. The default is runs/NAME-ID.
        address: A Ray cluster to join, as HOST:PORT or "auto". Without it, Ray is started on this
            machine. A connection that the caller already has comes before both.
        resume: If `out` holds this sweep already, go on with it.

    Raises:
        InputError: The config, the data or the cluster can't be used. No trial has been started.
    """
    if resume and not out:
        raise InputError("--resume: it needs --out, the folder to start in or to go on with.")
    with as_files(config, labels) as (source, naming, files):
        plan = replace(plan_sweep(source, [*_listed(overrides), *naming]), in_memory_files=files)
        store = choose_store(plan.config.tracking.uri)
        Site.choose(plan.config.resources, address)
        if resume and out:
            return _start_or_go_on(plan, place_of(out, "--out"), store, address)
        return _start(plan, out, store, address)


def _start_or_go_on(plan: Plan, place: Place, store: Store | None, address: str | None) -> Sweep:
    with ExitStack() as stack:
        with s3_faults_explained(place, "--out"):
            stack.enter_context(held(made_for_lease(place), say))
        if SweepFolder(place).is_visible:
            go_on(SweepFolder.open(place), plan, address, may_shrink=False)
            return Sweep(place)
        clear_false_start(place)
        return _start(plan, place, store, address, is_held=True)


def resume(
    path: Named,
    overrides: Overrides = (),
    *,
    trials: int | None = None,
    address: str | None = None,
) -> Sweep:
    """Finish a sweep, or grow it, as `rbm-sweep resume` does.

    Args:
        path: Its folder, or an s3:// URI.
        overrides: For the keys that change no result, such as "data.source=moved.csv".
        trials: How many it should have in all.
        address: As for `run`.

    Raises:
        InputError: The folder is in use or can't be read, or its data has changed.
    """
    folder = SweepFolder.open(path)
    with held(folder.path, say):
        plan = plan_again(folder, _listed(overrides), trials)
        go_on(folder, plan, address, may_shrink=True)
    return Sweep(folder.path)


def train(config: ConfigSource, overrides: Sequence[str], out: Named | None) -> Sweep:
    """One trial in this process. With a sweep's settings and cores, it is that sweep's trial 0."""
    stored = stored_trial(config)
    plan = plan_repeat(*stored, overrides) if stored else plan_single_trial(config, overrides)
    plan = with_cores(plan, allocated_cpus())
    store = choose_store(plan.config.tracking.uri)
    this_machine(plan.config.resources)
    return _start(plan, out, store, None)


def _listed(overrides: Overrides) -> Sequence[str]:
    if isinstance(overrides, Mapping):
        return [as_override(key, value) for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else overrides


def _start(
    plan: Plan, out: Named | None, store: Store | None, address: str | None, is_held: bool = False
) -> Sweep:
    folder = create_folder(plan, out, store)
    with nullcontext() if is_held else held(folder.path, say):
        try:
            with Progress(plan, folder, store, address) as progress:
                Driver(plan, folder, store, progress, address).run_to_end()
        except InputError:
            with suppress(OSError):  # so that the same command works once the cause is mended
                if not folder.read_records():
                    discard(folder.path)
            raise
    return Sweep(folder.path)
