"""`evaluate` on a published MNIST model whose log Z is known: its defaults, then other seeds."""

import argparse
import sys
import time
from pathlib import Path

from sweeps.models.evaluation import EvaluationOptions, describe, evaluate

LOG_Z, LOG_LIKELIHOOD, TOLERANCE = 451.28, -86.35, 0.5
OTHER_SEEDS = range(1, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reference/")
    folder = parser.parse_args().data / "reference"
    files = str(folder / "mnist_cd25_500.npz"), str(folder / "mnist_binarized.npz")
    started = time.monotonic()
    result = evaluate(*files)
    print(f"{describe(result)}\nin {time.monotonic() - started:.0f} s", flush=True)
    for seed in OTHER_SEEDS:
        other = evaluate(*files, options=EvaluationOptions("ais", seed=seed))
        print(f"seed {seed}: log Z {other['log_z']:.2f} ± {other['stderr']:.2f}", flush=True)
    if (
        max(abs(result["log_z"] - LOG_Z), abs(result["log_likelihood"] - LOG_LIKELIHOOD))
        > TOLERANCE
    ):
        sys.exit(f"Missed: log Z should be {LOG_Z} ± {TOLERANCE}.")


if __name__ == "__main__":
    main()
