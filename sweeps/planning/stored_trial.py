"""Repeat one trial of an existing sweep, as `rbm-sweep train SWEEP/trials/N` does."""

import os
from collections.abc import Mapping, Sequence

from rbm_core.errors import InputError
from sweeps.config.inputs import FILE_KEYS
from sweeps.config.loading import ConfigSource, ready_sweeps
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.plan import Plan, plan_single_trial
from sweeps.planning.stored_config import LOCATIONS, as_it_stands, as_started, refuse_other_data
from sweeps.storage.places import place_of, s3_faults_explained
from sweeps.system.paths import is_uri


def stored_trial(config: ConfigSource) -> tuple[SweepFolder, TrialRecord] | None:
    """If CONFIG is a trial's folder or its trial.json, return the sweep's folder and the record."""
    if isinstance(config, Mapping):
        return None
    name = os.fspath(config)
    if name in ready_sweeps():
        return None
    if is_uri(name) and not name.startswith(("s3://", "file://")):
        return None
    place = place_of(name, "CONFIG")
    place = place.parent if place.name == "trial.json" else place
    with s3_faults_explained(place, "CONFIG"):
        if SweepFolder(place).is_visible:
            raise InputError(
                f"CONFIG: {place} is a sweep. Name a trial, as in {place / 'trials/0'}"
            )
        if not place.name.isdecimal() or not SweepFolder(place.parent.parent).is_visible:
            return None
    folder = SweepFolder.open(place.parent.parent)
    record = SweepFolder(folder.path, place.parent.name).read_record(int(place.name))
    if record is None:
        raise InputError(f"CONFIG: {place} holds no trial. `rbm-sweep results` lists them.")
    return folder, record


def plan_repeat(folder: SweepFolder, record: TrialRecord, overrides: Sequence[str]) -> Plan:
    """Return a plan that trains a stored trial again, with its settings, seed and threads.

    The data must be unchanged, unless an override changes how it is read or split.
    """
    document, edited = as_started(folder), as_it_stands(folder, overrides)["data"]
    document["data"] |= {
        key: edited[key] for key in (*FILE_KEYS, "root", "through", "backgrounds") if key in edited
    }
    document |= {"trial": record.settings, "trial_seed": record.seed}
    search, resources = document["search"], document["resources"]
    search |= {"assess": None, "max_time": None, "recheck": int(record.is_rechecked)}
    search["rerun"] = search.get("rerun", {}) | {"top": int(record.is_rerun)}
    if record.threads:  # their number decides the order of sums, and so the rounding
        resources["cpus"] = record.threads
    if record.device == "cpu":
        resources |= {"gpus": 0, "device": "auto"}
    plan = plan_single_trial(document, overrides)
    keys = (override.partition("=")[0] for override in overrides)
    if all(key in LOCATIONS or key.partition(".")[0] != "data" for key in keys):
        refuse_other_data(folder, plan.data)
    return plan
