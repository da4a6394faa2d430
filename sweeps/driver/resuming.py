"""Continuing a sweep that was cut short, or growing one that has ended."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.cluster.site import Site
from sweeps.config.loading import load_config, refuse_other_keys
from sweeps.driver.stages import Driver
from sweeps.folder.new_folder import new_sweep_id
from sweeps.folder.records import TrialRecord
from sweeps.folder.repair import repair_folder
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.manifest import describe, versions
from sweeps.planning.plan import Plan, plan_of, resized
from sweeps.planning.stored_config import (
    CHANGEABLE,
    as_it_stands,
    as_started,
    is_changeable,
    load_stored,
    refuse_other_data,
    refuse_other_settings,
    store_of,
)
from sweeps.results.progress import Progress
from sweeps.search.budget import Budget

# Another version of one of these may change a trial's result.
DECISIVE_PACKAGES = ("rbm-sweep", "torch", "numba", "scikit-learn", "optuna")


def plan_resumption(folder: SweepFolder, overrides: Sequence[str], trials: int | None) -> Plan:
    """Plan the sweep that a folder holds, with the overrides that `resume` allows."""
    others = [each for each in overrides if not is_changeable(each.partition("=")[0])]
    refuse_other_keys(others, (*CHANGEABLE, "tags.NAME"), "`resume`")
    document = as_it_stands(folder, overrides)
    if _outgrows_default_budget(folder, document, overrides, trials):
        document["search"]["max_time"] = None
    config = load_config(document, overrides)
    plan = plan_of(config, load_stored(config))
    plan = plan if trials is None else resized(plan, trials)
    return replace(plan, is_single=plan.trials == 1 and _was_made_by_train(folder))


def resume_folder(folder: SweepFolder, plan: Plan, address: str | None, may_shrink: bool) -> None:
    """Check that a plan is the folder's sweep, repair the folder, and run what is left.

    Nothing is written until all checks have passed.

    Args:
        folder: The sweep's folder, whose lock the caller holds.
        plan: The sweep as it is now asked for.
        address: A Ray cluster to join.
        may_shrink: Whether the plan may lower the number of trials that the folder asks for.
    """
    refuse_other_data(folder, plan.data)
    refuse_other_settings(folder, plan)
    manifest = folder.read_manifest()
    if not may_shrink and plan.trials and (manifest["trials"] or 0) > plan.trials:
        plan = resized(plan, manifest["trials"])  # the sweep was grown after this job was queued
    started = max(folder.trial_ids(), default=-1) + 1
    if plan.trials and started > plan.trials:
        raise InputError(
            f"--trials: {folder.path} has {started} trials already, and none is ever removed. "
            f"Ask for {started} or more in all."
        )
    asked = plan.config.tracking.uri
    store = store_of(folder, None if asked == as_started(folder)["tracking"]["uri"] else asked)
    if address is not None:
        Site.choose(plan.config.resources, address)
    changes: dict[str, Any] = {}
    if plan.config.search.max_time != as_started(folder)["search"].get("max_time"):
        changes["has_default_budget"] = False
    if _is_a_copy(folder, manifest):  # or two sweeps would write to the same MLflow runs
        changes |= {"sweep_id": new_sweep_id(), "mlflow_run_id": None}
    with Progress(plan, folder, store, address) as progress:
        records, lost = repair_folder(folder, progress.warn)
        failed = {record.trial_id for record in records if record.status == "failed"}
        is_in_time = not Budget(folder, plan.config.search.max_time).early_end
        has_work = lost or (is_in_time and (failed or plan.trials_left(records)))
        if has_work:
            changes |= {"ending": None, "raw_input_validation_error": None}
            folder.set_assessment_aside()
            _warn_of_differences(plan, manifest, records, progress)
        describe(folder, plan, store, changes)
        if has_work and is_in_time:
            records = [_reset_for_retry(folder, r) if r.trial_id in failed else r for r in records]
        progress.take_up(records)
        Driver(plan, folder, store, progress, address).run_to_end(failed, lost)


def _outgrows_default_budget(
    folder: SweepFolder, document: dict[str, Any], overrides: Sequence[str], trials: int | None
) -> bool:
    """Whether a number of trials is asked for, which a time that the user never set would deny."""
    names_trials = trials or any(each.startswith("search.trials=") for each in overrides)
    if not names_trials or not folder.read_manifest().get("has_default_budget"):
        return False
    edited = (document.get("search") or {}).get("max_time")
    return bool(edited and edited == as_started(folder)["search"]["max_time"])


def _was_made_by_train(folder: SweepFolder) -> bool:
    return bool(folder.read_manifest().get("command") == "train")


def _reset_for_retry(folder: SweepFolder, record: TrialRecord) -> TrialRecord:
    record = record.afresh()
    folder.write_record(record)
    return record


def _is_a_copy(folder: SweepFolder, manifest: dict[str, Any]) -> bool:
    """Whether the same sweep still lies at the other local path where this folder last ran."""
    original = SweepFolder(Path(manifest.get("path", "")))
    if not str(original.path).startswith("/") or not original.is_visible:
        return False
    if isinstance(folder.path, Path) and folder.path.samefile(str(original.path)):
        return False
    return bool(original.read_manifest()["sweep_id"] == manifest["sweep_id"])


def _warn_of_differences(
    plan: Plan, manifest: dict[str, Any], records: list[TrialRecord], progress: Progress
) -> None:
    begun = (r for r in records if not r.has_ended and r.threads)
    if moved := [r.trial_id for r in begun if r.threads != plan.config.resources.cpus]:
        progress.warn(
            f"trial {moved[0]} goes on with other resources, so no run can repeat it exactly."
        )
    then, now = manifest["versions"], versions()
    if others := [name for name in DECISIVE_PACKAGES if then.get(name) != now[name]]:
        named = ", ".join(f"{name} {then.get(name)}" for name in others)
        progress.warn(f"the sweep was started with {named}, so what follows may differ a little.")
