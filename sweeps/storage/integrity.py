"""Whether a stored table or model is all there, judged without reading it."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import safetensors

from sweeps.storage.places import Place


def is_whole(place: Place) -> bool:
    if not isinstance(place, Path):
        return place.is_file()  # an object appears whole or not at all
    try:
        place.open("rb").close()  # safetensors calls a file that it may not read a missing one
        if place.suffix == ".parquet":
            pyarrow.parquet.read_metadata(place)
        else:
            with safetensors.safe_open(place, framework="numpy"):
                pass
    except (FileNotFoundError, pa.ArrowInvalid, safetensors.SafetensorError):
        return False
    return True
