"""Model files: safetensors with our metadata, or a bare .npz with the same three arrays."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from rbm_core.data.coding import Coding
from rbm_core.errors import InputError

FORMAT_VERSION = 1
UNIT_TYPE = "binary"
ARRAY_NAMES = ("weights", "visible_bias", "hidden_bias")


@dataclass(frozen=True)
class StoredModel:
    arrays: tuple[NDArray[Any], ...]  # in the order of ARRAY_NAMES
    coding: Coding | None = None
    provenance: dict[str, Any] = field(default_factory=dict)  # seed, epoch, base rates, settings


def model_bytes(model: StoredModel) -> bytes:
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "unit_type": UNIT_TYPE,
        "data": json.dumps(model.coding and asdict(model.coding)),
        "training": json.dumps(model.provenance, allow_nan=False),
    }
    arrays = [np.ascontiguousarray(array) for array in model.arrays]
    return safetensors.numpy.save(dict(zip(ARRAY_NAMES, arrays, strict=True)), metadata)


def read_model(path: Path) -> StoredModel:
    if not path.is_file():
        raise InputError(f"MODEL: {path} does not exist. Give a .safetensors or .npz model file.")
    try:
        arrays, metadata = _read_npz(path) if zipfile.is_zipfile(path) else _read_safetensors(path)
        _check_format(path, metadata)
        coding = _coding(json.loads(metadata.get("data", "null")))
        provenance = json.loads(metadata.get("training", "{}"))
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        zipfile.BadZipFile,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(
            f"MODEL: {path} can't be read as a model ({error}). "
            "Give a whole .safetensors or .npz model file."
        ) from None
    return StoredModel(_checked_arrays(path, arrays), coding, provenance)


def _read_npz(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    with np.load(path, allow_pickle=False) as file:
        return {name: file[name] for name in ARRAY_NAMES if name in file}, {}


def _read_safetensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    with safetensors.safe_open(path, framework="numpy") as file:
        present = set(file.keys())
        arrays = {name: file.get_tensor(name) for name in ARRAY_NAMES if name in present}
        return arrays, file.metadata() or {}


def _check_format(path: Path, metadata: dict[str, str]) -> None:
    version = int(metadata.get("format_version", FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise InputError(
            f"MODEL: {path} has format version {version}, and this rbm-sweep reads up to "
            f"{FORMAT_VERSION}. Upgrade rbm-sweep."
        )
    if (unit_type := metadata.get("unit_type", UNIT_TYPE)) != UNIT_TYPE:
        raise InputError(
            f"MODEL: {path} has {unit_type!r} units, and this rbm-sweep knows only {UNIT_TYPE!r}. "
            "Open it with the program that wrote it."
        )


def _coding(stored: dict[str, Any] | None) -> Coding | None:
    if stored is None:
        return None
    low, high = stored["range"]
    return Coding(
        units=stored["units"],
        range=(low, high),
        binarize=stored["binarize"],
        columns=stored["columns"],
        other_columns=tuple(stored["other_columns"]),
        shape=stored["shape"] and tuple(stored["shape"]),
    )


def _checked_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    expected = "A model holds weights (visible × hidden), visible_bias and hidden_bias."
    for name in ARRAY_NAMES:
        if name not in arrays:
            raise InputError(f"MODEL: {path} has no array {name!r}. {expected}")
        if arrays[name].dtype.kind not in "fiu" or not np.isfinite(arrays[name]).all():
            raise InputError(
                f"MODEL: {name} in {path} is not all finite numbers. Use another model."
            )
    weights, visible_bias, hidden_bias = (arrays[name] for name in ARRAY_NAMES)
    # Biases are often saved as 1 × n.
    visible_bias, hidden_bias = visible_bias.ravel(), hidden_bias.ravel()
    if weights.shape != (len(visible_bias), len(hidden_bias)) or not weights.size:
        raise InputError(
            f"MODEL: in {path}, weights has shape {weights.shape}, with {len(visible_bias)} "
            f"visible and {len(hidden_bias)} hidden biases. {expected}"
        )
    return weights, visible_bias, hidden_bias
