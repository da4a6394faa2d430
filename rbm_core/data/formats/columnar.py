"""Parquet and Arrow: one file, or a folder of parts."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.ipc
import pyarrow.parquet

from rbm_core.data import limits
from rbm_core.data.column_values import Cells, from_arrow, joined
from rbm_core.data.formats.array_choice import split_in
from rbm_core.data.formats.dialect import refuse_duplicate_names
from rbm_core.data.table import Table
from rbm_core.errors import InputError

SUFFIXES = (".parquet", ".pq", ".arrow", ".feather", ".ipc")
PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
CELLS_PER_BATCH = 1 << 22


def is_part(name: str) -> bool:
    """Whether a file in a folder holds data. Spark also leaves _SUCCESS and checksums there."""
    return not name.startswith(("_", ".")) and name.lower().endswith(SUFFIXES)


def read_columnar(path: Path) -> Table:
    files = _parts(path) if path.is_dir() else [path]
    size = sum(file.stat().st_size for file in files)
    parts: dict[str, list[Cells]] = {}
    rows, index = 0, list[str]()
    for file in files:
        # A partition folder such as label=3 gives all of its rows that value in that column.
        keys = dict(p.split("=", 1) for p in file.relative_to(path).parts[:-1] if "=" in p)
        for batch in _batches(file, rows, size):
            refuse_duplicate_names(str(file), batch.schema.names)
            index = index or _pandas_index(batch.schema)
            own = dict(_flat_columns(file, batch, rows))
            own |= {k: pa.chunked_array([pa.repeat(v, len(batch))]) for k, v in keys.items()}
            if parts and own.keys() != parts.keys():
                raise InputError(
                    f"{file} differs from the rows before it in the column "
                    f"{min(own.keys() ^ parts.keys())!r}. Give all parts the same columns."
                )
            rows += len(batch)
            limits.check_shape(path, (rows, len(own)), size)
            for name, cells in own.items():
                parts.setdefault(name, []).append(cells)
    names = list(parts)
    return Table(
        path,
        [joined(parts.pop(name)) for name in names],
        [normalize("NFC", name) for name in names],
        row_names=tuple(at for at, name in enumerate(names) if name in index),
    )


def _parts(folder: Path) -> list[Path]:
    """The folder's data files in natural order, so that part-2 comes before part-10."""

    def natural(path: Path) -> list[str]:
        return [
            part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))
        ]

    def is_shown(path: Path) -> bool:
        return not any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)

    found = [p for p in folder.rglob("*") if is_part(p.name) and is_shown(p) and p.is_file()]
    splits = sorted(filter(None, {split_in(str(path.relative_to(folder))) for path in found}))
    if len(splits) > 1:
        raise InputError(
            f"{folder} has parts named both {splits[0]} and {splits[1]}, which would be mixed. "
            "Name the one as data.source, and the other as data.test or data.valid."
        )
    return sorted(found, key=natural)


def _batches(file: Path, rows_before: int, size: int) -> Iterator[pa.RecordBatch]:
    """Yield one file's batches that have rows, after checking the size that it declares."""
    with file.open("rb") as stream:
        start = stream.read(8)
    if start.startswith((ARROW_FILE, ARROW_STREAM)):
        yield from _arrow_batches(file, start.startswith(ARROW_FILE))
        return
    with pyarrow.parquet.ParquetFile(file, arrow_extensions_enabled=False) as parquet:
        about = parquet.metadata
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        width = max(about.num_columns, values // max(1, about.num_rows))
        limits.check_shape(file, (rows_before + about.num_rows, width), size)
        limits.check_unpacking(file, sum(group.total_byte_size for group in groups) // 8, size)
        for number in range(len(groups)):  # one group at a time, or pyarrow reads them all ahead
            size_of_batch = max(64, CELLS_PER_BATCH // max(1, width))
            yield from filter(len, parquet.iter_batches(size_of_batch, [number], use_threads=False))


def _arrow_batches(file: Path, is_random_access: bool) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(file)) as source:
        if not is_random_access:
            yield from filter(len, pyarrow.ipc.open_stream(source))
            return
        import pyarrow.dataset as datasets  # slow to import

        reader = pyarrow.ipc.open_file(source)
        rows = datasets.dataset(file, format="ipc").count_rows()  # from the headers alone
        limits.check_shape(file, (rows, len(reader.schema)), file.stat().st_size)
        yield from filter(len, map(reader.get_batch, range(reader.num_record_batches)))


def _flat_columns(file: Path, batch: pa.RecordBatch, first_row: int) -> Iterator[tuple[str, Cells]]:
    """Yield each column's name and cells. Lists of n numbers become n columns, `name[i]`."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        cells, width = column.storage if isinstance(column, pa.ExtensionArray) else column, None
        while _is_list(cells.type):
            lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
            if (lengths != lengths[0]).any():
                row = first_row + int(np.argmax(lengths != lengths[0])) // (width or 1)
                raise InputError(
                    f"{file}, row {row} (from 0), column {name!r}: its list is of another length "
                    "than the first. Give every row as many values."
                )
            cells, width = cells.flatten(), (width or 1) * int(lengths[0])
        flat = from_arrow(cells)
        if width and isinstance(flat, np.ndarray):
            for position, own in enumerate(flat.reshape(-1, width).T):
                yield f"{name}[{position}]", own
        else:
            yield name, flat if width is None else from_arrow(column)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _pandas_index(schema: pa.Schema) -> list[str]:
    """The names of the columns in which pandas stored a frame's index."""
    try:
        stored = json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
    except (KeyError, ValueError, TypeError):
        return []
    return [name for name in stored if isinstance(name, str)]
