"""Detecting a stored table or model that is missing or cut off."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import safetensors

from sweeps.storage.places import Place


def is_whole(place: Place) -> bool:
    """Whether a Parquet or safetensors file is complete, judged by its metadata alone."""
    if not isinstance(place, Path):
        return place.is_file()  # an object on S3 appears whole or not at all
    try:
        place.open("rb").close()  # safetensors would report a denied permission as a missing file
        if place.suffix == ".parquet":
            pyarrow.parquet.read_metadata(place)
        else:
            with safetensors.safe_open(place, framework="numpy"):
                pass
    except (FileNotFoundError, pa.ArrowInvalid, safetensors.SafetensorError):
        return False
    return True
