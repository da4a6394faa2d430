"""`rbm-sweep fidelity`: how like the data a model's samples are, or those in a file."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from rbm_core.effort import FEWEST_REAL_ROWS, FEWEST_SAMPLES
from rbm_core.errors import InputError
from rbm_core.fidelity.comparison import MOST_ROWS, compare
from rbm_core.stored.gibbs_chains import unevenness
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray
from sweeps.config.loading import load_config
from sweeps.console.display import say
from sweeps.folder.saved_models import open_model
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.models import sampling
from sweeps.models.input_rows import Split, given_rows, rows_in_coding
from sweeps.planning.data_loading import load_data
from sweeps.storage.places import Place, as_local_file, place_of, s3_faults_explained

SAMPLES = 2 * MOST_ROWS
OVERLAP = 0.1  # a share of the rows, on top of three standard errors
NO_HELD_OUT_ROWS = (
    "These are the model's own training rows, so its samples may look better than they are. Give "
    "held-out rows, as with --split test."
)


def fidelity(
    subject: str, arguments: Sequence[str], split: Split | None, steps: int, seed: int
) -> dict[str, Any]:
    """Return what `rbm-sweep fidelity --json` prints. The arguments are that command's."""
    place = place_of(subject, "MODEL")
    if _is_model(place):
        stored = open_model(subject)
        given = given_rows(stored, subject, arguments, split, repeats=True)
        for note in given.notes:
            say(note)
        return of_model(stored, place, given.units, steps, seed)
    if split or not arguments:
        raise InputError(
            f"DATA: {place} is no model, so it is read as samples. Give a file of real rows as "
            "DATA, without --split."
        )
    source, *overrides = arguments
    data = load_data(load_config({"data": {"source": source}}, overrides).data)
    real = np.concatenate([part.values for part in data.parts.values()])
    given = rows_in_coding(data.raw.coding, subject, (), repeats=True)
    for note in (*data.notes, *data.caveats, *given.notes):
        say(note)
    samples = given.units
    _require(samples, FEWEST_SAMPLES, "SAMPLES")
    _require(real, FEWEST_REAL_ROWS, "DATA")
    return compare(samples, real, seed=seed)


def of_model(
    stored: StoredModel, place: Place, rows: RowArray, steps: int, seed: int
) -> dict[str, Any]:
    """Draw samples on the model's ladder, and compare them with `rows`."""
    _require(rows, FEWEST_REAL_ROWS, "DATA")
    options = sampling.SamplingOptions(SAMPLES, steps, "ladder", seed).checked(stored)
    training, caveats = sampling.training_rows(place), []
    drawn = sampling.on_ladder(stored, rows if training is None else training, options)
    if training is not None:
        unseen = _held_out(rows, training)
        if len(unseen) >= FEWEST_REAL_ROWS:
            rows = unseen
        else:
            training, caveats = None, [{"code": "no_held_out_rows", "text": NO_HELD_OUT_ROWS}]
    result = compare(drawn.draws.rows, rows, training, seed)
    result["warnings"] += [*unevenness(drawn.effective_size, SAMPLES), *caveats]
    return result | {"effective_samples": drawn.effective_size}


def _is_model(place: Place) -> bool:
    """A folder or an .npz file may also hold rows, so its content decides."""
    with s3_faults_explained(place, "MODEL"):
        if not place.exists():
            raise InputError(f"MODEL: {place} does not exist. Give a model or a file of samples.")
        if place.is_dir():
            return SweepFolder(place).is_visible
        if not place.name.lower().endswith(".npz"):
            return place.name.lower().endswith(".safetensors")
        with as_local_file(place) as path, suppress(BadZipFile), ZipFile(path) as archive:
            return "hidden_bias.npy" in archive.namelist()
    return False


def _held_out(rows: RowArray, training: RowArray) -> RowArray:
    """The rows less the training rows among them, which the whole data file has, for one.

    Rows may repeat by nature, so none is left out unless more of them match than that explains.
    """
    own, left = ([hash(row.astype(np.float32).tobytes()) for row in x] for x in (rows, training))
    counts = Counter(left)
    by_nature = sum(count for count in counts.values() if count > 1) / len(left)
    overlap = float(np.mean([key in counts for key in own]))
    if overlap < by_nature + OVERLAP + 1.5 / len(own) ** 0.5 and not counts <= Counter(own):
        return rows
    is_held_out = []
    for key in own:
        is_held_out.append(counts[key] <= 0)
        counts[key] -= 1
    return np.asarray(rows[is_held_out])


def _require(rows: RowArray, fewest: int, name: str) -> None:
    if len(rows) < fewest:
        raise InputError(f"{name}: {len(rows)} rows are too few to compare. Give {fewest} or more.")
