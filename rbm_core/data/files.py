"""Reading a data file of any supported format into a `Table`."""

import csv
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from rbm_core.data import idx
from rbm_core.data.delimited import read_delimited
from rbm_core.data.table import LABEL_NAMES, Table
from rbm_core.errors import InputError

# In an .npz file whose arrays are named after splits, the array that each setting stands for.
SPLIT_ARRAYS = {"data.source": "train", "data.valid": "valid", "data.test": "test", "DATA": "test"}
SPLITS = set(SPLIT_ARRAYS.values())


def is_data_file(name: str) -> bool:
    return _suffix(Path(name)) in READERS


def read_table(path: Path, key: str) -> Table:
    """Read the file that the setting `key` names."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        root = ", or its folder as data.root" if key.startswith("data.") else ""
        raise InputError(f"{key}: {path} {problem}. Give the path of a data file{root}.")
    reader = READERS.get(_suffix(path))
    if reader is None:
        raise InputError(
            f"{key}: the format of {path} is not known from its name. "
            f"Save it as one of {', '.join(READERS)}."
        )
    try:
        table = _read_numpy(path, key) if reader is _read_numpy else reader(path)
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        EOFError,
        csv.Error,
        zipfile.BadZipFile,
        zlib.error,
        pa.ArrowException,
    ) as error:
        raise InputError(
            f"{key}: {path} can't be read as a {_suffix(path)} file ({error}). "
            "Check that it is whole and has the right extension, or save it again."
        ) from None
    if not table.cells.num_rows or not table.cells.num_columns:
        raise InputError(f"{key}: {path} is empty. Choose a file with a row for each case.")
    return table


def _suffix(path: Path) -> str:
    if idx.NAME.fullmatch(path.name):
        return ".idx"
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_parquet(path: Path) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        return Table(path, file.read(), has_header=True)


def _read_numpy(path: Path, key: str = "data.source") -> Table:
    with path.open("rb") as file:
        loaded = np.load(file, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _from_array(path, loaded)
        split = SPLIT_ARRAYS.get(key)
        if len(loaded.files) > 1 and split and {*loaded.files} <= SPLITS:
            if split not in loaded.files:
                raise InputError(
                    f"{key}: {path} holds {loaded.files}, and no array named {split!r}. "
                    "Add one, or save the rows that you mean in a file of their own."
                )
            note = f"{key} is the array {split!r} of {path.name}."
            return replace(_from_array(path, loaded[split]), notes=(note,))
        labels = [name for name in loaded.files if name.lower() in LABEL_NAMES]
        others = [name for name in loaded.files if name not in labels]
        if len(others) != 1 or len(labels) > 1:
            raise InputError(
                f"{path} holds the arrays {loaded.files}, and it is unclear which has the rows. "
                "Save one array of rows, with any labels beside it as y, or name the arrays "
                "train, valid and test."
            )
        table = _from_array(path, loaded[others[0]])
        return replace(table, labels=_from_array(path, loaded[labels[0]])) if labels else table


def _from_array(path: Path, array: NDArray[Any]) -> Table:
    if array.ndim == 0 or array.size == 0 or array.dtype.kind not in "biufUS":
        raise InputError(
            f"{path} holds an array of shape {array.shape} and type {array.dtype}. "
            "Save a plain array of numbers, with a row for each case."
        )
    columns = array.reshape(len(array), -1).T.astype(array.dtype.newbyteorder("="), order="C")
    cells = pa.table({str(index): column for index, column in enumerate(columns)})
    return Table(path, cells, False, row_shape=array.shape[1:] if array.ndim > 2 else None)


READERS: dict[str, Callable[[Path], Table]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".data": read_delimited,
    ".amat": read_delimited,
    ".parquet": _read_parquet,
    ".npy": _read_numpy,
    ".npz": _read_numpy,
    ".idx": lambda path: _from_array(path, idx.read_idx(path)),
}
