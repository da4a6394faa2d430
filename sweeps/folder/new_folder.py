"""Naming and claiming the folder of a new sweep, so that no two sweeps share one."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.storage.lease import LEASE, LOCK
from sweeps.storage.places import Named, Place, place_of, s3_faults_explained
from sweeps.storage.s3 import S3Path

DEFAULT_PARENT = Path("runs")
PARENT_VARIABLE = "RBM_SWEEP_RUNS"
MAX_NAME_LENGTH = 60
MANIFEST = "sweep.json"
IN_MEMORY_DATA = "data"  # the folder for arrays that were given in memory
# The names that a sweep creates before it writes its manifest.
BEFORE_THE_MANIFEST = re.compile(r"trials|\.claim-.*|\.+sweep\.json\..*")


def new_sweep_id() -> str:
    """Return an id that sorts by time, and differs between sweeps that start together."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def safe_name(name: str) -> str:
    """Shorten a name, and replace the characters that don't belong in a file's name."""
    return "".join(c if c.isalnum() or c in "-_" else "_" for c in name[:MAX_NAME_LENGTH])


def default_name(name: str, sweep_id: str) -> str:
    return f"{safe_name(name)}-{sweep_id}"


def new_folder(out: Named | None, name: str, sweep_id: str, claim: str | None = None) -> Place:
    """Create a folder for a new sweep.

    Args:
        out: The folder, which must be new or empty. With None, it is runs/NAME-ID.
        name: The sweep's name.
        sweep_id: The sweep's id.
        claim: A subfolder to create in a local folder, which marks the folder as taken.

    Raises:
        InputError: The folder is not empty, or can't be made.
    """
    if out:
        setting, place = "--out", place_of(out, "--out")
    else:
        parent = os.environ.get(PARENT_VARIABLE)
        setting = PARENT_VARIABLE if parent else "--out"
        place = place_of(parent or DEFAULT_PARENT, setting) / default_name(name, sweep_id)
    if isinstance(place, S3Path):
        with s3_faults_explained(place, setting):
            is_ours = _claim_prefix(place, sweep_id)
    else:
        is_ours = _claim_directory(place, claim, setting)
    if not is_ours:
        fix = "Choose a new folder."
        with suppress(OSError):
            if (place / MANIFEST).is_file() or is_false_start(place):
                fix = "Choose a new folder, or add --resume to go on with the sweep in it."
        raise InputError(f"--out: {place} is not empty, and is left as it is. {fix}")
    return place


def made_for_lease(place: Place) -> Place:
    """Create a local folder if it is missing, so that it can be locked, and return it."""
    if isinstance(place, Path):
        with _as_bad_input(place, "--out"):
            place.mkdir(parents=True, exist_ok=True)
    return place


@contextmanager
def _as_bad_input(path: Path, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{setting}: {path} can't be made ({error.strerror}). Choose another folder."
        ) from None


def _content(place: Place) -> list[Place]:
    return [entry for entry in place.iterdir() if entry.name not in (LOCK, LEASE)]


def _claim_directory(path: Path, claim: str | None, setting: str) -> bool:
    with _as_bad_input(path, setting):
        path.mkdir(parents=True, exist_ok=True)
        if _content(path):
            return False
        if claim:
            (path / claim).mkdir()  # of two sweeps that race for the folder, one fails here
    return True


def _claim_prefix(place: S3Path, sweep_id: str) -> bool:
    """Claim an empty prefix on S3, and return whether that succeeded.

    Each sweep writes a marker and then lists the prefix, so of two that race at most one wins.
    """
    if place.is_file() or _content(place):
        return False
    mark = place / f".claim-{sweep_id}"
    mark.write_bytes(b"")
    if _content(place) == [mark]:
        return True
    mark.unlink()
    return False


def is_false_start(place: Place) -> bool:
    """Whether the folder holds only the leftovers of a sweep killed before it wrote sweep.json."""
    entries = _content(place) if place.is_dir() else []
    is_own = all(BEFORE_THE_MANIFEST.fullmatch(entry.name) for entry in entries)
    return bool(entries) and is_own and not any(e.is_dir() and _content(e) for e in entries)


def clear_false_start(place: Place) -> None:
    if is_false_start(place):
        for entry in _content(place):
            _remove(entry)


def discard(place: Place) -> None:
    """Remove a sweep folder in which no trial has started, so that its name can be used again."""
    if (place / IN_MEMORY_DATA).is_dir():
        for entry in (place / IN_MEMORY_DATA).iterdir():
            entry.unlink()
    for entry in place.iterdir():
        _remove(entry)
    if isinstance(place, Path):
        with suppress(OSError):  # it may be the working folder, or a mount
            place.rmdir()


def _remove(entry: Place) -> None:
    if isinstance(entry, Path) and entry.is_dir():
        entry.rmdir()
    else:
        entry.unlink(missing_ok=True)  # a cluster's node may just have removed its probe file
