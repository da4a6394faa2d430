"""Finding a published set's files: in the user's folder, or in a cache that downloads them."""

import gzip
import hashlib
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from filelock import FileLock, Timeout

from rbm_core.data.source import OnProgress
from rbm_core.errors import InputError
from rbm_core.system.http_download import CHUNK_BYTES, DownloadError, download_chunks

MAX_BYTES = 1 << 27  # a cap on what is downloaded or unpacked, far above any real file


@dataclass(frozen=True)
class Archive:
    """The files of one published data set: where to get them, and how to verify them."""

    name: str
    urls: tuple[str, ...]  # the folders to download from, tried in order
    # SHA-256 of each .gz file's unpacked content, since browsers unpack and Debian repacks.
    checksums: Mapping[str, str]
    subfolders: tuple[str, ...] = ()  # where other programs keep it, under their own root

    def places_of(self, name: str) -> list[Path]:
        """The relative paths at which the file `name` may lie in a user's folder."""
        folders = ("", self.name, *self.subfolders)
        return [Path(folder, spelling) for folder in folders for spelling in _spellings(name)]


def locate(archive: Archive, root: Path | None, on_progress: OnProgress) -> list[Path]:
    """Return the path of each of the archive's files, after verifying its checksum.

    Args:
        archive: The published set.
        root: A folder that has the files, in which case nothing is downloaded or written. With
            None, they come from the cache, and those that it lacks are downloaded.
        on_progress: Receives the progress of each download.
    """
    if root is not None:
        return [_in_folder(archive, name, root) for name in archive.checksums]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    cache = Path(os.environ.get("RBM_SWEEP_CACHE") or caches / "rbm-sweep")
    folder = cache.expanduser().absolute() / archive.name
    return [_in_cache(archive, name, folder, on_progress) for name in archive.checksums]


def _in_folder(archive: Archive, name: str, root: Path) -> Path:
    found = [root / below for below in archive.places_of(name) if (root / below).is_file()]
    for path in found:
        if _has_checksum(path, archive.checksums[name]):
            return path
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
        return next((path for path in copies if _has_checksum(path, archive.checksums[name])), None)

    if path := cached():  # checked before locking, so that a read-only cache works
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
    """Download one file into `folder`, from the first address that gives it intact."""
    mirror = os.environ.get("RBM_SWEEP_MIRROR")
    urls = (f"{mirror.rstrip('/')}/{archive.name}/",) if mirror else archive.urls
    partial = folder / f".{name}.partial"  # the caller's lock keeps other processes from this name
    failures = []
    try:
        for url in urls:
            chunks = download_chunks(url + name, lambda s: on_progress(f"Downloading {name}", s))
            try:
                with partial.open("wb") as file:
                    file.writelines(islice(chunks, MAX_BYTES // CHUNK_BYTES))
            except DownloadError as error:
                failures.append(str(error))
                continue
            if _has_checksum(partial, archive.checksums[name]):
                return partial.replace(folder / name)
            failures.append("what arrived has the wrong checksum")
    finally:
        partial.unlink(missing_ok=True)
    raise InputError(
        f"data.source: {name} could not be downloaded ({'; '.join(dict.fromkeys(failures))}). "
        f"{_how_to_supply(archive, folder)} Or name a folder that has them as data.root."
    )


def _spellings(name: str) -> tuple[str, ...]:
    """The names that a file may have: as published, unpacked, or renamed by an unpacker."""
    unpacked = name.removesuffix(".gz")
    return name, unpacked, unpacked.replace("-idx", ".idx")


def _has_checksum(path: Path, checksum: str) -> bool:
    try:
        with path.open("rb") as file:
            is_packed = file.peek(2).startswith(b"\x1f\x8b")
            content = (gzip.GzipFile(fileobj=file) if is_packed else file).read(MAX_BYTES)
    except (OSError, EOFError, zlib.error):
        return False
    return hashlib.sha256(content).hexdigest() == checksum


def _how_to_supply(archive: Archive, folder: Path) -> str:
    return f"Put {', '.join(archive.checksums)} from {archive.urls[0]} in {folder}."
