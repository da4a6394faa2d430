"""Data that is passed from Python: arrays, tensors, sparse matrices and data frames."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from rbm_core.data import limits
from rbm_core.data.column_values import from_arrow
from rbm_core.data.formats.arrays import compact, from_array
from rbm_core.data.formats.dialect import refuse_duplicate_names
from rbm_core.data.table import Table
from rbm_core.errors import InputError


def is_in_memory(data: object) -> bool:
    return any(hasattr(data, name) for name in ("__array__", "__arrow_c_stream__", "toarray"))


def table_of(data: Any, name: str = "the input") -> Table:
    """Make the table that the same data in a file would give. Messages call it `name`."""
    held = _plain(data, name)
    if isinstance(held, np.ndarray):
        return from_array(Path(name), compact(held))
    if not held.num_rows:
        raise InputError(f"{name} has no rows.")
    return Table(Path(name), list(map(from_arrow, held.columns)), held.column_names)


def save(data: Any, stem: Path, name: str) -> Path:
    """Write the data to `stem`.npy, or `stem`.parquet if it has named columns. Return the path."""
    held = _plain(data, name)
    if isinstance(held, np.ndarray):
        path = stem.with_suffix(".npy")
        np.save(path, compact(held), allow_pickle=False)
    else:
        path = stem.with_suffix(".parquet")
        pyarrow.parquet.write_table(held, path)
    return path


def _plain(data: Any, name: str) -> Any:
    """Convert the data to a NumPy array, or to an Arrow table if its columns have names."""
    pandas = sys.modules.get("pandas")  # slow to import, and loaded already if this is a frame
    try:
        if pandas and isinstance(data, pandas.DataFrame):
            refuse_duplicate_names(name, list(map(str, data.columns)))
            if list(data.columns) == list(range(data.shape[1])) and data.dtypes.nunique() == 1:
                return _array(data)
            return pa.Table.from_pandas(data.rename(columns=str), preserve_index=False)
        if hasattr(data, "__arrow_c_stream__") and len(getattr(data, "shape", ())) == 2:
            return pa.table(data)
        if hasattr(data, "toarray"):
            limits.check_shape(name, data.shape)
            return data.toarray()
        return _array(data.detach().cpu() if hasattr(data, "detach") else data)
    except InputError:
        raise
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(
            f"{name} can't be used ({error}). Give rows of one length, and each column one type."
        ) from None


def _array(data: Any) -> Any:
    array = np.asarray(data)
    if array.dtype.kind not in "OT":  # neither Python objects nor variable-width strings
        return array
    # Arrow tells missing values from text, which str() would turn into a class called None.
    cells = pa.array(array.ravel().tolist(), from_pandas=True)
    if cells.null_count and not pa.types.is_floating(cells.type):
        row = cells.is_null().index(True).as_py() // max(1, array[:1].size)
        raise ValueError(f"row {row} has a missing value")
    return np.array(cells.to_numpy(zero_copy_only=False).tolist()).reshape(array.shape)
