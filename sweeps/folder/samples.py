"""A trial's samples and their scores, which the winner gets. Both can be made again."""

from contextlib import suppress
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage import json_files
from sweeps.storage.json_files import DamageError
from sweeps.storage.places import read_if_present, write_atomically


def write_samples(
    folder: SweepFolder, trial_id: int, states: NDArray[np.uint8], fidelity: dict[str, Any]
) -> None:
    """Save the top layer's visible states, and then their scores, which thus vouch for both."""
    write_atomically(folder.samples(trial_id), safetensors.numpy.save({"states": states}))
    json_files.write(folder.fidelity(trial_id), fidelity)


def forget_samples(folder: SweepFolder, trial_id: int) -> None:
    for place in folder.fidelity(trial_id), folder.samples(trial_id):
        place.unlink(missing_ok=True)


def read_fidelity(folder: SweepFolder, trial_id: int) -> dict[str, Any] | None:
    """The samples' scores, or None if they are missing or damaged."""
    with suppress(DamageError):
        return read_if_present(lambda place: json_files.read(place, ""), folder.fidelity(trial_id))
    return None


def read_samples(folder: SweepFolder, trial_id: int) -> NDArray[np.uint8] | None:
    """The samples, or None if they are missing or damaged."""
    with suppress(FileNotFoundError, KeyError, safetensors.SafetensorError):
        return safetensors.numpy.load(folder.samples(trial_id).read_bytes())["states"]
    return None
