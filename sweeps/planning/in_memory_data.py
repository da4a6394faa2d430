"""Arrays and data frames in a config. They become files in the sweep folder, so it can resume."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rbm_core.data.formats.in_memory import is_in_memory, save
from rbm_core.errors import InputError
from sweeps.config.inputs import FILE_KEYS
from sweeps.config.loading import ConfigSource
from sweeps.config.yaml_text import flow_yaml


@contextmanager
def as_files(config: Any, labels: Any) -> Iterator[tuple[ConfigSource, list[str], dict[str, Path]]]:
    """The config, further overrides for it, and the files that they name by their `data` keys."""
    is_bare = is_in_memory(config) or isinstance(config, list)
    held = {"source": config} if is_bare else {}
    if isinstance(config, Mapping) and isinstance(section := config.get("data"), Mapping):
        held = {key: section[key] for key in FILE_KEYS if is_in_memory(section.get(key))}
        config = {**config, "data": {k: v for k, v in section.items() if k not in held}}
    held |= {} if labels is None else {"label": labels}
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        names = {key: "rows" if key == "source" else key for key in held}
        files = {key: save(held[key], Path(scratch, names[key]), f"data.{key}") for key in held}
        overrides = [f"data.{key}={flow_yaml(str(path))}" for key, path in files.items()]
        try:
            yield files["source"] if is_bare else config, overrides, files
        except InputError as error:
            message = str(error)
            for key, path in files.items():
                message = message.replace(str(path), f"the given data.{key}")
            raise InputError(message) from None
