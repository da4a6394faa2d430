"""Running a sweep or a single trial, and resuming one."""

from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress

from rbm_core.errors import InputError
from sweeps.claiming import clear_false_start, discard, made_for_lease
from sweeps.cluster.site import Site, this_machine
from sweeps.conducting import Conductor
from sweeps.config.loading import ConfigSource
from sweeps.display import say
from sweeps.folder import SweepFolder
from sweeps.manifest import create_folder
from sweeps.plan import Plan, plan_single_trial, plan_sweep
from sweeps.progress import Progress
from sweeps.repeating import plan_repeat, stored_trial
from sweeps.results import Sweep
from sweeps.resuming import go_on, plan_again
from sweeps.storage.lease import held
from sweeps.storage.places import Named, place_of, s3_faults_explained
from sweeps.tracking.store import Store, choose_store


def run(
    config: ConfigSource,
    overrides: Sequence[str] = (),
    *,
    out: Named | None = None,
    address: str | None = None,
    resume: bool = False,
) -> Sweep:
    """Run a sweep to its end, as `rbm-sweep run` does. Progress goes to standard error.

    Args:
        config: A YAML file, a ready sweep's name, a data file, or the config itself as a dict.
        overrides: Strings such as "search.trials=8".
        out: A new or empty folder, or an s3:// URI. The default is runs/NAME-ID.
        address: A Ray cluster to join, as HOST:PORT or "auto". Without it, Ray is started on this
            machine. A connection that the caller already has comes before both.
        resume: If `out` holds this sweep already, go on with it.

    Raises:
        InputError: The config, the data or the cluster can't be used. No trial has been started.
    """
    if resume and not out:
        raise InputError("--resume: it needs --out, the folder to start in or to go on with.")
    plan = plan_sweep(config, _listed(overrides))
    store = choose_store(plan.config.tracking.uri)
    Site.choose(plan.config.resources, address)
    if not resume or not out:
        return _start(plan, out, store, address)
    place = place_of(out, "--out")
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
    overrides: Sequence[str] = (),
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
    """One trial in this process. It is the sweep's trial 0, were its settings the same."""
    stored = stored_trial(config)
    plan = plan_repeat(*stored, overrides) if stored else plan_single_trial(config, overrides)
    store = choose_store(plan.config.tracking.uri)
    this_machine(plan.config.resources)
    return _start(plan, out, store, None)


def _listed(overrides: Sequence[str]) -> Sequence[str]:
    return [overrides] if isinstance(overrides, str) else overrides


def _start(
    plan: Plan, out: Named | None, store: Store | None, address: str | None, is_held: bool = False
) -> Sweep:
    folder = create_folder(plan, out, store)
    with nullcontext() if is_held else held(folder.path, say):
        try:
            with Progress(plan, folder, store, address) as progress:
                Conductor(plan, folder, store, progress, address).conduct()
        except InputError:
            with suppress(OSError):  # so that the same command works once the cause is mended
                if not folder.read_records():
                    discard(folder.path)
            raise
    return Sweep(folder.path)
