"""Files of several named arrays: .npz, HDF5 and .mat. An array is read only once it is chosen."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.formats.arrays import NO_PICKLE, check_array, compact, read_header, read_values
from rbm_core.data.formats.libsvm import densified
from rbm_core.errors import InputError
from rbm_core.system.blocks import CELLS_PER_BLOCK

MATLAB_TEXT = ("char", "cell")
MATLAB_OTHERS = ("struct", "object", "function", "function_handle", "opaque", "unknown")


@dataclass(frozen=True)
class StoredArray:
    """One array in a file: its shape, and a function that reads it."""

    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    is_table: bool = False  # it has named fields


Contents = dict[str, StoredArray]


@contextmanager
def open_npz(path: Path) -> Iterator[Contents]:
    def read(member: str) -> NDArray[Any]:
        with archive.open(member) as stream:
            return read_values(path, stream, read_header(stream))

    def sparse() -> NDArray[Any]:
        from scipy.sparse import load_npz  # slow to import

        for each in contents.values():
            check_array(path, each.shape, np.dtype(np.int64))
        return densified(path, load_npz(path))

    with zipfile.ZipFile(path) as archive:
        members, contents = archive.namelist(), {}
        _refuse_other_archives(path, members)
        for member in (name for name in members if name.endswith(".npy")):
            with archive.open(member) as stream:
                shape, _, dtype = read_header(stream)
            contents[member[:-4]] = StoredArray(shape, partial(read, member), bool(dtype.names))
        if {"format", "shape", "data"} <= contents.keys():  # from scipy.sparse.save_npz
            yield {"data": StoredArray(tuple(read("shape.npy").tolist()), sparse)}
        else:
            yield contents


def _refuse_other_archives(path: Path, members: list[str]) -> None:
    if any(name.endswith(".npy") for name in members):
        return
    if any(name.endswith(".pkl") for name in members):
        raise InputError(f"{path} holds a pickle. {NO_PICKLE} Save the rows as .npy or Parquet.")
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise InputError(f"{path} is a workbook. Save its sheet as CSV in UTF-8.")
    raise InputError(f"{path} is a zip archive with no .npy file in it. Unpack it first.")


@contextmanager
def open_hdf5(path: Path) -> Iterator[Contents]:
    import h5py  # slow to import

    contents: Contents = {}

    def visit(name: str, node: Any) -> None:
        matlab_class = str(np.array(node.attrs.get("MATLAB_class", ""), np.str_))
        if "pandas_type" in node.attrs:
            raise InputError(
                f"{path} was saved by pandas, which keeps pickles in it. {NO_PICKLE} "
                "Save the frame with to_parquet."
            )
        if name.startswith("#") or matlab_class in (*MATLAB_TEXT, *MATLAB_OTHERS):
            return
        if "MATLAB_sparse" in node.attrs:
            shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
            contents[name] = StoredArray(shape, partial(_matlab_sparse, path, node, shape))
        is_array = isinstance(node, h5py.Dataset) and "MATLAB_sparse" not in node.parent.attrs
        if (
            is_array and node.shape and not (node.is_virtual or node.external)
        ):  # these read other files
            read = partial(_dataset, path, node, bool(matlab_class))
            shape = node.shape[::-1] if matlab_class else node.shape  # MATLAB reverses the axes
            contents[name] = StoredArray(shape, read, bool(node.dtype.names))

    with h5py.File(path, "r", locking=False) as file:
        file.visititems(visit)
        yield contents


def _dataset(path: Path, node: Any, is_by_column: bool) -> NDArray[Any]:
    """Read an HDF5 dataset, narrowing its numbers block by block."""
    import h5py  # slow to import

    if h5py.check_string_dtype(node.dtype):
        check_array(path, node.shape, np.dtype(f"S{max(8, node.dtype.itemsize)}"))
        return np.array(node.asstr("utf-8")[()], np.str_)
    check_array(path, node.shape, node.dtype)
    size = max(1, CELLS_PER_BLOCK // 4 // max(1, math.prod(node.shape[1:])))
    size += -size % (node.chunks or [1])[0]  # whole chunks, so that none is decompressed twice
    blocks = [compact(node[start : start + size]) for start in range(0, max(1, len(node)), size)]
    return np.concatenate(blocks).T if is_by_column else np.concatenate(blocks)


def _matlab_sparse(path: Path, node: Any, shape: tuple[int, int]) -> NDArray[Any]:
    from scipy.sparse import csc_array  # slow to import

    parts = (_dataset(path, node[name], False) for name in ("data", "ir", "jc"))
    return densified(path, csc_array(tuple(parts), shape))


@contextmanager
def open_mat(path: Path) -> Iterator[Contents]:
    import scipy.io  # slow to import
    import scipy.sparse

    def read(name: str, shape: tuple[int, ...], kind: str) -> NDArray[Any]:
        check_array(path, shape, np.dtype(np.uint8))
        array = scipy.io.loadmat(path, variable_names=[name], spmatrix=False)[name]
        if scipy.sparse.issparse(array):
            return densified(path, array)
        if kind == "cell":
            array = np.array([str(np.squeeze(cell)) for cell in array.flat]).reshape(shape)
        return compact(array)

    try:
        yield {
            name: StoredArray(shape, partial(read, name, shape, kind))
            for name, shape, kind in scipy.io.whosmat(path)
            if kind not in MATLAB_OTHERS and not name.startswith("__")
        }
    except scipy.io.matlab.MatReadError as error:
        raise ValueError(error) from None
