"""How quickly the report of 1,000 trials is written, opened and sorted, and `--help` answers."""

import argparse
import math
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from playwright.sync_api import sync_playwright

from sweeps import api
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.report.page import report_on
from sweeps.storage.places import read_parquet, write_atomically, write_parquet

FIXED = "trial={lambda: 0.1, learning_rate: 0.1}"
LIMITS = {"--help": 0.5, "writing": 30, "opening": 5, "sorting": 1}


def copies_of_one_trial(scratch: Path, trials: int) -> SweepFolder:
    """With other settings and scores."""
    one = SweepFolder(scratch / "one")
    api.train(
        "digits",
        [FIXED, "tracking.uri=none", "stop={every: 2, xi: none, max_epochs: 600}"],
        one.path,
    )
    [real], curve, draws = one.read_records(), read_parquet(one.curve(0)), random.Random(0)
    plan = plan_sweep("digits", [f"search.trials={trials}", "stop.xi=none"])
    folder = create_folder(plan, scratch / "many", None)
    for number in range(trials):
        ranges = {"lambda": (0.01, 1), "learning_rate": (0.02, 0.5), "weight_decay": (1e-6, 1e-2)}
        chosen = {n: math.exp(draws.uniform(*map(math.log, ends))) for n, ends in ranges.items()}
        settings = plan.settings_with(chosen | {"k": draws.choice([3, 5, 20])})
        error = 0.01 + 0.02 * number / trials
        folder.write_record(
            replace(real, trial_id=number, settings=settings, validation_error=error)
        )
        write_parquet(
            folder.curve(number), curve.set_column(0, "trial_id", pa.repeat(number, len(curve)))
        )
    write_atomically(folder.model(0), one.model(0).read_bytes())
    return folder


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    command = [str(Path(sys.executable).with_name("rbm-sweep")), "--help"]
    seconds = {
        "--help": sorted(timed(lambda: subprocess.check_output(command)) for _ in range(5))[2]
    }
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = copies_of_one_trial(Path(scratch), parser.parse_args().trials)
        seconds["writing"] = timed(lambda: report_on(folder.path))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        seconds["opening"] = timed(lambda: page.goto(f"file://{folder.report}"))
        seconds["opening"] += timed(lambda: page.wait_for_selector("body[data-drawn]"))
        sort = "document.querySelectorAll('#trials th')[5].click(), document.body.offsetHeight"
        seconds["sorting"] = timed(lambda: page.evaluate(sort))
        print(
            f"{len(folder.report.read_bytes()) / 1e6:.1f} MB",
            *(f"{n}: {s:.2f} s" for n, s in seconds.items()),
            sep=", ",
        )
    if missed := [name for name, limit in LIMITS.items() if seconds[name] > limit]:
        sys.exit(f"Missed: {', '.join(missed)}. The limits, in seconds, are {LIMITS}.")


if __name__ == "__main__":
    main()
