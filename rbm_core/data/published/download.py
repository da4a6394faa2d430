"""Published files: found in the user's folder, or else downloaded once into a shared cache."""

import gzip
import hashlib
import http.client
import os
import urllib.request
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from rbm_core.data.source import OnProgress
from rbm_core.errors import InputError

TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 18
MAX_BYTES = 1 << 27  # far above any of the files, packed or not


@dataclass(frozen=True)
class Archive:
    name: str
    urls: tuple[str, ...]  # of folders, tried in order
    # SHA-256 of each .gz file's unpacked content, since browsers unpack and Debian repacks.
    checksums: Mapping[str, str]
    subfolders: tuple[str, ...] = ()  # where other programs keep it, under their own root

    def places_of(self, name: str) -> list[Path]:
        """Where one of its files may lie, below a user's folder."""
        folders = ("", self.name, *self.subfolders)
        return [Path(folder, spelling) for folder in folders for spelling in _spellings(name)]


def locate(archive: Archive, root: Path | None, on_progress: OnProgress) -> list[Path]:
    """Each of the archive's files, checked. Nothing is downloaded or written if `root` is given."""
    if root is not None:
        return [_in_folder(archive, name, root) for name in archive.checksums]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    cache = Path(os.environ.get("RBM_SWEEP_CACHE") or caches / "rbm-sweep")
    folder = cache.expanduser().absolute() / archive.name
    return [_in_cache(archive, name, folder, on_progress) for name in archive.checksums]


def _in_folder(archive: Archive, name: str, root: Path) -> Path:
    found = [root / below for below in archive.places_of(name) if (root / below).is_file()]
    if whole := next((path for path in found if _is_whole(path, archive.checksums[name])), None):
        return whole
    problem = (
        f"{found[0]} is damaged, or is not from {archive.name}: its checksum differs"
        if found
        else f"{root} has no {name}"
    )
    raise InputError(
        f"data.root: {problem}. {_how_to_supply(archive, root)} "
        "Or leave data.root out, to have them downloaded."
    )


def _in_cache(archive: Archive, name: str, folder: Path, on_progress: OnProgress) -> Path:
    def cached() -> Path | None:
        copies = (folder / spelling for spelling in _spellings(name))
        return next((path for path in copies if _is_whole(path, archive.checksums[name])), None)

    if path := cached():  # without the lock, so that a read-only cache will do
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_progress(f"Waiting for another process to download {archive.name}", 0)
            lock.acquire()
        try:
            return cached() or _download(archive, name, folder, on_progress)
        finally:
            lock.release()
    except OSError as error:
        raise InputError(
            f"data.source: {archive.name} can't be stored in {folder} ({error.strerror}). "
            "Name another cache folder in RBM_SWEEP_CACHE, or a folder that has it as data.root."
        ) from None


def _download(archive: Archive, name: str, folder: Path, on_progress: OnProgress) -> Path:
    mirror = os.environ.get("RBM_SWEEP_MIRROR")
    partial, failures = folder / f".{name}.partial", []  # the lock makes one name enough
    try:
        for url in (f"{mirror.rstrip('/')}/{archive.name}/",) if mirror else archive.urls:
            try:
                content = _fetch(url + name, f"Downloading {name}", on_progress)
            except (OSError, ValueError, http.client.HTTPException) as error:
                failures.append(str(error))
                continue
            partial.write_bytes(content)
            if _is_whole(partial, archive.checksums[name]):
                return partial.replace(folder / name)
            failures.append("what arrived has the wrong checksum")
    finally:
        partial.unlink(missing_ok=True)
    raise InputError(
        f"data.source: {name} could not be downloaded ({'; '.join(dict.fromkeys(failures))}). "
        f"{_how_to_supply(archive, folder)} Or name a folder that has them as data.root."
    )


def _fetch(url: str, title: str, on_progress: OnProgress) -> bytes:
    on_progress(title, 0)
    content = bytearray()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        size = int(response.headers.get("Content-Length") or MAX_BYTES)
        while len(content) < MAX_BYTES and (chunk := response.read(CHUNK_BYTES)):
            content += chunk
            on_progress(title, len(content) / size)
    return bytes(content)


def _spellings(name: str) -> tuple[str, ...]:
    """As published, unpacked, and as some unpackers rename it."""
    unpacked = name.removesuffix(".gz")
    return name, unpacked, unpacked.replace("-idx", ".idx")


def _is_whole(path: Path, checksum: str) -> bool:
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=file) if is_packed else file).read(MAX_BYTES)
    except (OSError, EOFError, zlib.error):
        return False
    return hashlib.sha256(content).hexdigest() == checksum


def _how_to_supply(archive: Archive, folder: Path) -> str:
    return f"Put {', '.join(archive.checksums)} from {archive.urls[0]} in {folder}."
