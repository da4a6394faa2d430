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

READING = "label drop id counts array header transpose range binarize root"
READING += " backgrounds.photos backgrounds.seed"
READING_KEYS = tuple(f"data.{key}" for key in READING.split())


@dataclass(frozen=True)
class InputRows:
    units: RowArray
    coding: Coding
    notes: tuple[str, ...]
    rows: NDArray[np.int64]  # their numbers in their file
    labels: Texts = None
    ids: Texts = None
    doubts: tuple[str, ...] = ()  # those of the notes that bear on the units


def given_rows(
    stored: StoredModel, model: str, arguments: Sequence[str], split: Split | None, repeats: bool
) -> InputRows:
    """`arguments` are DATA, unless `split` stands in for it, and then any KEY=VALUE."""
    has_data = bool(arguments) and not ("=" in arguments[0] and arguments[0].startswith("data."))
    data, overrides = (arguments[0], arguments[1:]) if has_data else (None, arguments)
    if split is None:
        if data is None:
            raise InputError(
                "DATA: give a data file, or --split for rows of the model's own sweep."
            )
        return rows_for_model(stored, data, overrides, repeats)
    refuse_other_keys(overrides, LOCATIONS, "--split")
    if data and SweepFolder(place_of(data, "DATA")).is_visible:
        folder: SweepFolder | None = SweepFolder.open(data)
    else:
        folder = folder_around(place_of(model, "MODEL"))
        overrides = [*overrides, *([f"data.source={flow_yaml(data)}"] if data else [])]
    if folder is None:
        raise InputError(f"--split: {model} lies in no sweep folder. Give that folder as DATA.")
    return _split_of(stored, stored_data(folder, overrides), split)


def rows_for_model(
    stored: StoredModel, name: str, overrides: Sequence[str], repeats: bool
) -> InputRows:
    """With `repeats`, a row comes as often as its count says, and labels are not looked at."""
    refuse_other_keys(overrides, READING_KEYS, "this command")
    data = load_config({"data": {"source": name}}, overrides).data
    coding = coding_of(stored)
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
    doubts = learning.unseen_categories(source, coding, rows, "rows") + learning.rescaling(
        known, coding
    )
    labels, ids = (None, None) if repeats else (source.labels, source.ids)
    return InputRows(
        units, coding, source.notes + source.caveats + doubts, rows, labels, ids, doubts
    )


def _split_of(stored: StoredModel, data: Loaded, split: Split) -> InputRows:
    own, theirs = coding_of(stored), data.raw.coding
    is_alike = own.units == theirs.units and (
        stored.coding is None
        or (own.columns, own.range, own.encodings)
        == (theirs.columns, theirs.range, theirs.encodings)
    )
    if not is_alike:
        raise InputError(
            "--split: this sweep codes its data otherwise than the model does. Use a model that "
            "was trained on that data, or give a file as DATA, without --split."
        )
    notes = data.caveats
    if stored.provenance.get("data_fingerprint") != data.raw.fingerprint():
        notes += ("The model is not known to be of this split, so it may have seen these rows.",)
    if (part := data.parts.get(split)) is None:
        raise InputError(
            f"--split: this sweep has no {split} rows. It has {', '.join(data.parts)}."
        )
    return InputRows(part.values, theirs, notes, part.rows, part.labels, part.ids)
