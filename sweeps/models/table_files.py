"""Writing tables for other tools: as CSV that is safe in a spreadsheet, Parquet, or .npy."""

import csv
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rbm_core.data.column_values import is_number
from rbm_core.errors import InputError
from sweeps.config.inputs import FILE_KEYS
from sweeps.folder.saved_models import folder_around
from sweeps.planning.stored_config import as_it_stands
from sweeps.storage.places import Place, place_of, write_atomically, write_parquet
from sweeps.system.paths import file_name, is_uri, typed_path

TABLES = (".csv", ".parquet", ".npy")
SWEEP_TABLES = ("split.parquet", "trials.parquet", "curves.parquet", "test_predictions.parquet")
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, such as =1+1."""
    return f"'{text}" if FORMULA.match(text) and not is_number(text) else text


def csv_bytes(table: pa.Table, has_header: bool = True) -> bytes:
    text = io.StringIO()
    _write_csv(text, table, has_header)
    return text.getvalue().encode()


def checked_out(
    out: str | None, suffixes: Sequence[str], model: str, inputs: Sequence[str]
) -> Place | None:
    """Check --out before any work is done, and return its place, or None for standard output.

    Args:
        out: The value of --out.
        suffixes: The endings that its name may have.
        model: The command's model. Neither it nor its sweep's data and tables may be overwritten.
        inputs: The command's DATA and KEY=VALUE arguments, whose files are protected likewise.
    """
    if out is None or out == "-":
        return None
    place = place_of(out, "--out")
    if not file_name(out).lower().endswith(tuple(suffixes)):
        raise InputError(f"--out: the name of {place} must end in one of {', '.join(suffixes)}.")
    named = [model, *(each.rpartition("=")[2] for each in inputs), *inputs]
    places = [
        place_of(each, "DATA") for each in named if each == model or (each and not is_uri(each))
    ]
    for folder in filter(None, map(folder_around, places)):
        data = as_it_stands(folder, ())["data"]
        named += [data[key] for key in FILE_KEYS if isinstance(data.get(key), str)]
        named += [str(folder.path / name) for name in SWEEP_TABLES]
    if any(str(place) == each or _is_same_file(place, typed_path(each)) for each in named):
        raise InputError(
            f"--out: {place} is this command's own input, or its sweep's. Name another."
        )
    if isinstance(place, Path):
        place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _is_same_file(place: Place, other: Path) -> bool:
    return isinstance(place, Path) and place.exists() and other.exists() and place.samefile(other)


def write_table(
    place: Place | None,
    table: pa.Table,
    has_header: bool = True,
    row_shape: Sequence[int] | None = None,
) -> None:
    """Write a table in the format that its file's name says, or with None, print it as CSV.

    In a .npy file, each row gets the `row_shape`.
    """
    if place is None:
        _write_csv(sys.stdout, table, has_header)
    elif place.name.lower().endswith(".parquet"):
        write_parquet(place, table)
    elif place.name.lower().endswith(".npy"):
        if any(pa.types.is_string(kind) for kind in table.schema.types):
            raise InputError("--out: these rows have text in them. Write .csv or .parquet.")
        content = io.BytesIO()
        np.save(content, np.column_stack(table.columns).reshape(len(table), *row_shape or [-1]))
        write_atomically(place, content.getvalue())
    else:
        write_atomically(place, csv_bytes(table, has_header))


def _write_csv(stream: IO[str], table: pa.Table, has_header: bool) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    if has_header:
        writer.writerow(map(as_spreadsheet_text, table.column_names))
    for batch in table.to_batches(1000):
        columns = []
        for column in batch.columns:
            cells = pc.fill_null(column.cast(pa.string()), "").to_pylist()
            columns.append(map(as_spreadsheet_text, cells) if column.type == pa.string() else cells)
        writer.writerows(zip(*columns, strict=True))
