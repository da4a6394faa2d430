"""What watching adds to training, with `every: auto` and the metrics that are always logged.

Both times come from the same fit, so that a noisy machine slows them alike.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from rbm_core.backends.backend import KERNELS
from rbm_core.fitting.fit import Fit
from rbm_core.settings import Training
from rbm_core.system.threads import one_thread
from rbm_core.training.loop import Train
from sweeps.planning.plan import plan_single_trial

MOST_ADDED = 0.5


def added_share(title: str, source: str, overrides: list[str], points: int) -> float:
    plan = plan_single_trial({"data": {"source": source}}, overrides)
    training, seconds = Training.from_settings(plan.settings_with({})), 0.0

    def timed_trainer(*bound: Any) -> Train:
        train = KERNELS.trainer(*bound)

        def timed(*arguments: Any) -> None:
            nonlocal seconds
            started = time.perf_counter()
            train(*arguments)
            seconds += time.perf_counter() - started

        return timed

    backend = KERNELS._replace(trainer=timed_trainer)
    watching = replace(plan.watching, estimator="particles")
    fit = Fit(plan.data.dataset, training, watching, 0, backend)
    for _ in range(2):  # epoch 0, and a stretch that loads the kernels
        fit.advance()
    seconds, started = 0.0, time.perf_counter()
    for _ in range(points):
        fit.advance()
    share = (time.perf_counter() - started) / seconds - 1
    print(f"{title:<44} every {watching.every:>2} epochs, adds {share:.0%}")
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reference/")
    mnist = parser.parse_args().data / "reference" / "mnist_binarized.npz"
    large = ["trial.hidden_units=500", "trial.batch_size=100"]
    small_set = [*large, "data.split.valid=0.03334", "data.split.test=0.8"]
    with one_thread():
        shares = [
            added_share("Digits, 64×64, no labels", "digits", ["data.label=none"], 200),
            added_share("Digits, λ = 0, k = 20", "digits", ["trial.k=20"], 200),
            added_share("Digits, λ = 0.3, k = 5", "digits", ["trial.lambda=0.3"], 200),
            added_share("MNIST, 784×500, 10,000 and 2,000 rows", str(mnist), small_set, 5),
            added_share("MNIST, 784×500, 36,000 and 12,000 rows", str(mnist), large, 3),
        ]
    if max(shares) > MOST_ADDED:
        sys.exit(f"Missed: watching should add at most {MOST_ADDED:.0%}.")


if __name__ == "__main__":
    main()
