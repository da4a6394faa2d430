"""An object or a prefix on S3, with the few methods of `Path` that a sweep folder needs."""

import functools
import io
import os
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, unquote

from pyarrow import fs

from rbm_core.errors import InputError
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import environment, signal_handlers_kept

OPTIONS = ("endpoint_override", "region", "scheme")
FORM = "s3://BUCKET/PATH, with ?endpoint_override=HOST:PORT&scheme=http for a server of your own"
CONNECT_SECONDS, REQUEST_SECONDS, ATTEMPTS = 5, 60, 5
CHUNK_BYTES = 16 * 2**20  # each chunk is one request
READS = 10  # attempts to read an object that keeps being replaced


@dataclass(frozen=True)
class S3Path:
    key: PurePosixPath  # the bucket, and then the object's key
    query: str = ""  # the URI's parameters
    # The access key and its secret. With None, this machine's own credentials are used.
    keys: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, uri: str, setting: str) -> "S3Path":
        """Parse an s3:// URI. Errors name the flag or key `setting`."""
        place, _, query = uri.removeprefix("s3://").partition("?")
        keys = None
        if ":" in place.partition("/")[0] and "@" in place:
            user, _, place = place.partition("@")
            access, _, secret = user.partition(":")
            keys = unquote(access), unquote(secret)
        key, options = PurePosixPath(place), dict(parse_qsl(query, keep_blank_values=True))
        is_bucket = key.parts and not {"/", ":", "@"} & set(key.parts[0])
        has_options = options.keys() <= set(OPTIONS) and all(options.values())
        has_scheme = options.get("scheme", "https") in ("http", "https")
        if (
            not is_bucket
            or not has_scheme
            or (keys and "@" in place)
            or ".." in key.parts
            or not has_options
        ):
            raise InputError(
                f"{setting}: {without_credentials(uri)} is not of the form {FORM}. "
                f"The only parameters are {', '.join(OPTIONS)}. In a key, write @ as %40."
            )
        return cls(key, query, keys)

    def __str__(self) -> str:
        return f"s3://{self.key}" + (f"?{self.query}" if self.query else "")

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, key=self.key / name)

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def parent(self) -> "S3Path":
        return replace(self, key=self.key.parent)

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def is_file(self) -> bool:
        return self._kind() == "File"

    def is_dir(self) -> bool:
        return self._kind() == "Directory"

    def iterdir(self) -> list["S3Path"]:
        found = self._files.get_file_info(fs.FileSelector(str(self.key), allow_not_found=True))
        return [self / info.base_name for info in found]

    def read_into(self, target: BinaryIO) -> None:
        """Copy one version of the object into `target`, starting again if it is replaced.

        pyarrow fetches the size and each chunk in separate requests, and so could mix two versions.
        """
        for _ in range(READS):
            target.seek(0)
            target.truncate()
            with self._open() as source:
                try:
                    while chunk := source.read(CHUNK_BYTES):
                        target.write(chunk)
                except OSError:  # raised, for one, if the new version is shorter
                    if not self._is_replaced(source):
                        raise
                else:
                    if not self._is_replaced(source):
                        return
        raise OSError(f"{self} was replaced each of the {READS} times that it was read")

    def read_bytes(self) -> bytes:
        content = io.BytesIO()
        self.read_into(content)
        return content.getvalue()

    def write_bytes(self, content: bytes) -> None:
        """Store the object, which appears whole or not at all."""
        with (
            signal_handlers_kept(defer=True),  # an interrupted stream would be stored half-written
            self._files.open_output_stream(str(self.key), compression=None) as file,
        ):
            file.write(content)

    def unlink(self, missing_ok: bool = False) -> None:
        try:
            self._files.delete_file(str(self.key))
        except FileNotFoundError:
            if not missing_ok:
                raise

    def _open(self) -> Any:
        return self._files.open_input_file(str(self.key))

    def _is_replaced(self, opened: Any) -> bool:
        with self._open() as now:
            return _version(now) != _version(opened)

    def _kind(self) -> str:
        return str(self._files.get_file_info(str(self.key)).type.name)

    @property
    def _files(self) -> Any:
        return _file_system(self.key.parts[0], self.query, self.keys)


def _version(opened: Any) -> list[bytes | None]:
    """Identify an object's version. Only a change that is undone within a second goes unseen."""
    return list(map(opened.metadata().get, ("ETag", "Last-Modified", "Content-Length")))


@functools.cache
def _file_system(bucket: str, query: str, keys: tuple[str, str] | None) -> Any:
    options: dict[str, Any] = dict(parse_qsl(query))
    if keys:
        options["access_key"], options["secret_key"] = keys
    if endpoint := _first_set("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"):
        options.setdefault("endpoint_override", endpoint)
    is_own_server = "endpoint_override" in options
    if "region" not in options:
        usual = _first_set("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
        options["region"] = usual if is_own_server else fs.resolve_s3_region(bucket)
    # Don't ask EC2's metadata service for keys to a server outside AWS. It has none, and off EC2
    # the request would only time out.
    stays_off_ec2 = is_own_server and "AWS_EC2_METADATA_DISABLED" not in os.environ
    with environment({"AWS_EC2_METADATA_DISABLED": "true"} if stays_off_ec2 else {}):
        return fs.S3FileSystem(
            connect_timeout=CONNECT_SECONDS,
            request_timeout=REQUEST_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(ATTEMPTS),
            allow_delayed_open=True,  # a small file then takes one request, and not three
            **options,
        )


def _first_set(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)
