"""Data that is named by a URI, brought to this machine once for the readers."""

import http.client
import shutil
import tempfile
import urllib.request
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

from rbm_core.errors import InputError
from sweeps.config.inputs import Input, inputs_of, with_inputs
from sweeps.config.schema import Data
from sweeps.console.progress_bar import ProgressMeter
from sweeps.storage.places import copy_down, place_of, s3_faults_explained
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import file_name, is_uri

TIMEOUT_SECONDS = 30


@contextmanager
def fetched(data: Data, meter: ProgressMeter) -> Iterator[Data]:
    """`data` with local paths only. Messages name the URIs, and not the copies."""
    remote = [i for i in inputs_of(data) if is_uri(i.name) and i.key != "through"]
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        paths = {i.key: _fetch(i, Path(scratch) / i.key, meter) for i in remote}
        try:
            yield with_inputs(data, {key: str(path) for key, path in paths.items()})
        except InputError as error:
            message = str(error)
            for each in remote:
                message = message.replace(str(paths[each.key]), without_credentials(each.name))
            raise InputError(message) from None


def _fetch(wanted: Input, folder: Path, meter: ProgressMeter) -> Path:
    setting, path = f"data.{wanted.key}", folder / (file_name(wanted.name) or "data")
    is_web = wanted.name.startswith(("http://", "https://"))
    if is_web and wanted.is_folder:
        raise InputError(
            f"{setting}: a folder can't be listed over HTTP. Give a path or an s3:// URI. "
            "For a mirror of a published set, set RBM_SWEEP_MIRROR."
        )
    place = None if is_web else place_of(wanted.name, setting)
    if isinstance(place, Path):
        return place
    meter.say(f"Fetching {without_credentials(wanted.name)}")
    if place is None:
        _download(wanted.name, path, setting)
        return path
    with s3_faults_explained(place, setting):
        for below in wanted.files_in(place):
            copy_down(place / below, path / below)
    return path


def _download(url: str, path: Path, setting: str) -> None:
    path.parent.mkdir()
    try:
        parts = urlsplit(url)
        request = urllib.request.Request(
            parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        )
        if parts.username:
            login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
            request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as reply:
            with path.open("wb") as file:
                shutil.copyfileobj(reply, file)
            if reply.length:  # a cut-off table would read like a whole one
                raise OSError(f"its last {reply.length:,} bytes did not arrive")
    except (OSError, ValueError, http.client.HTTPException) as error:
        # An invalid URL's error quotes parts of it, which may be those of a password.
        cause = error if isinstance(error, OSError) else "it is no valid address, or broke off"
        raise InputError(
            f"{setting}: {without_credentials(url)} could not be downloaded ({cause}). "
            "Check the address, or download the file and give its path."
        ) from None
