"""Arrays and data frames, as the tables that their files would give."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from rbm_core.data import limits
from rbm_core.data.column_values import from_arrow
from rbm_core.data.formats.arrays import compact, from_array
from rbm_core.data.formats.dialect import refuse_twin_names
from rbm_core.data.table import Table
from rbm_core.errors import InputError


def is_in_memory(data: object) -> bool:
    return any(hasattr(data, name) for name in ("__array__", "__arrow_c_stream__", "toarray"))


def table_of(data: Any, name: str = "the input") -> Table:
    if isinstance(held := _plain(data, name), np.ndarray):
        return from_array(Path(name), compact(held))
    if not held.num_rows:
        raise InputError(f"{name} has no rows.")
    return Table(Path(name), list(map(from_arrow, held.columns)), held.column_names)


def save(data: Any, stem: Path, name: str) -> Path:
    if isinstance(held := _plain(data, name), np.ndarray):
        np.save(path := stem.with_suffix(".npy"), compact(held), allow_pickle=False)
    else:
        pyarrow.parquet.write_table(held, path := stem.with_suffix(".parquet"))
    return path


def _plain(data: Any, name: str) -> Any:
    """An array, or an Arrow table if its columns have names."""
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(data, pandas.DataFrame):
            refuse_twin_names(name, list(map(str, data.columns)))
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
    if (array := np.asarray(data)).dtype.kind not in "OT":
        return array
    # Arrow tells missing values from text, which str() would turn into a class called None.
    cells = pa.array(array.ravel().tolist(), from_pandas=True)
    if cells.null_count and not pa.types.is_floating(cells.type):
        row = cells.is_null().index(True).as_py() // max(1, array[:1].size)
        raise ValueError(f"row {row} has a missing value")
    return np.array(cells.to_numpy(zero_copy_only=False).tolist()).reshape(array.shape)
