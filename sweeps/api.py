"""Running a sweep or a single trial, and resuming one."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from typing import Any

from rbm_core.errors import InputError
from sweeps.cluster.site import Site, this_machine
from sweeps.config.loading import ConfigSource, as_override
from sweeps.console.display import say
from sweeps.driver.resuming import plan_resumption, resume_folder
from sweeps.driver.stages import Driver
from sweeps.folder.mlflow_store import Store, choose_store
from sweeps.folder.new_folder import clear_false_start, discard, made_for_lease
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.in_memory_data import as_files
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import Plan, plan_single_trial, plan_sweep, with_cores
from sweeps.planning.starter import Scope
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
    """Run a hyperparameter sweep to its end, as `rbm-sweep run` does.

    Each trial trains an RBM until its stopping criterion, ξ, has peaked, and keeps the weights
    from that peak. Everything is written to one folder. Progress goes to standard error.

    Args:
        config: What to run. It is a YAML file, the name of a ready sweep such as "digits", or the
            config itself as a dict, in which arrays and data frames may stand for files. It can
            also be the data alone, as a file, an array, a sparse matrix, a tensor or a data frame,
            and then default ranges are searched.
        overrides: Config keys to change, as strings such as "search.trials=8", or as a dict such
            as {"search.trials": 8}.
        labels: The class of each row of the data. With labels, trials are ranked by default by
            the validation error of a classifier on their features, and else by log-likelihood.
        out: The sweep's folder, which must be new or empty, or an s3:// URI. The default is
            runs/NAME-ID.
        address: A Ray cluster to join, as HOST:PORT or "auto". Without it, Ray is started on this
            machine. If the caller is connected to Ray already, that connection is used instead,
            and is left open.
        resume: Whether to continue the sweep if `out` holds it already. The same call can then
            be repeated after an interruption.

    Returns:
        The sweep, from which its trials and its best model can be read. A trial that fails or
        diverges raises nothing, so `best_model` is None if no trial finished.

    Raises:
        InputError: The config, the data, the folder or the cluster can't be used. No trial has
            been started.

    Example:
        A tiny sweep on 500 handwritten digits, without MLflow. The other examples of this package
        open the folder that it makes.

        >>> from sklearn.datasets import load_digits
        >>> import sweeps
        >>> x, y = load_digits(return_X_y=True)
        >>> tiny = {
        ...     "search.trials": 2,
        ...     "trial.hidden_units": 12,
        ...     "stop.max_epochs": 50,
        ...     "tracking.uri": "none",
        ... }
        >>> sweep = sweeps.run(x[:500] / 16, tiny, labels=y[:500], out="runs/example")
        >>> list(sweep.trials.status)
        ['finished', 'finished']
        >>> sweep.best_model.weights.shape
        (64, 12)
    """
    if resume and not out:
        raise InputError("--resume: it needs --out, the folder to start in or to go on with.")
    with as_files(config, labels) as (source, file_overrides, files):
        changes = [*_as_strings(overrides), *file_overrides]
        scope = _starter_scope(place_of(out, "--out")) if resume and out else "full"
        plan = replace(plan_sweep(source, changes, scope), in_memory_files=files)
        store = choose_store(plan.config.tracking.uri)
        Site.choose(plan.config.resources, address)  # refuses bad input before a folder is made
        if resume and out:
            return _start_or_resume(plan, place_of(out, "--out"), store, address)
        return _start(plan, out, store, address)


def _starter_scope(place: Place) -> Scope:
    """A sweep that began without the full starter, as under an earlier release, goes on so."""
    with s3_faults_explained(place, "--out"):
        has_begun = SweepFolder(place).is_visible
    is_basic = has_begun and not SweepFolder.open(place).read_manifest().get("starter")
    return "basic" if is_basic else "full"


def _start_or_resume(plan: Plan, place: Place, store: Store | None, address: str | None) -> Sweep:
    with ExitStack() as stack:
        with s3_faults_explained(place, "--out"):
            stack.enter_context(held(made_for_lease(place), say))
        if SweepFolder(place).is_visible:
            resume_folder(SweepFolder.open(place), plan, address, may_shrink=False)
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
    """Finish a sweep that was cut short, or add trials to one, as `rbm-sweep resume` does.

    Finished trials are kept, unfinished ones continue from their checkpoints, and failed ones are
    tried again. Damaged files are repaired. If nothing is left to do, Ray is not started.

    Args:
        path: The sweep's folder, or its s3:// URI.
        overrides: Config keys to change, in the forms that `run` takes. Only the budget, the
            resources, the MLflow store, the tags and the data's location may change, as in
            "data.source=moved.csv".
        trials: How many trials the sweep should have in all. The default is as many as before.
            If it grows, the winner is chosen and assessed again.
        address: A Ray cluster to join, as for `run`.

    Returns:
        The sweep, once it has ended.

    Raises:
        InputError: The folder can't be read or is in use, its data has changed, an override is
            not allowed, or it already has more trials than `trials`.

    Example:
        This uses the folder from the example of `run`. That sweep has its 2 trials already, so
        nothing is trained. With `trials=4`, it would run two more.

        >>> import sweeps
        >>> sweep = sweeps.resume("runs/example", trials=2)
        >>> len(sweep.trials)
        2
    """
    folder = SweepFolder.open(path)
    with held(folder.path, say):
        plan = plan_resumption(folder, _as_strings(overrides), trials)
        resume_folder(folder, plan, address, may_shrink=True)
    return Sweep(folder.path)


def train(config: ConfigSource, overrides: Sequence[str], out: Named | None) -> Sweep:
    """Run one trial in this process, without Ray, as `rbm-sweep train` does.

    Given a sweep's settings and as many cores, it gives the same result as that sweep's trial 0.
    `config` may also name a stored trial, which is then repeated.
    """
    stored = stored_trial(config)
    plan = plan_repeat(*stored, overrides) if stored else plan_single_trial(config, overrides)
    plan = with_cores(plan, allocated_cpus())
    store = choose_store(plan.config.tracking.uri)
    this_machine(plan.config.resources)  # refuses what this machine lacks before a folder is made
    return _start(plan, out, store, None)


def _as_strings(overrides: Overrides) -> Sequence[str]:
    if isinstance(overrides, Mapping):
        return [as_override(key, value) for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else overrides


def _start(
    plan: Plan, out: Named | None, store: Store | None, address: str | None, is_held: bool = False
) -> Sweep:
    """Create the folder and run the sweep in it. With `is_held`, the caller holds its lock."""
    folder = create_folder(plan, out, store)
    with nullcontext() if is_held else held(folder.path, say):
        try:
            with Progress(plan, folder, store, address) as progress:
                Driver(plan, folder, store, progress, address).run_to_end()
        except InputError:
            # Remove a folder without trials, so that the same command works after the fix.
            with suppress(OSError):
                if not folder.read_records():
                    discard(folder.path)
            raise
    return Sweep(folder.path)
