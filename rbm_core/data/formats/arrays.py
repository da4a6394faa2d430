"""Reading .npy files, and turning an array from any format into a `Table`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from rbm_core.data import limits
from rbm_core.data.column_values import Cells, from_arrow, narrowed
from rbm_core.data.formats.compression import unpacked
from rbm_core.data.table import Table
from rbm_core.errors import InputError

BYTES_PER_READ = 1 << 25
NO_PICKLE = "No pickle is ever loaded, since it could run code."


class Header(NamedTuple):
    """The layout of an array's bytes. `is_by_column` means Fortran order."""

    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype[Any]


def read_npy(path: Path) -> Table:
    with unpacked(path) as stream:
        return from_array(path, read_values(path, stream, read_header(stream)))


def read_header(stream: IO[bytes]) -> Header:
    """Read the header of an .npy stream, which is left at the first value."""
    is_first_version = npy.read_magic(stream) == (1, 0)
    return Header(
        *(npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(stream)
    )


def check_array(path: Path, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Refuse an array of Python objects, or one that is too large, before it is read.

    The longest axis is taken for the rows, since the array may yet be transposed.
    """
    if dtype.hasobject:
        raise InputError(
            f"{path} can't be read: it holds Python objects. {NO_PICKLE} Save a plain array of "
            "numbers or text, as with x.astype(float)."
        )
    if min(shape, default=0) < 0:
        raise ValueError(f"it declares the shape {shape}")
    longest_first = sorted(shape, reverse=True) or [1]
    limits.check_shape(path, [*longest_first, math.ceil(dtype.itemsize / 8)], path.stat().st_size)


def read_values(path: Path, stream: IO[bytes], header: Header) -> NDArray[Any]:
    """Read an array's values, narrowing them block by block.

    0/1 values that are stored as float64 are thus never all in memory at that width.
    """
    shape, is_by_column, dtype = header
    check_array(path, shape, dtype)
    count, size = math.prod(shape), max(1, BYTES_PER_READ // max(1, dtype.itemsize))
    blocks = [np.empty(0, dtype)] if not count else []
    for start in range(0, count, size):
        wanted = min(size, count - start) * dtype.itemsize
        if len(content := stream.read(wanted)) < wanted:
            found = start + len(content) // dtype.itemsize
            raise ValueError(f"it declares the shape {list(shape)}, and holds {found:,} values")
        blocks.append(compact(np.frombuffer(content, dtype)))
    return np.concatenate(blocks).reshape(shape, order="F" if is_by_column else "C")


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """Narrow an array of numbers to the smallest type that fits. Leave any other as it is."""
    return narrowed(array) if array.dtype.kind in "biuf" else array


def from_array(path: Path, array: NDArray[Any]) -> Table:
    """Make a table whose rows are the array's first axis. The other axes are flattened."""
    fields = array.dtype.names or ()
    kinds = {array.dtype[name].base.kind for name in fields} or {array.dtype.kind}
    if array.ndim == 0 or array.size == 0 or not kinds <= set("biufUS"):
        raise InputError(
            f"{path} holds an array of shape {array.shape} and type {array.dtype}. "
            "Save a plain array of numbers, with a row for each case."
        )
    limits.check_shape(path, array.shape)
    if not fields:
        return Table(path, _columns(array), row_shape=array.shape[1:] if array.ndim > 2 else None)
    columns, names = [], []
    for name in fields:
        own = _columns(compact(array[name]))
        columns += own
        names += [name] if len(own) == 1 else [f"{name}[{n}]" for n in range(len(own))]
    return Table(path, columns, names)


def _columns(array: NDArray[Any]) -> list[Cells]:
    columns = list(array.reshape(len(array), -1).T)
    is_text = array.dtype.kind in "US"
    return [from_arrow(pa.array(column.tolist())) for column in columns] if is_text else columns
