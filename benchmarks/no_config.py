"""What `rbm-sweep run FILE` reaches on test rows with no config, against the marks it must reach.

A likelihood is the lowest of the estimates that `evaluate` gives. For the Ising model it is given
as the distance from the true model on the same rows. The sets without a mark played no part in
choosing the starter's settings.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from command import RBM_SWEEP, running, sweep_command, warm_up

import sweeps

LABELLED_SPLIT = "data.split={train: 10000, valid: 2000, test: 50000}"
ISING_LOG_Z = {1.8: 72.7765, 2.269: 60.1452, 3.0: 52.2614}  # of 8×8 spins, by transfer matrix


class Case(NamedTuple):
    source: str
    overrides: tuple[str, ...] = ()
    mark: float | None = None
    is_labelled: bool = False
    temperature: float | None = None


class Outcome(NamedTuple):
    score: float
    seconds: float
    trials: pd.DataFrame
    warnings: list[str]


def cases(root: Path) -> dict[str, Case]:
    def ising(temperature: float, mark: float | None) -> Case:
        return Case(str(root / f"ising/L8_T{temperature}.npy"), (), mark, False, temperature)

    def density(name: str, mark: float | None) -> Case:
        train, valid, test = (
            str(next(root.glob(f"density/{name}.{split}.data*")))
            for split in ("train", "valid", "test")
        )
        return Case(train, (f"data.valid={valid}", f"data.test={test}", "data.label=none"), mark)

    def digits(name: str, mark: float) -> Case:
        # As CONFIG, the set's name would mean its ready sweep. So it overrides a file's name.
        return Case(
            "bare.npy", (f"data.source={name}", f"data.root={root}", LABELLED_SPLIT), mark, True
        )

    return {
        "ising_1.8": ising(1.8, -1.0),
        "ising_2.269": ising(2.269, -0.5),
        "dna": density("dna", -85.0),
        "mushrooms": density("mushrooms", -11.0),
        "accidents": density("accidents", -26.8),
        "genomes": Case(str(root / "genomes/805_SNP_1000G_real.hapt.gz"), (), -401),
        "mnist": digits("mnist", 2.4),
        "mnist_background": digits("mnist_background", 12.5),
        "ising_3.0": ising(3.0, None),
        "plants": density("plants", None),
        "nips": density("nips", None),
    }


def true_ising(case: Case, folder: Path) -> float:
    """The true model's mean log-likelihood of the sweep's test rows."""
    assert case.temperature
    rows = pd.read_parquet(folder / "split.parquet").query("split == 'test'").row
    spins = np.load(case.source).reshape(-1, 8, 8)[rows].astype(float)
    bonds = sum((spins * np.roll(spins, 1, axis)).sum((1, 2)) for axis in (1, 2))
    return float(np.mean(bonds)) / case.temperature - ISING_LOG_Z[case.temperature]


def lowest_likelihood(folder: Path) -> float:
    command = [RBM_SWEEP, "evaluate", str(folder), "--split", "test", "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    reverse = found["reverse_ais"] and found["reverse_ais"]["log_likelihood"]
    return float(min(e for e in (found["log_likelihood"], reverse, found["at_most"]) if e))


def run(case: Case, seed: int, more: list[str], kept_as: Path | None) -> Outcome:
    budget = f"search.max_time={'30m' if case.is_labelled else '4m'}"
    command = sweep_command(case.source, *case.overrides, budget, f"seed={seed}", *more)
    with running(command) as started:
        seconds, sweep = started.wait(), sweeps.load(started.sweep)
        if kept_as:
            shutil.copytree(started.sweep, kept_as)
        if case.is_labelled:
            score = 100 * (sweep.assessment or {})["winner"]["test_error"]["value"]
        else:
            score = lowest_likelihood(started.sweep)
            score -= true_ising(case, started.sweep) if case.temperature else 0
        print((started.folder / "output").read_text(), file=sys.stderr, flush=True)
        return Outcome(score, seconds, sweep.trials, [str(w["code"]) for w in sweep.warnings])


def meets_mark(case: Case, score: float) -> bool:
    return case.mark is None or (score <= case.mark if case.is_labelled else score >= case.mark)


def row(name: str, case: Case, outcomes: list[Outcome]) -> str:
    stops = pd.concat([outcome.trials for outcome in outcomes]).stop_reason
    cells = [
        name,
        "" if case.mark is None else f"{case.mark:g}",
        ", ".join(
            f"{o.score:.2f}{'' if meets_mark(case, o.score) else ' missed'}" for o in outcomes
        ),
        f"{statistics.fmean(outcome.seconds for outcome in outcomes):.0f}",
        *(str(count) for count in (len(stops), sum(stops == "pruned"), sum(stops == "max_epochs"))),
        ", ".join(sorted({code for outcome in outcomes for code in outcome.warnings})),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has ising/, density/, genomes/ and mnist/")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy each sweep into it")
    arguments = parser.parse_args()
    known, keep, missed = cases(arguments.data.resolve()), arguments.keep, []
    warm_up("digits")
    print("| Set | Mark | Each seed | Seconds | Trials | Pruned | At the cap | Warnings |")
    print(f"|{'---|' * 8}")
    for name in arguments.only or known:
        outcomes = [
            run(known[name], seed, arguments.set, keep and keep / f"{name}-{seed}")
            for seed in range(arguments.seeds)
        ]
        print(row(name, known[name], outcomes), flush=True)
        missed += [name] * any(not meets_mark(known[name], each.score) for each in outcomes)
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
