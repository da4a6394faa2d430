"""Paths as users type them, and as they are shown."""

import os
from pathlib import Path


def typed_path(path: str | os.PathLike[str]) -> Path:
    # Path.expanduser raises for an unknown user. Left as it is, the path is reported as missing.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def shortened(path: Path) -> Path:
    """Relative to the working folder, if it lies inside."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
