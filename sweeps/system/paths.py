"""Paths and URIs as users type them, and as they are shown."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from rbm_core.errors import InputError


def typed_path(path: str | os.PathLike[str]) -> Path:
    """The path that a user typed, with ~ expanded."""
    # Path.expanduser raises for an unknown user. Left as it is, the path is reported as missing.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def shortened(path: Path) -> Path:
    """The path relative to the working folder, if it lies inside, and otherwise as it is."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def is_uri(name: str) -> bool:
    return re.match(r"[A-Za-z][\w+.-]*://", name) is not None


def file_name(name: str) -> str:
    """The last part of a path, or of a URI's path."""
    return Path(name.partition("?")[0] if is_uri(name) else name).name


def joined(folder: str, name: str) -> str:
    """`name` inside a folder that may be a URI. An absolute path or a URI stays as it is."""
    if is_uri(name):
        return name
    if not is_uri(folder) or typed_path(name).is_absolute():
        return str((typed_path(folder) / typed_path(name)).absolute())
    base, mark, query = folder.partition("?")
    below = str(Path(name)) if folder.startswith("s3://") else quote(str(Path(name)))
    return f"{base.rstrip('/')}/{below}{mark}{query}"


def file_uri_path(uri: str, setting: str) -> Path:
    """The path in a file:// URI. A relative one is refused, in a message that names `setting`."""
    path = Path(unquote(uri.removeprefix("file://")))
    if not path.is_absolute():
        raise InputError(f"{setting}: {uri} has no absolute path. Write it as file:///FOLDER/NAME.")
    return path
