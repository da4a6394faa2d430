"""Reading a data file of any supported format into a `Table`. Its content decides the format."""

import csv
import lzma
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from rbm_core.data.formats import columnar, compression, containers, idx, libsvm
from rbm_core.data.formats.array_choice import choose_table
from rbm_core.data.formats.arrays import NO_PICKLE, from_array, read_npy
from rbm_core.data.formats.delimited import read_delimited
from rbm_core.data.formats.text_lines import text_preview
from rbm_core.data.source import Reading
from rbm_core.data.table import Table
from rbm_core.errors import InputError

SUFFIXES = dict.fromkeys((".csv", ".tsv", ".txt", ".data", ".dat", ".amat", ".labels"), "text")
SUFFIXES |= dict.fromkeys(columnar.SUFFIXES, "Parquet or Arrow")
SUFFIXES |= dict.fromkeys((".libsvm", ".svm", ".svmlight"), "libsvm")
SUFFIXES |= {".npy": ".npy", ".npz": ".npz", ".h5": "HDF5", ".hdf5": "HDF5", ".mat": ".mat"}
SUFFIXES |= dict.fromkeys((".pkl", ".pickle", ".joblib", ".pt", ".pth"), "pickle")
SUFFIXES |= dict.fromkeys((".xlsx", ".xls", ".ods"), "workbook")
MAGIC = {
    b"\x93NUMPY": ".npy",
    b"PK\x03\x04": ".npz",
    b"\x89HDF\r\n": "HDF5",
    b"MATLAB 7.3": "HDF5",
    b"MATLAB 5": ".mat",
    b"\xd0\xcf\x11\xe0": "workbook",
}
MAGIC |= dict.fromkeys(
    (columnar.PARQUET, columnar.ARROW_FILE, columnar.ARROW_STREAM), "Parquet or Arrow"
)
MAGIC |= {bytes([0x80, protocol]): "pickle" for protocol in range(2, 6)}
CONTAINERS = {
    ".npz": containers.open_npz,
    "HDF5": containers.open_hdf5,
    ".mat": containers.open_mat,
}
FORMATS = "CSV, TSV, Parquet, Arrow, .npy, .npz, IDX, libsvm, HDF5 or .mat"
START_BYTES = 1 << 16
# What the readers' libraries raise for a file that is cut off or damaged.
FAULTS = (OSError, ValueError, TypeError, LookupError, EOFError, RuntimeError, SyntaxError)
DAMAGE = (*FAULTS, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException)


def is_data_file(name: str) -> bool:
    """Whether a file's name has the extension of a known format. The file is not opened."""
    return _format_by_name(name) is not None


def read_table(path: Path, key: str, reading: Reading | None = None) -> Table:
    """Read a data file, or a folder of Parquet or Arrow parts.

    Args:
        path: The file or folder.
        key: The setting or argument that named it, such as "data.test" or "DATA". Errors start with
            it, and it selects the split in a file that holds several.
        reading: The user's settings for the array, the header and the orientation.
    """
    reading = reading or Reading()
    is_parts = path.is_dir() and any(columnar.is_part(file.name) for file in path.rglob("*"))
    if not path.is_file() and not is_parts:
        problem = (
            "is a folder with no Parquet or Arrow parts" if path.is_dir() else "does not exist"
        )
        root = ", or its folder as data.root" if key.startswith("data.") else ""
        raise InputError(f"{key}: {path} {problem}. Give the path of a data file{root}.")
    kind = _format_by_name(path.name) or "data"
    try:
        kind = "Parquet or Arrow" if is_parts else _format(path)
        table = _read(path, kind, key, reading)
    except InputError:
        raise
    except (*DAMAGE, MemoryError) as error:
        raise InputError(
            f"{key}: {path} can't be read as {kind} ({error or type(error).__name__}). "
            "Check that it is whole and has the right extension, or save it again."
        ) from None
    if not table.rows:
        raise InputError(f"{key}: {path} is empty. Choose a file with a row for each case.")
    return table


def _format_by_name(name: str) -> str | None:
    path = Path(name.lower())
    is_packed = path.suffix in compression.SUFFIXES
    path = Path(path.stem) if is_packed else path
    if idx.NAME.fullmatch(path.name):
        return "IDX"
    return SUFFIXES.get(path.suffix, "text" if is_packed else None)


def _format(path: Path) -> str:
    """The format that the file's first bytes show, or else the one that its name suggests."""
    compression.refuse_bomb(path)
    with compression.unpacked(path) as stream:
        start = stream.read(START_BYTES)
    kind = _format_by_name(path.name) or "text"
    # PAR1, Parquet's signature, is also a gene's name, with which a text header may start.
    if start.startswith(columnar.PARQUET) and start[4:5] != b"\x15":
        return kind
    for magic, found in MAGIC.items():
        if start.startswith(magic):
            return found
    if idx.is_idx(start):
        return "IDX"
    if kind == "text" and libsvm.is_libsvm(text_preview(start)):
        return "libsvm"
    return kind


def _read(path: Path, kind: str, key: str, reading: Reading) -> Table:
    if kind == "pickle":
        raise InputError(f"{key}: {path} is a pickle. {NO_PICKLE} Save the rows as {FORMATS}.")
    if kind == "workbook":
        raise InputError(f"{key}: {path} is a workbook. Save its sheet as CSV in UTF-8.")
    needs_seeking = kind in (*CONTAINERS, "Parquet or Arrow")
    if needs_seeking and path.is_file() and compression.is_packed(path):
        raise InputError(f"{key}: {path} is a compressed {kind} file. Unpack it first.")
    if kind in CONTAINERS:
        with CONTAINERS[kind](path) as contents:
            return choose_table(
                path, contents, key, reading.array, reading.label, reading.transpose
            )
    if reading.array is not None and key in ("data.source", "DATA"):
        raise InputError(f"data.array: {path} has no named arrays to choose from. Remove this key.")
    match kind:
        case "Parquet or Arrow":
            table = columnar.read_columnar(path)
        case ".npy":
            table = read_npy(path)
        case "IDX":
            table = from_array(path, idx.read_idx(path))
        case "libsvm":
            table = libsvm.read_libsvm(path)
        case _:
            table = read_delimited(path, None if key.endswith("label") else reading.header)
    return _transposed(table) if reading.transpose else table


def _transposed(table: Table) -> Table:
    """Swap rows and columns. Columns of words, such as the units' names, are left out."""
    numeric = [index for index in range(len(table.columns)) if not table.is_text(index)]
    if table.names[:1] == [""]:
        numeric = [index for index in numeric if index]
    array = table.matrix(numeric).reshape(table.rows, *(table.row_shape or [-1]))
    return from_array(table.path, np.moveaxis(array, -1, 0))
