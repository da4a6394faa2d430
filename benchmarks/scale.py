"""Memory and time for large binary data: `rbm-sweep train` for one epoch, watched from outside."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

UNITS, ROWS = 784, (60_000, 600_000)
MAX_GB, MAX_TIME_RATIO = 3.0, 1.25  # the second is of the time for each row
SETTINGS = ["trial={hidden_units: 500, batch_size: 100}", "stop={xi: none, max_epochs: 1}"]
SETTINGS += ["search={ais_steps: 100, recheck: 0}", "tracking.uri=none"]

Bits = NDArray[np.uint8]


def as_csv(path: Path, rows: Bits) -> None:
    text = np.full((len(rows), 2 * UNITS), ord(","), np.uint8)
    text[:, ::2], text[:, -1] = rows + ord("0"), ord("\n")
    text.tofile(path)


WRITERS: dict[str, Callable[[Path, Bits], None]] = {
    "uint8.npy": np.save,
    "float32.npy": lambda path, rows: np.save(path, rows.astype(np.float32)),
    "rows.csv": as_csv,
    "rows.parquet": lambda path, rows: pyarrow.parquet.write_table(
        pa.table({f"u{unit}": column for unit, column in enumerate(rows.T.copy())}), path
    ),
}


def write(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    rates = random.integers(0, 100, (10, UNITS), np.uint8)[random.integers(0, 10, count)]
    WRITERS[path.name](
        path, (random.integers(0, 256, rates.shape, np.uint8) < rates).view(np.uint8)
    )


def measure(path: Path) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in GB."""
    with tempfile.TemporaryDirectory() as out:
        command = [str(Path(sys.executable).with_name("rbm-sweep")), "train", str(path), *SETTINGS]
        started = time.monotonic()
        process = subprocess.Popen([*command, "--out", out], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{path.name} could not be trained on.")
        return time.monotonic() - started, usage.ru_maxrss / 1e6 * 1.024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=list(WRITERS), help=", ".join(WRITERS))
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    options, missed = parser.parse_args(), []
    if options.write:
        write(Path(options.write[0]), int(options.write[1]))
        return
    print(f"| File | {ROWS[0]:,} rows | {ROWS[1]:,} rows | Time for each row |\n|---|---|---|---|")
    for number, name in enumerate(options.files):
        results = []
        with tempfile.TemporaryDirectory() as scratch:
            for count in ROWS[:1] * (number == 0) + ROWS:  # the first run compiles the kernels
                path = Path(scratch, name)
                # In a process of its own, since a child starts with its parent's peak of memory.
                subprocess.run([sys.executable, __file__, "--write", path, str(count)], check=True)
                results.append(measure(path))
        (few, _), (many, memory) = results[-2:]
        ratio = many / few * ROWS[0] / ROWS[1]
        cells = " | ".join(f"{seconds:.0f} s, {gb:.2f} GB" for seconds, gb in results[-2:])
        print(f"| `{name}` | {cells} | {ratio:.2f}× |", flush=True)
        missed += [name] * (memory >= MAX_GB or ratio > MAX_TIME_RATIO)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)} should take under {MAX_GB} GB, in linear time.")


if __name__ == "__main__":
    main()
