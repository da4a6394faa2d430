"""Write the files that describe a whole sweep: sweep.json, sweep.yaml and split.parquet."""

import importlib.metadata
import platform
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from rbm_core.data.baseline import guessing_error, independent_log_likelihood
from rbm_core.data.neighbours import most_neighbours
from sweeps.config.yaml_text import dump_yaml
from sweeps.folder.mlflow_store import Store
from sweeps.folder.new_folder import IN_MEMORY_DATA, new_sweep_id
from sweeps.folder.sweep_folder import FORMAT_VERSION, SweepFolder
from sweeps.planning.plan import Plan
from sweeps.storage.places import Named, write_atomically, write_parquet
from sweeps.system.credentials import without_credentials, without_evident_secrets

RECORDED_PACKAGES = "rbm-sweep torch numba numpy scipy scikit-learn ray optuna mlflow"


def create_folder(plan: Plan, out: Named | None, store: Store | None) -> SweepFolder:
    """Create the folder of a new sweep, with all that is needed to resume it.

    Args:
        plan: The sweep's plan.
        out: Where to put the folder, or None for the usual place.
        store: The MLflow store that the sweep logs to, if any.
    """
    sweep_id = new_sweep_id()
    folder = SweepFolder.create(out, plan.name, sweep_id)
    fixed = {
        "sweep_id": sweep_id,
        "name": plan.name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "ending": None,
        "command": "train" if plan.is_single else "run",
        "objective": plan.objectives[0],
        "objectives": plan.objectives,
        "measured_rows": plan.watching.rows,
        "every": plan.watching.every,
        "xi": plan.watching.xi,
        "searched": plan.searched,
        "starter": plan.starter,
        "has_default_budget": plan.has_default_budget,
        "data_range": plan.data.dataset.coding.range,
        "classes": plan.data.classes,
        "data_fingerprint": plan.fingerprint,
        "other_fingerprints": plan.data.other_fingerprints(),
        "rows": {split: len(part.rows) for split, part in plan.data.parts.items()},
        "layers_below": len(plan.data.dataset.below),
        "units": plan.data.dataset.units,
        "independent_log_likelihood": independent_log_likelihood(
            plan.data.dataset, plan.watching.rows
        ),
        "caveats": plan.data.caveats,
        "classifier": plan.classifier.method if plan.can_classify else None,
        "pair_recall": plan.data.dataset.pair_recall,
        "versions": versions(),
    }
    if plan.can_classify:
        fixed["guessing_error"] = guessing_error(plan.data.dataset)
        fixed["most_neighbours"] = most_neighbours(plan.data.dataset.train.classes)
    describe(folder, plan, store, fixed)
    return folder


def describe(folder: SweepFolder, plan: Plan, store: Store | None, more: dict[str, Any]) -> None:
    """Write a plan into its folder, for a new sweep or one that is resumed with changes.

    The manifest, sweep.json, holds the config too. A new folder gets it first, so that the sweep
    can be resumed however early it is killed.

    Args:
        folder: The sweep's folder.
        plan: The plan as it now stands.
        store: The MLflow store that the sweep logs to, if any.
        more: Further entries for the manifest.
    """
    kept = {
        key: folder.path / IN_MEMORY_DATA / file.name for key, file in plan.in_memory_files.items()
    }
    document = storable_config(plan, store)
    document["data"] |= {key: str(place) for key, place in kept.items()}
    config = dump_yaml(document)
    current = {
        "format_version": FORMAT_VERSION,  # an older folder now gets today's keys
        "trials": plan.trials,
        "mlflow_uri": store and store.public_uri,
    }
    if folder.is_visible:
        # On resuming, sweep.yaml goes first. A kill after the manifest would leave the older
        # file, which would be taken for the user's edit.
        write_atomically(folder.config, config.encode())
    folder.update_manifest(more | current | {"path": str(folder.path), "config": config})
    write_atomically(folder.config, config.encode())
    for key, place in kept.items():
        write_atomically(place, plan.in_memory_files[key].read_bytes())
    write_parquet(folder.path / "split.parquet", pa.table(plan.data.split_columns()))


def versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that can affect a result."""
    packages = {name: importlib.metadata.version(name) for name in RECORDED_PACKAGES.split()}
    return {"python": platform.python_version()} | packages


def storable_config(plan: Plan, store: Store | None) -> dict[str, Any]:
    """Return the content of sweep.yaml: the config without credentials or unused settings."""
    config = plan.config.model_dump()
    config["trial"] = {name: config["trial"][name] for name in plan.config.trial.settings()}
    config["data"] = _cleaned(config["data"], without_credentials)
    config["tags"] = _cleaned(config["tags"], without_evident_secrets)
    if plan.config.resources.gpus is None:
        config["resources"]["gpus"] = "auto"
    if plan.config.search.start is None:
        config["search"]["start"] = "auto"
    config["data"]["range"] = config["data"]["range"] or "auto"
    if store and config["tracking"]["uri"]:
        config["tracking"]["uri"] = store.public_uri
    return config


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(each, clean) for key, each in value.items()}
    return clean(value) if isinstance(value, str) else value
