"""Choosing among a file's named arrays: the rows, the labels, and the axis of the cases."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.formats.arrays import from_array
from rbm_core.data.formats.containers import Contents, StoredArray
from rbm_core.data.table import Table
from rbm_core.errors import InputError, did_you_mean

# The split that each setting reads, in a file with arrays such as x_train and x_test.
SPLIT_OF = {"data.valid": "valid", "data.test": "test", "DATA": "test"}
SPLIT_OF |= {"data.valid_label": "valid", "data.test_label": "test"}
SPLIT_WORD = re.compile(
    r"(?:(?<![a-z])|(?<=\b[xy]))(?:(train)(?:ing)?|(test)(?:ing)?|(val)(?:id(?:ation)?)?|(dev))"
    r"(?=$|[^a-z]|[xy]\b|set|data|image|label|target)"
)
LABEL_STEM = re.compile(r"(set)?(y|labels?|targets?|class(es)?)")
ROWS_STEM = re.compile(r"(set)?(|x|data|images?|features?|samples?|inputs?)")
NO_LABELS = re.compile(r"count|freq|weight|(^|_)ids?$|index|group$|fold|split", re.IGNORECASE)
MAX_GUESSED_CLASSES = 100


def choose_table(
    path: Path,
    contents: Contents,
    key: str,
    array: str | None,
    label: object,
    transpose: bool | None,
) -> Table:
    """Read the rows and labels that a setting asks for from a file of named arrays.

    Args:
        path: The file, for messages.
        contents: Its arrays, not yet read.
        key: The setting that named the file. It selects the split, as `SPLIT_OF` says.
        array: `data.array`, or None to choose by name and shape.
        label: `data.label`.
        transpose: `data.transpose`, or None to work it out from the labels' length.
    """
    # An array with no split in its name is for training if it has a namesake, as X beside Xtest.
    marked = {_stem(name) for name in contents if split_in(name) not in (None, "train")}
    splits = {n: split_in(n) or ("train" if _stem(n) in marked else None) for n in contents}
    has_splits = len(set(splits.values()) - {None}) > 1
    is_named = array in contents and key in ("data.source", "DATA")
    split = splits[array] if array and is_named else SPLIT_OF.get(key, "train")
    pool = {n: each for n, each in contents.items() if not has_splits or splits[n] in (split, None)}
    if has_splits and split not in splits.values():
        raise InputError(
            f"{key}: {path} holds {list(contents)}, and no array named {split!r}. Choose one with "
            "data.array, or save the rows that you mean in a file of their own."
        )
    if key.endswith("label"):
        return _labels_alone(path, pool, key)
    name = array if array and is_named else _rows_name(path, pool, key, array)
    others = {other: each for other, each in pool.items() if other != name}
    shape, notes = pool[name].shape, []
    label_name, labels = _labels(path, others, shape, label)
    if len(contents) > 1:
        beside = f", with labels from {label_name!r}" if label_name and label != "none" else ""
        notes.append(f"{key} is the array {name!r} of {path.name}{beside}.")
    if transpose is None:
        transpose = _is_transposed(path, name, shape, labels)
        if transpose:
            notes.append(f"The array {name!r} has a case in each column.")
    table = from_array(
        path, np.moveaxis(pool[name].read(), -1, 0) if transpose else pool[name].read()
    )
    if labels is not None and len(labels) != table.rows and labels.shape[-1] == table.rows:
        labels = labels.T
    # Another split is usable only if it has a namesake of each array that was read.
    stems = {_stem(each) for each in (name, label_name) if each}
    found = (s for s in ("valid", "test") if stems <= {_stem(n) for n in splits if splits[n] == s})
    return replace(
        table,
        labels=None if labels is None else from_array(path, labels),
        notes=tuple(notes),
        other_splits=tuple(each for each in found if each != split),
    )


def split_in(name: str) -> str | None:
    """The split that a name such as `x_train`, `Xtest` or `val/data` mentions, if any."""
    found = SPLIT_WORD.search(_words(name))
    return ("train", "test", "valid", "valid")[(found.lastindex or 1) - 1] if found else None


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _stem(name: str) -> str:
    """A name without its HDF5 group, split and punctuation: `x_train` and `Xtest` give `x`."""
    return re.sub(r"[^a-z0-9]", "", SPLIT_WORD.sub("", _words(name).rpartition("/")[2]))


def _is_vector(stored: StoredArray) -> bool:
    return not stored.is_table and math.prod(stored.shape) == max(stored.shape, default=1)


def _rows_name(path: Path, pool: Contents, key: str, array: str | None) -> str:
    if array:  # data.array=x_train also selects x_test for the test rows
        if like := [name for name in pool if _stem(name) == _stem(array) and key != "data.source"]:
            return like[0]
        if key in ("data.source", "DATA"):
            raise InputError(
                f"data.array: {path} has no array {array!r}.{did_you_mean(array, pool)} "
                f"It has {_listed(pool)}."
            )
    unlabelled = [name for name in pool if not LABEL_STEM.fullmatch(_stem(name))] or list(pool)
    matrices = [name for name in unlabelled if not _is_vector(pool[name])] or unlabelled
    for names in matrices, [name for name in matrices if ROWS_STEM.fullmatch(_stem(name))]:
        if len(names) == 1:
            return names[0]
    if not pool:
        raise InputError(f"{key}: {path} holds no plain array. Save one, with a row for each case.")
    largest = max(matrices, key=lambda name: math.prod(pool[name].shape))
    raise InputError(
        f"data.array: {path} holds {_listed(pool)}, and it is unclear which has the rows. "
        f"Choose one, as in data.array={largest!r}."
    )


def _labels(
    path: Path, others: Contents, shape: tuple[int, ...], label: object
) -> tuple[str | None, NDArray[Any] | None]:
    """The name and values of the array of labels, or two Nones.

    It is looked for even with data.label=none, since its length shows which axis has the cases.
    """

    def read(name: str) -> NDArray[Any]:
        return others[name].read().ravel() if _is_vector(others[name]) else others[name].read()

    if label not in ("auto", "none"):
        like = (name for name in others if isinstance(label, str) and _stem(name) == _stem(label))
        if name := (label if label in others else next(like, None)):
            return str(name), read(str(name))
        if isinstance(label, str) and others and not re.search(r"[./]", label):
            raise InputError(
                f"data.label: {path} has no array {label!r}.{did_you_mean(label, others)} "
                f"Beside the rows it has {_listed(others)}."
            )
        return None, None
    names = [name for name in others if LABEL_STEM.fullmatch(_stem(name))]
    names = [name for name in names if {*others[name].shape} & {shape[0], shape[-1]}] or names[:1]
    if not names:
        fitting = (n for n, each in others.items() if _is_vector(each) and each.shape)
        names = [n for n in fitting if max(others[n].shape) in (shape[0], shape[-1])]
        names = [name for name in names if not NO_LABELS.search(name) and _is_classes(read(name))]
    if len(names) > 1 and label == "auto":
        raise InputError(
            f"data.label: in {path}, both {names[0]!r} and {names[1]!r} could hold the labels. "
            f"Choose one, as in data.label={names[0]!r}, or set data.label=none."
        )
    return (names[0], read(names[0])) if names else (None, None)


def _labels_alone(path: Path, pool: Contents, key: str) -> Table:
    """Read a file that was named for its labels only."""
    names = [name for name in pool if LABEL_STEM.fullmatch(_stem(name))] or list(pool)
    if len(names) != 1:
        raise InputError(f"{key}: {path} holds {_listed(pool)}. Save the labels alone, or as y.")
    labels = pool[names[0]].read()
    return from_array(path, labels.ravel() if _is_vector(pool[names[0]]) else labels)


def _is_classes(vector: NDArray[Any]) -> bool:
    count = len(np.unique(vector))
    return vector.dtype.kind != "f" and 2 <= count <= min(MAX_GUESSED_CLASSES, len(vector) // 2)


def _is_transposed(
    path: Path, name: str, shape: tuple[int, ...], labels: NDArray[Any] | None
) -> bool:
    """Whether the cases lie along the array's last axis."""
    if labels is not None and (shape[0] in labels.shape) != (shape[-1] in labels.shape):
        return shape[-1] in labels.shape
    if labels is None and ".mat" in path.suffixes and shape[0] < shape[-1]:
        raise InputError(
            f"data.transpose: {name!r} in {path} is {' × '.join(map(str, shape))}, and MATLAB "
            f"data often has a case in each column. Set data.transpose=true if it has "
            f"{shape[-1]:,} cases, or data.transpose=false if it has {shape[0]:,}."
        )
    return False


def _listed(contents: Contents) -> str:
    sizes = (f"{name!r} ({'×'.join(map(str, each.shape))})" for name, each in contents.items())
    return ", ".join(list(sizes)[:20]) or "nothing"
