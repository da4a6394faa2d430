"""Data of any shape, for benchmarks in which only the shape matters."""

from pathlib import Path

import numpy as np


def noise_file(folder: Path, rows: int, units: int) -> str:
    """Grey values that are uniform in 0..1, so a threshold turns half of them on."""
    path = folder / f"{rows}x{units}.npy"
    np.save(path, np.random.default_rng(0).random((rows, units), np.float32))
    return str(path)
