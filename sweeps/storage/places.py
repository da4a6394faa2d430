"""Reading and writing a `Place`, which is a local path or a path on S3."""

import functools
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet

from rbm_core.errors import InputError
from sweeps.storage.s3 import S3Path
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import file_uri_path, is_uri, typed_path

Place = Path | S3Path
Named = str | os.PathLike[str] | S3Path  # a place as a user names it
Content = TypeVar("Content")

S3_READERS = 16
S3_FIX = (
    "Check that the bucket exists, and the endpoint, and that this machine has keys for it, "
    "as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
)


def place_of(named: Named, setting: str) -> Place:
    """Turn a path or a URI into an absolute place. Errors name the flag or key `setting`."""
    if isinstance(named, S3Path):
        return named
    name = os.fspath(named)
    if name.startswith("s3://"):
        return S3Path.parse(name, setting)
    if name.startswith("file://"):
        return file_uri_path(name, setting)
    if is_uri(name):
        raise InputError(
            f"{setting}: {without_credentials(name)} can't be used. Give a path, or an s3:// URI."
        )
    return typed_path(name).absolute()


def write_atomically(place: Place, content: bytes) -> None:
    """Replace a file in one step, so that neither a reader nor a crash ever finds a part of it."""
    if isinstance(place, S3Path):
        place.write_bytes(content)
        return
    place.parent.mkdir(exist_ok=True)
    partial = place.with_name(f".{place.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(place)
    finally:
        partial.unlink(missing_ok=True)


def write_parquet(place: Place, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, buffer)
    write_atomically(place, buffer.getvalue().to_pybytes())


def read_parquet(place: Place) -> pa.Table:
    try:
        return pyarrow.parquet.ParquetFile(pa.BufferReader(place.read_bytes())).read()
    except pa.ArrowInvalid:
        raise InputError(
            f"{place} is cut off or damaged. `rbm-sweep resume` makes it again."
        ) from None


def read_if_present(read: Callable[[Place], Content], place: Place) -> Content | None:
    """Return `read(place)`, or None if the file is missing or is removed meanwhile."""
    if not place.is_file():
        return None
    try:
        return read(place)
    except (InputError, FileNotFoundError):
        if place.is_file():
            raise
        return None  # it was removed just now


def read_present(read: Callable[[Place], Content], places: Sequence[Place]) -> list[Content]:
    """Read the files that exist, in order. On S3 several are read at once, to hide its latency."""
    if_present = functools.partial(read_if_present, read)
    if not places or isinstance(places[0], Path):
        return [content for content in map(if_present, places) if content is not None]
    with ThreadPoolExecutor(S3_READERS) as pool:
        return [content for content in pool.map(if_present, places) if content is not None]


def copy_down(place: Place, path: Path) -> None:
    """Copy a file to a local path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(place, Path):
        shutil.copyfile(place, path)
        return
    with path.open("wb") as target:
        place.read_into(target)


@contextmanager
def as_local_file(place: Place) -> Iterator[Path]:
    """Yield a local path to a file, for readers that need one.

    An object on S3 is downloaded to a temporary file. If it is missing, so is that file.
    """
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        path = Path(scratch) / place.name
        if place.is_file():
            copy_down(place, path)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(str(path), str(place))) from None


@contextmanager
def s3_faults_explained(place: Place, setting: str) -> Iterator[None]:
    """Turn a failure to reach S3 into an `InputError` that names the flag or key `setting`."""
    try:
        yield
    except OSError as error:
        if isinstance(place, Path):
            raise
        raise InputError(f"{setting}: {place} can't be reached ({error}). {S3_FIX}") from None
