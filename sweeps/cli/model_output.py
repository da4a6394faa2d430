"""The work of `sample` and `features`: from a stored model to a file, or to standard output."""

from collections.abc import Sequence

import pyarrow as pa

from rbm_core.data import layers
from rbm_core.errors import InputError
from sweeps.console.display import say
from sweeps.console.image_grid import grid_png, image_shape
from sweeps.folder.saved_models import coding_of, open_model
from sweeps.models import sampling, table_files
from sweeps.models.input_rows import Split, given_rows, rows_in_coding
from sweeps.models.sampling import SamplingOptions
from sweeps.storage.places import place_of, write_atomically


def write_samples(
    model: str,
    options: SamplingOptions,
    data: str | None,
    overrides: Sequence[str],
    probabilities: bool,
    out: str | None,
) -> None:
    """Sample a model, and write a table or a picture. The arguments are those of `sample`."""
    stored = open_model(model)
    place = table_files.checked_out(out, (*table_files.TABLES, ".png"), model, [data or ""])
    coding = coding_of(stored)
    shape = image_shape(coding, smallest_side=2)
    is_picture = place is not None and place.name.lower().endswith(".png")
    if is_picture and shape is None:
        raise InputError("--out: this model's rows are not images. Write .csv, .parquet or .npy.")
    if overrides and not data:
        raise InputError(
            f"{overrides[0]}: KEY=VALUE says how the file of --data is read. Give --data too."
        )
    starts = rows_in_coding(coding, data, overrides, repeats=True).units if data else None
    draws, warnings = sampling.sample(stored, place_of(model, "MODEL"), starts, options)
    if not probabilities:
        warnings += sampling.coding_warnings(stored)
    for warning in warnings:
        say(f"Warning: {warning}")
    if place and shape and is_picture:
        images = draws.probabilities if probabilities else draws.rows
        write_atomically(place, grid_png(images, shape))
    else:
        table = sampling.as_table(stored, draws, probabilities)
        table_files.write_table(place, table, bool(coding.columns), coding.shape)


def write_features(model: str, data: Sequence[str], split: Split | None, out: str | None) -> None:
    """Write a table of the hidden units' means. The arguments are those of `features`."""
    stored = open_model(model)
    place = table_files.checked_out(out, table_files.TABLES, model, data)
    given = given_rows(stored, model, data, split, repeats=False)
    for note in given.notes:
        say(note)
    hidden = layers.features(stored.layers, given.units)
    columns = {f"h{number}": unit for number, unit in enumerate(hidden.T)}
    is_array = place is not None and place.name.lower().endswith(".npy")
    keys = {"row": given.rows if split else None, "id": given.ids, "label": given.labels}
    leading = {} if is_array else {name: key for name, key in keys.items() if key is not None}
    table_files.write_table(place, pa.table(leading | columns))
