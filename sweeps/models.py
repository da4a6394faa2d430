"""A model as users name it: a file, or a sweep folder, which stands for its best model."""

import os

from rbm_core.errors import InputError
from rbm_core.model_file import StoredModel, read_model
from sweeps.folder import SweepFolder
from sweeps.paths import typed_path


def open_model(name: str | os.PathLike[str], key: str = "MODEL") -> StoredModel:
    path = typed_path(name)
    try:
        if path.is_dir():
            path = SweepFolder.open(path).best_model
            if not path.exists():
                raise InputError(f"no trial in {name} has finished. Use another sweep.")
        return read_model(path)
    except InputError as error:
        raise InputError(f"{key}: {str(error).removeprefix('MODEL: ')}") from None
