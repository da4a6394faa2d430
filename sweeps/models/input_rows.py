"""The rows that a command gives a stored model: a whole source, or one split of a sweep's data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding import learning
from rbm_core.data.coding.encoding import Coding, to_units
from rbm_core.data.loading import Loaded, read_source
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray
from sweeps.config.loading import load_config, refuse_other_keys
from sweeps.config.yaml_text import flow_yaml
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import coding_of, folder_around
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.data_loading import reading_of
from sweeps.planning.remote_data import fetched
from sweeps.planning.stored_config import LOCATIONS, stored_data
from sweeps.storage.places import place_of

Split = Literal["train", "valid", "test"]
Texts = NDArray[np.str_] | None

# The config keys that say how to read a file.
READING_KEYS = (
    "data.label",
    "data.drop",
    "data.id",
    "data.counts",
    "data.array",
    "data.header",
    "data.transpose",
    "data.range",
    "data.binarize",
    "data.root",
    "data.backgrounds.photos",
    "data.backgrounds.seed",
)


@dataclass(frozen=True)
class InputRows:
    """Rows that are encoded for a model, with what is known about each."""

    units: RowArray  # for each row, the values of the lowest layer's visible units
    coding: Coding
    notes: tuple[str, ...]  # to show to the user
    rows: NDArray[np.int64]  # each row's number in its file
    labels: Texts = None
    ids: Texts = None
    coding_warnings: tuple[str, ...] = ()  # the notes about values that the coding doesn't fit


def given_rows(
    stored: StoredModel, model: str, arguments: Sequence[str], split: Split | None, repeats: bool
) -> InputRows:
    """Read the rows that a command's arguments name, and encode them for a model.

    Args:
        stored: The model.
        model: The model's path, by which its sweep is found.
        arguments: DATA, which is optional with `split`, and then any KEY=VALUE.
        split: The part of a sweep's data to take, or None for all of DATA.
        repeats: As for `rows_in_coding`.
    """
    has_data = bool(arguments) and not ("=" in arguments[0] and arguments[0].startswith("data."))
    data, overrides = (arguments[0], arguments[1:]) if has_data else (None, arguments)
    if split is None:
        if data is None:
            raise InputError("DATA: give a data file, or --split for rows of the model's sweep.")
        return rows_in_coding(coding_of(stored), data, overrides, repeats)
    refuse_other_keys(overrides, LOCATIONS, "--split")
    if data and SweepFolder(place_of(data, "DATA")).is_visible:
        folder: SweepFolder | None = SweepFolder.open(data)
    else:
        folder = folder_around(place_of(model, "MODEL"))
        overrides = [*overrides, *([f"data.source={flow_yaml(data)}"] if data else [])]
    if folder is None:
        raise InputError(f"--split: {model} lies in no sweep folder. Give that folder as DATA.")
    return _split_of(stored, stored_data(folder, overrides), split)


def rows_in_coding(coding: Coding, name: str, overrides: Sequence[str], repeats: bool) -> InputRows:
    """Read the data source `name`, and encode it as a model's training data was.

    With `repeats`, each row comes as often as its count says, and labels and ids are left out.
    """
    refuse_other_keys(overrides, READING_KEYS, "this command")
    data = load_config({"data": {"source": name}}, overrides).data
    if "binarize" in data.model_fields_set:
        coding = replace(coding, binarize=data.binarize)
    with ProgressMeter() as meter, fetched(data, meter) as local:
        reading = reading_of(local, meter)
        if repeats and reading.label == "auto":  # a label left in would be one unit too many
            reading = replace(reading, label="none")
        source = read_source(local.source, reading, "DATA", coding)
        known, coding = coding, learning.adapted(coding, source, reading)
        rows = source.cases() if repeats else np.arange(len(source.values))
        units = to_units(source, coding, rows)
    unseen = learning.unseen_categories(source, coding, rows, "rows")
    coding_warnings = unseen + learning.rescaling(known, coding)
    notes = source.notes + source.caveats + coding_warnings
    labels, ids = (None, None) if repeats else (source.labels, source.ids)
    return InputRows(units, coding, notes, rows, labels, ids, coding_warnings)


def _split_of(stored: StoredModel, data: Loaded, split: Split) -> InputRows:
    of_model, of_sweep = coding_of(stored), data.raw.coding
    is_same_coding = of_model.units == of_sweep.units and (
        stored.coding is None
        or (of_model.columns, of_model.range, of_model.encodings)
        == (of_sweep.columns, of_sweep.range, of_sweep.encodings)
    )
    if not is_same_coding:
        raise InputError(
            "--split: this sweep and the model encode their data differently. Use a model that "
            "was trained on that data, or give a file as DATA, without --split."
        )
    notes = data.caveats
    if stored.provenance.get("data_fingerprint") != data.raw.fingerprint():
        notes += (
            "The model may have been trained on another split, and may have seen these rows.",
        )
    if (part := data.parts.get(split)) is None:
        raise InputError(
            f"--split: this sweep has no {split} rows. It has {', '.join(data.parts)}."
        )
    return InputRows(part.values, of_sweep, notes, part.rows, part.labels, part.ids)
