"""Loading a config: from the CONFIG argument and KEY=VALUE overrides to a validated `Config`."""

import copy
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import tune_configs
from rbm_core.data.formats.any_format import FORMATS, is_data_file
from rbm_core.data.formats.text_lines import text_preview
from rbm_core.data.published.built_in import BUILT_IN
from rbm_core.errors import InputError, did_you_mean
from sweeps.config.inputs import FILE_KEYS, LABEL_KEYS
from sweeps.config.messages import explain
from sweeps.config.schema import Config
from sweeps.config.yaml_text import MAX_BYTES, MAX_DEPTH, flow_yaml, parse_yaml
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import file_name, is_uri, joined, typed_path

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

READY_FOLDER = Path(tune_configs.__file__).parent
SCHEMA_FILE = READY_FOLDER / "schema.json"
CONFIG_SUFFIXES = (".yaml", ".yml", ".json")
LIKE_YAML = re.compile(r"(\s*#.*\n)*\s*(---|\{|[\w\"'-]+ *:\s)")


def ready_sweeps() -> list[str]:
    """The names of the configs that ship with the package."""
    return sorted(path.stem for path in READY_FOLDER.glob("*.yaml"))


def ready_purposes() -> dict[str, str]:
    """What each ready sweep is for: the first sentence of the comment that opens its file."""
    texts = {name: (READY_FOLDER / f"{name}.yaml").read_text("utf-8") for name in ready_sweeps()}
    return {name: re.split(r"\.\s", text)[0].removeprefix("# ") for name, text in texts.items()}


def is_bare_data(source: ConfigSource) -> bool:
    """Whether CONFIG names data, and not a config. If its name doesn't tell, its start does."""
    if isinstance(source, Mapping):
        return False
    name = os.fspath(source)
    if name in ready_sweeps() or file_name(name).lower().endswith(CONFIG_SUFFIXES):
        return False
    if is_data_file(file_name(name)) or is_uri(name):
        return True
    path = typed_path(name)
    if path.is_dir():
        if (path / "sweep.json").exists():
            raise InputError(
                f"CONFIG: {name} is a sweep folder. Use `rbm-sweep resume` to go on with it, or "
                f"give {path / 'sweep.yaml'} to repeat it."
            )
        return True
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            start = file.read(1 << 16)
    except OSError:
        return False
    return bool(start) and not LIKE_YAML.match(text_preview(start))


def load_config(
    source: ConfigSource, overrides: Sequence[str] = (), trial: Mapping[str, Any] | None = None
) -> Config:
    """Read a config, apply overrides, and validate it.

    Args:
        source: A YAML or JSON file, a ready sweep's name, a data file, or a mapping.
        overrides: Settings such as "search.trials=8", applied in order.
        trial: The `trial` section to use if the config has none. Overrides apply to it too.
    """
    return validated(load_document(source, overrides, trial))


def load_document(
    source: ConfigSource, overrides: Sequence[str] = (), trial: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Like `load_config`, but return the keys as given, with no validation and no defaults.

    The overrides are applied, and the data's paths are made absolute.
    """
    document, folder = _document(source)
    if trial:
        document.setdefault("trial", copy.deepcopy(dict(trial)))
    for override in overrides:
        _apply(document, override)
    _anchor_paths(document, folder, {override.partition("=")[0] for override in overrides})
    return document


def validated(document: Mapping[str, Any]) -> Config:
    """Validate a document. Its errors become one `InputError`, with no credentials in it."""
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InputError(without_credentials(explain(error))) from None


def as_override(key: str, value: Any) -> str:
    """Spell a Python value as the KEY=VALUE override that gives the same value."""
    if key in ("name", "data.split.group_pattern") or key.startswith("tags."):
        return f"{key}={value}"

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else str(other)

    return f"{key}={flow_yaml(json.loads(json.dumps(value, default=plain)))}"


def refuse_other_keys(overrides: Sequence[str], keys: Sequence[str], command: str) -> None:
    """Raise if an override sets anything but `keys`, which are those that `command` takes."""
    for override in overrides:
        key = override.partition("=")[0]
        if key not in keys:
            raise InputError(f"{key}: {command} has no such key. It takes {', '.join(keys)}.")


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
        if path.suffix.lower() in CONFIG_SUFFIXES:
            raise
        raise InputError(f"{error}\nIf it is data, save it as {FORMATS}.") from None
    return document, Path.cwd() if name in ready_sweeps() else path.parent


def _read_config(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            document = parse_yaml(file.read(MAX_BYTES + 1), str(path))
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
    """Set one KEY=VALUE in the document. The value is YAML, unless it can only be text."""
    key, equals, text = override.partition("=")
    # A tag's or a column's name may have dots of its own.
    if key.startswith("tags."):
        dots = 1
    elif key.startswith("data.threshold."):
        dots = 2
    else:
        dots = MAX_DEPTH
    *parents, last = parts = key.split(".", dots)
    if not equals or not all(parts):
        raise InputError(
            f"{without_credentials(override)}: an override is KEY=VALUE, such as search.trials=8."
        )
    last = last.strip("'") if dots == 2 else last
    section = document
    for part in parents:
        # A copy, since a YAML alias may share this mapping with another key.
        below = section.get(part)
        section[part] = dict(below) if isinstance(below, dict) else {}
        section = section[part]
    is_pattern = key == "data.split.group_pattern" and text != "null" and text[:1] not in "'\""
    is_text = key == "name" or parents == ["tags"] or is_uri(text) or is_pattern
    section[last] = text if is_text else parse_yaml(text, key)


def _anchor_paths(document: dict[str, Any], config_folder: Path, overridden: set[str]) -> None:
    """Make the data's paths absolute, so that sweep.yaml works from anywhere.

    A data file is relative to `data.root`, if that is set. Otherwise a path is relative to the
    config's folder, or to the working folder if an override gave it.
    """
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
        if last in LABEL_KEYS and not is_data_file(file_name(name)):
            return None
        is_typed = not overridden.isdisjoint({"data", ".".join(parents), key})
        section[last] = whole = joined(root or str(Path.cwd() if is_typed else config_folder), name)
        return whole

    root = anchor(data, "data.root")
    for key in FILE_KEYS:
        anchor(data, f"data.{key}", root)
    anchor(data, "data.through")
    anchor(data.get("backgrounds"), "data.backgrounds.photos")
