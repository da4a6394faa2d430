"""The files and folders that a config's `data` section names."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from rbm_core.data.formats.any_format import is_data_file
from rbm_core.data.formats.columnar import is_part
from rbm_core.data.published.built_in import BUILT_IN
from rbm_core.data.published.mnist import possible_files
from sweeps.config.data_section import Data
from sweeps.storage.places import Place
from sweeps.system.paths import file_name

PHOTOS = "backgrounds.photos"
LABEL_KEYS = ("label", "valid_label", "test_label")
FILE_KEYS = ("source", "valid", "test", *LABEL_KEYS)  # their relative paths start from data.root


@dataclass(frozen=True)
class Input:
    """A file or a folder that loading the data will read.

    Attributes:
        key: The key of the `data` section that names it, such as `source`.
        name: Its path or URI.
        wanted: For `root`, the files below it that a published set may be read from.
    """

    key: str
    name: str
    wanted: tuple[str, ...] = ()

    @property
    def is_folder(self) -> bool:
        return self.key in ("root", PHOTOS)

    def files_in(self, place: Place) -> list[str]:
        """Return the files to copy, as paths relative to `place`, which is where this input is.

        If `place` is itself a file, its relative path is the empty string.
        """
        if not self.is_folder:
            return [""] if place.is_file() else _parts_in(place)
        if self.key == PHOTOS:
            # No hidden file is a photograph, and Ray's upload would obey a .gitignore.
            entries = place.iterdir() if place.is_dir() else []
            return [e.name for e in entries if e.is_file() and not e.name.startswith(".")]
        present = {
            str(folder / entry.name)
            for folder in {PurePosixPath(name).parent for name in self.wanted}
            if (place / str(folder)).is_dir()
            for entry in (place / str(folder)).iterdir()
        }
        return [name for name in self.wanted if name in present and (place / name).is_file()]


def _parts_in(place: Place) -> list[str]:
    """Return the relative paths of the parts of a table that is stored as a folder."""
    if not place.is_dir():
        return []
    entries = [e for e in place.iterdir() if not e.name.startswith(("_", "."))]
    below = [f"{e.name}/{part}" for e in entries if e.is_dir() for part in _parts_in(e)]
    return [e.name for e in entries if is_part(e.name) and e.is_file()] + below


def inputs_of(data: Data) -> list[Input]:
    """Return every file and folder that loading this data will read.

    `data.root` is listed only for a published set. Reading the config has already joined it to the
    paths of other files.
    """
    files = {"source": data.source, "valid": data.valid, "test": data.test}
    inputs = [Input(key, name) for key, name in files.items() if name and name not in BUILT_IN]
    for key in LABEL_KEYS:
        label = getattr(data, key)
        if isinstance(label, str) and is_data_file(file_name(label)):
            inputs.append(Input(key, label))
    published = [file for name in files.values() for file in possible_files(name or "")]
    if data.root and published:
        inputs.append(Input("root", data.root, tuple(dict.fromkeys(published))))
    if data.backgrounds.photos:
        inputs.append(Input(PHOTOS, data.backgrounds.photos))
    if data.through:
        inputs.append(Input("through", data.through))
    return inputs


def with_inputs(data: Data, names: Mapping[str, str]) -> Data:
    """Return `data` with new paths for some inputs. `names` has the paths by `Input.key`."""
    changes: dict[str, object] = {key: name for key, name in names.items() if key != PHOTOS}
    if PHOTOS in names:
        changes["backgrounds"] = data.backgrounds.model_copy(update={"photos": names[PHOTOS]})
    return data.model_copy(update=changes)
