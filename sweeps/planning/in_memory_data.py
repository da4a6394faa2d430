"""Save arrays and data frames given from Python as files, so that their sweep can be resumed."""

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
    """Save any data that is in memory to temporary files, which last as long as the context.

    An `InputError` from inside the context is reworded to name the data, and not its file.

    Args:
        config: The rows themselves, or a config whose `data` section may hold arrays or frames.
        labels: The rows' labels, or None.

    Yields:
        The config without that data, the overrides that name the files in its place, and the
        files by their keys in the `data` section.
    """
    is_bare = is_in_memory(config) or isinstance(config, list)
    arrays = {"source": config} if is_bare else {}
    if isinstance(config, Mapping) and isinstance(section := config.get("data"), Mapping):
        arrays = {key: section[key] for key in FILE_KEYS if is_in_memory(section.get(key))}
        config = {**config, "data": {k: v for k, v in section.items() if k not in arrays}}
    if labels is not None:
        arrays["label"] = labels
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        names = {key: "rows" if key == "source" else key for key in arrays}
        files = {key: save(arrays[key], Path(scratch, names[key]), f"data.{key}") for key in arrays}
        overrides = [f"data.{key}={flow_yaml(str(path))}" for key, path in files.items()]
        try:
            yield files["source"] if is_bare else config, overrides, files
        except InputError as error:
            message = str(error)
            for key, path in files.items():
                message = message.replace(str(path), f"the given data.{key}")
            raise InputError(message) from None
