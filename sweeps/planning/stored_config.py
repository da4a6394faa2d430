"""Read the config of an existing sweep, and check that its data and settings are unchanged.

The sweep's folder may have been moved, and its sweep.yaml may have been edited.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rbm_core.data.loading import Loaded
from rbm_core.errors import InputError
from sweeps.config.dotted_keys import dotted_items
from sweeps.config.inputs import FILE_KEYS
from sweeps.config.loading import load_config, validated
from sweeps.config.schema import Config
from sweeps.config.yaml_text import parse_yaml
from sweeps.folder.mlflow_store import Store, choose_store
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.data_loading import load_data
from sweeps.planning.manifest import storable_config
from sweeps.planning.plan import Plan

# The keys that may change on resuming, since trials stay comparable. Tags may change too.
LOCATIONS = tuple(f"data.{key}" for key in (*FILE_KEYS, "root", "through", "backgrounds.photos"))
BUDGET_KEYS = ("search.trials", "search.per_cell", "search.max_time", "search.concurrency")
RESOURCES = tuple(f"resources.{key}" for key in ("cpus", "gpus", "device", "wait"))
CHANGEABLE = (*BUDGET_KEYS, *RESOURCES, *LOCATIONS, "tracking.uri")

# What differs, for each of the manifest's `other_fingerprints`.
OTHER_DATA = {
    "test": "the test rows are",
    "columns": "the columns or the classes are named",
    "below": "the layers of data.through are",
}


def as_started(folder: SweepFolder) -> dict[str, Any]:
    """Return the config as the sweep last ran with it, without any later edits of sweep.yaml."""
    return _document(folder.read_config_text(), folder)


def as_it_stands(folder: SweepFolder, overrides: Sequence[str]) -> dict[str, Any]:
    """Return sweep.yaml with the user's edits, and with new paths for data that moved with it.

    The overrides are not applied here. If one gives a new `data.root`, the paths below the old root
    are made relative again, so that they will start from the new one.
    """
    recorded = folder.read_config_text().encode()
    on_disk = folder.config.read_bytes() if folder.config.is_file() else b""
    # A file that holds only the start of the recorded config was cut off, and not edited.
    document = _document(recorded if recorded.startswith(on_disk) else on_disk, folder)
    data = document.get("data")
    if not isinstance(data, dict):
        return document
    if data.get("root") and any(override.startswith("data.root=") for override in overrides):
        for key in FILE_KEYS:
            if isinstance(data.get(key), str):
                data[key] = data[key].removeprefix(f"{data['root'].rstrip('/')}/")
    for section in data, data.get("backgrounds") or {}:
        for key in section.keys() & {*FILE_KEYS, "root", "through", "photos"}:
            if isinstance(section[key], str) and section[key].startswith("/"):
                section[key] = str(_after_the_move(Path(section[key]), folder))
    return document


def store_of(folder: SweepFolder, asked: str | None, key: str = "tracking.uri") -> Store | None:
    """Return the MLflow store of an existing sweep, or None if it is not tracked.

    Args:
        folder: The sweep's folder, which records the store that it has used.
        asked: The URI of a store to use instead, if any.
        key: The key or the option that gave `asked`, for error messages.
    """
    recorded = folder.read_manifest().get("mlflow_uri") or "none"
    if asked and asked != recorded:
        return choose_store(asked, key)
    store = choose_store(recorded)
    if store is None:
        return None
    if store.file:
        file = _after_the_move(store.file, folder)
        is_elsewhere = not file.parent.is_dir()  # as for a folder from another machine
        return choose_store(None if is_elsewhere else store.uri.replace(str(store.file), str(file)))
    # The recorded URI has no credentials, but the environment may have them.
    with_password = Store(os.environ.get("MLFLOW_TRACKING_URI", ""))
    return with_password if with_password.public_uri == recorded else store


def load_stored(config: Config) -> Loaded:
    """Load the data of an existing sweep. An error also says how to name data that has moved."""
    try:
        return load_data(config.data)
    except InputError as error:
        raise InputError(
            f"{error}\nThis needs the data that the sweep was started on. If that has moved, add "
            "its place to the command, as in data.source=FILE."
        ) from None


def stored_data(folder: SweepFolder, overrides: Sequence[str] = ()) -> Loaded:
    """Load the data of the sweep in a folder, and check that it has not changed."""
    data = load_stored(load_config(as_it_stands(folder, overrides), overrides))
    refuse_other_data(folder, data)
    return data


def refuse_other_data(folder: SweepFolder, data: Loaded) -> None:
    """Raise `InputError` unless this is the data that the sweep was started on."""
    manifest, found = folder.read_manifest(), data.other_fingerprints()
    stored = manifest.get("other_fingerprints", {})
    faults = [
        fault for name, fault in OTHER_DATA.items() if stored.get(name, found[name]) != found[name]
    ]
    if data.raw.fingerprint() != manifest["data_fingerprint"]:
        faults.insert(0, "the training or validation rows are")
    if faults:
        raise InputError(
            f"data: the data has changed since the sweep in {folder.path} started: {faults[0]} "
            "different, so old and new trials could not be compared. Put the earlier data back, "
            "or name its place, as in data.source=FILE. For the new data, start a new sweep."
        )


def refuse_other_settings(folder: SweepFolder, plan: Plan) -> None:
    """Raise `InputError` if the plan differs from the recorded sweep in a key that must stay."""
    started = as_started(folder)
    given = dict(dotted_items(started))
    old, new = (
        dict(dotted_items(validated(document).model_dump()))
        for document in (started, storable_config(plan, None))
    )
    for key in old | new:
        # A sweep from an older release lacks the keys that were added since.
        is_newer_key = key not in given and key in old and old[key] is None
        if old.get(key) != new.get(key) and not is_newer_key and not is_changeable(key):
            raise InputError(
                f"{key}: the sweep in {folder.path} was started with {old.get(key)}, and this is "
                f"{new.get(key)}. Put that back to go on with it, or start a new sweep."
            )


def is_changeable(key: str) -> bool:
    """Whether a key may get another value when a sweep is resumed."""
    return key in CHANGEABLE or key.startswith("tags.")


def _document(text: str | bytes, folder: SweepFolder) -> dict[str, Any]:
    if not isinstance(document := parse_yaml(text, str(folder.config)), dict):
        raise InputError(f"{folder.config} holds no keys. Restore it from a copy.")
    return document


def _after_the_move(path: Path, folder: SweepFolder) -> Path:
    """Return where a missing file is now, if it moved along with the folder, or else `path`."""
    before = folder.read_manifest().get("path", "")
    if path.exists() or not isinstance(folder.path, Path) or not before.startswith("/"):
        return path
    moved = Path(os.path.normpath(folder.path / os.path.relpath(path, before)))
    return moved if moved.exists() else path
