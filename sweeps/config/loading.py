"""From CONFIG and its KEY=VALUE overrides to a validated `Config`."""

import copy
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import tune_configs
from rbm_core.data.built_in import BUILT_IN
from rbm_core.data.files import READERS, is_data_file
from rbm_core.errors import InputError, did_you_mean
from sweeps.config.messages import explain
from sweeps.config.schema import Config
from sweeps.config.yaml_text import parse_yaml
from sweeps.credentials import without_credentials
from sweeps.paths import file_name, is_uri, joined, typed_path

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

READY_FOLDER = Path(tune_configs.__file__).parent


def ready_sweeps() -> list[str]:
    return sorted(path.stem for path in READY_FOLDER.glob("*.yaml"))


def is_bare_data(source: ConfigSource) -> bool:
    """Whether CONFIG is a data file, with no config at all."""
    return not isinstance(source, Mapping) and is_data_file(file_name(os.fspath(source)))


def load_config(
    source: ConfigSource, overrides: Sequence[str] = (), trial: Mapping[str, Any] | None = None
) -> Config:
    """`trial` stands in for a missing section of that name, and can be overridden like it."""
    return validated(load_document(source, overrides, trial))


def load_document(
    source: ConfigSource, overrides: Sequence[str] = (), trial: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """The keys as they were given, with the overrides applied and whole paths."""
    document, folder = _document(source)
    if trial:
        document.setdefault("trial", copy.deepcopy(dict(trial)))
    for override in overrides:
        _apply(document, override)
    _anchor_paths(document, folder, {override.partition("=")[0] for override in overrides})
    return document


def validated(document: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InputError(without_credentials(explain(error))) from None


def refuse_other_keys(overrides: Sequence[str], keys: Sequence[str], command: str) -> None:
    for override in overrides:
        if (key := override.partition("=")[0]) not in keys:
            raise InputError(f"{key}: `{command}` has no such key. It takes {', '.join(keys)}.")


def _document(source: ConfigSource) -> tuple[dict[str, Any], Path]:
    """The config as written, and the folder that its paths start from."""
    if isinstance(source, Mapping):
        return copy.deepcopy(dict(source)), Path.cwd()
    name = os.fspath(source)
    if is_bare_data(name):
        return {"data": {"source": name}}, Path.cwd()
    path = READY_FOLDER / f"{name}.yaml" if name in ready_sweeps() else typed_path(name)
    if not path.is_file():
        raise InputError(
            f"CONFIG: {without_credentials(name)} is not a local file."
            f"{did_you_mean(name, ready_sweeps())} Give a YAML file, "
            f"a data file, or a ready sweep: {', '.join(ready_sweeps())}."
        )
    try:
        document = _read_config(path)
    except InputError as error:
        if path.suffix.lower() in (".yaml", ".yml", ".json"):
            raise
        raise InputError(
            f"{error}\nIf it is data, save it as one of {', '.join(READERS)}."
        ) from None
    return document, Path.cwd() if name in ready_sweeps() else path.parent


def _read_config(path: Path) -> dict[str, Any]:
    try:
        document = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(
            f"CONFIG: {path} can't be read ({error.strerror}). Check its permissions."
        ) from None
    if not isinstance(document, dict):
        raise InputError(
            f"CONFIG: {path} holds no keys. The shortest config is: data: {{source: digits}}"
        )
    return document


def _apply(document: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    *parents, last = parts = key.split(".", 1) if key.startswith("tags.") else key.split(".")
    if not equals or not all(parts):
        raise InputError(
            f"{without_credentials(override)}: an override is KEY=VALUE, such as search.trials=8."
        )
    section = document
    for part in parents:
        # A copy, since a YAML alias may share this mapping with another key.
        below = section.get(part)
        section[part] = dict(below) if isinstance(below, dict) else {}
        section = section[part]
    is_text = key == "name" or parents == ["tags"] or is_uri(text)
    section[last] = text if is_text else parse_yaml(text, key)


def _anchor_paths(document: dict[str, Any], config_folder: Path, overridden: set[str]) -> None:
    """Make the data's paths absolute, so that sweep.yaml works from anywhere."""
    data = document.get("data")
    if not isinstance(data, dict):
        return

    def anchor(section: Any, key: str, root: str | None = None) -> str | None:
        *parents, last = key.split(".")
        name = section.get(last) if isinstance(section, dict) else None
        if isinstance(name, os.PathLike):
            name = os.fspath(name)
        if not isinstance(name, str) or not name:
            return None
        if last in ("source", "valid", "test") and name in BUILT_IN:
            return None
        if last == "label" and not is_data_file(file_name(name)):
            return None
        is_typed = not overridden.isdisjoint({"data", ".".join(parents), key})
        section[last] = whole = joined(root or str(Path.cwd() if is_typed else config_folder), name)
        return whole

    root = anchor(data, "data.root")
    for key in ("source", "valid", "test", "label"):
        anchor(data, f"data.{key}", root)
    anchor(data, "data.through")
    anchor(data.get("backgrounds"), "data.backgrounds.photos")
