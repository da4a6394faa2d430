"""Opening a model that a user names: a file, or a sweep folder, which means its best model."""

from rbm_core.data.coding.encoding import Coding
from rbm_core.data.dataset import digest
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel, read_model
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.places import Named, Place, as_local_file, place_of, s3_faults_explained


def open_model(name: Named, key: str = "MODEL") -> StoredModel:
    """Read a model file, or a sweep folder's best model. Errors name the argument `key`."""
    place = place_of(name, key)
    try:
        with s3_faults_explained(place, "MODEL"):
            return read_stored(model_file(place))
    except InputError as error:
        raise InputError(f"{key}: {str(error).removeprefix('MODEL: ')}") from None


def model_file(place: Place) -> Place:
    """The place itself if it is not a folder, and else that sweep folder's best model."""
    if not place.is_dir():
        return place
    best = SweepFolder.open(place).best_model
    if not best.exists():
        raise InputError(f"no trial in {place} has finished. Use another sweep.")
    return best


def folder_around(model: Place) -> SweepFolder | None:
    """The sweep folder that `model` names or lies in, or None if there is none."""
    places = [model]
    if model.parent.name == "best":  # SWEEP/best/FILE
        places.append(model.parent.parent)
    elif model.parent.name.isdecimal():  # SWEEP/trials/N/FILE
        places.append(model.parent.parent.parent)
    return next((SweepFolder.open(p) for p in places if SweepFolder(p).is_visible), None)


def coding_of(stored: StoredModel) -> Coding:
    """How data maps to the model's units. A file that doesn't say takes values in 0..1."""
    return stored.coding or Coding(len(stored.layers[0][0]), (0, 1), "sample")


def layers_digest(stored: StoredModel) -> str:
    """A hash of all the model's parameters, which ties a stored classifier to its model."""
    return digest(*(array for layer in stored.layers for array in layer))


def read_stored(place: Place) -> StoredModel:
    with as_local_file(place) as path:
        return read_model(path)
