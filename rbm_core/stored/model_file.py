"""Model files: safetensors with our metadata, or a bare .npz with the same three arrays."""

import base64
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from rbm_core.data.coding.encoding import Coding, Encoding
from rbm_core.data.formats.arrays import read_header
from rbm_core.data.layers import Layer
from rbm_core.data.limits import check_unpacking
from rbm_core.errors import InputError

FORMAT_VERSION = 1
UNIT_TYPE = "binary"
MAX_WEIGHTS = 500_000_000
ARRAY_NAMES = ("weights", "visible_bias", "hidden_bias")
# The ladder is packed into the metadata, so that a program that takes all the arrays gets three.
LADDER_NAMES = ("visible_bias", "hidden_bias", "shares")
MOST_LADDER_BYTES = 30_000_000  # safetensors refuses a header of 100 MB. It can be found again


@dataclass(frozen=True)
class StoredModel:
    """The content of a model file. A file from another program may have no coding."""

    arrays: Layer  # in the order of ARRAY_NAMES
    coding: Coding | None = None
    provenance: dict[str, Any] = field(default_factory=dict)  # seed, epoch, base rates, settings
    below: tuple[Layer, ...] = ()  # the layers that its input passes through, from the lowest
    ladder: tuple[NDArray[Any], ...] = ()  # the top layer's, in the order of LADDER_NAMES

    @property
    def layers(self) -> tuple[Layer, ...]:
        return (*self.below, self.arrays)


def model_bytes(model: StoredModel) -> bytes:
    """Serialise a model as the content of a .safetensors file."""
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "unit_type": UNIT_TYPE,
        "data": json.dumps(model.coding and asdict(model.coding)),
        "training": json.dumps(model.provenance, allow_nan=False),
    }
    if model.below:
        metadata["layers_below"] = str(len(model.below))
    arrays = {
        prefix + name: np.ascontiguousarray(array)
        for prefix, layer in zip(_prefixes(len(model.below)), model.layers, strict=True)
        for name, array in zip(ARRAY_NAMES, layer, strict=True)
    }
    if 0 < sum(array.nbytes for array in model.ladder) <= MOST_LADDER_BYTES:
        feet = dict(zip(LADDER_NAMES, map(np.ascontiguousarray, model.ladder), strict=True))
        metadata["ladder"] = base64.b64encode(safetensors.numpy.save(feet)).decode()
    return safetensors.numpy.save(arrays, metadata)


def _prefixes(layers_below: int) -> Iterator[str]:
    """The prefix of each layer's array names, from the lowest. The top layer has none."""
    yield from (f"below.{number}." for number in range(layers_below))
    yield ""


def read_model(path: Path) -> StoredModel:
    """Read a .safetensors or .npz model. Raises `InputError` if it is damaged or unknown."""
    if not path.is_file():
        raise InputError(f"MODEL: {path} does not exist. Give a .safetensors or .npz model file.")
    try:
        arrays, metadata = _read_npz(path) if zipfile.is_zipfile(path) else _read_safetensors(path)
        _check_format(path, metadata)
        coding = _coding(json.loads(metadata.get("data", "null")))
        provenance = json.loads(metadata.get("training", "{}"))
        layers_below = int(metadata.get("layers_below", 0))
        packed = base64.b64decode(metadata.get("ladder", ""))
        feet = safetensors.numpy.load(packed) if packed else {}
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        safetensors.SafetensorError,
    ) as error:
        raise InputError(
            f"MODEL: {path} can't be read as a model ({error}). "
            "Give a whole .safetensors or .npz model file."
        ) from None
    layers = [_checked_layer(path, arrays, prefix) for prefix in _prefixes(layers_below)]
    if any(lower[0].shape[1] != len(upper[0]) for lower, upper in pairwise(layers)):
        raise InputError(f"MODEL: the layers in {path} don't fit together. Use another model.")
    ladder = _checked_ladder(path, feet, *layers[-1][0].shape)
    return StoredModel(layers[-1], coding, provenance, tuple(layers[:-1]), ladder)


def _checked_ladder(
    path: Path, arrays: dict[str, NDArray[Any]], visible: int, hidden: int
) -> tuple[NDArray[Any], ...]:
    if not (ladder := tuple(arrays[name] for name in LADDER_NAMES if name in arrays)):
        return ()
    shares, feet = ladder[-1], ladder[-1].size
    fits = [array.shape for array in ladder] == [(feet, visible), (feet, hidden), (feet,)]
    is_finite = all(np.isfinite(array).all() for array in ladder)
    if not (fits and is_finite and shares.min(initial=0) >= 0 and abs(shares.sum() - 1) < 1e-3):
        raise InputError(
            f"MODEL: the ladder in {path} doesn't fit its weights. If you changed those, leave "
            '"ladder" out of its metadata.'
        )
    return ladder


def _read_npz(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    with np.load(path, allow_pickle=False) as file:
        for member in {f"{name}.npy" for name in ARRAY_NAMES} & set(file.zip.namelist()):
            with file.zip.open(member) as stream:
                shape, _, dtype = read_header(stream)
            _check_size(path, shape)
            check_unpacking(path, math.prod(shape) * dtype.itemsize, path.stat().st_size)
        return {name: file[name] for name in ARRAY_NAMES if name in file}, {}


def _read_safetensors(path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    with safetensors.safe_open(path, framework="numpy") as file:
        present = file.keys()
        own = [name for name in present if name in ARRAY_NAMES or name.startswith("below.")]
        for name in own:
            _check_size(path, file.get_slice(name).get_shape())
        return {name: file.get_tensor(name) for name in own}, file.metadata() or {}


def _check_size(path: Path, shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_WEIGHTS:
        raise InputError(
            f"MODEL: {path} declares an array of shape {tuple(shape)}, and the limit is "
            f"{MAX_WEIGHTS:,} weights. Use another model."
        )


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
        encodings=tuple(
            Encoding(**each | {"categories": tuple(each["categories"])})
            for each in stored.get("encodings", ())
        ),
        counts=stored.get("counts"),
        label=tuple(stored.get("label", ())),
        id=stored.get("id"),
    )


def _checked_layer(path: Path, arrays: dict[str, NDArray[Any]], prefix: str) -> Layer:
    names = [prefix + name for name in ARRAY_NAMES]
    expected = "A model holds weights (visible × hidden), visible_bias and hidden_bias."
    for name in names:
        if name not in arrays:
            raise InputError(f"MODEL: {path} has no array {name!r}. {expected}")
        if arrays[name].dtype.kind not in "fiu" or not np.isfinite(arrays[name]).all():
            raise InputError(
                f"MODEL: {name} in {path} is not all finite numbers. Use another model."
            )
    weights, visible_bias, hidden_bias = (arrays[name] for name in names)
    # Biases are often saved as 1 × n.
    visible_bias, hidden_bias = visible_bias.ravel(), hidden_bias.ravel()
    if weights.shape != (len(visible_bias), len(hidden_bias)) or not weights.size:
        raise InputError(
            f"MODEL: in {path}, weights has shape {weights.shape}, with {len(visible_bias)} "
            f"visible and {len(hidden_bias)} hidden biases. {expected}"
        )
    return weights, visible_bias, hidden_bias
