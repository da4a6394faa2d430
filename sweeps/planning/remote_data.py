"""Copying data that is named by a URI to this machine, since the readers take local files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbm_core.errors import InputError
from rbm_core.system.http_download import download_chunks
from sweeps.config.data_section import Data
from sweeps.config.inputs import Input, inputs_of, with_inputs
from sweeps.console.progress_bar import ProgressMeter
from sweeps.storage.places import copy_down, place_of, s3_faults_explained
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import file_name, is_uri


@contextmanager
def fetched(data: Data, progress: ProgressMeter) -> Iterator[Data]:
    """Yield `data` with each URI replaced by the path of a temporary local copy.

    An `InputError` from the body of the `with` is reworded to name the URIs, and not the copies.
    """
    remote = [each for each in inputs_of(data) if is_uri(each.name) and each.key != "through"]
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        paths = {each.key: _fetch(each, Path(scratch) / each.key, progress) for each in remote}
        try:
            yield with_inputs(data, {key: str(path) for key, path in paths.items()})
        except InputError as error:
            message = str(error)
            for each in remote:
                message = message.replace(str(paths[each.key]), without_credentials(each.name))
            raise InputError(message) from None


def _fetch(wanted: Input, folder: Path, progress: ProgressMeter) -> Path:
    """Copy one input into `folder`, and return its path. A file:// URI needs no copy."""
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
    progress.say(f"Fetching {without_credentials(wanted.name)}")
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
        with path.open("wb") as file:
            file.writelines(download_chunks(url))
    except OSError as error:
        raise InputError(
            f"{setting}: {without_credentials(url)} could not be downloaded ({error}). "
            "Check the address, or download the file and give its path."
        ) from None
