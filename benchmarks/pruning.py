"""What pruning would have saved in sweeps that ran without it, and how often it loses the winner.

    rbm-sweep run mydata.csv search.prune=false search.trials=30 --out runs/whole
    python benchmarks/pruning.py runs/whole

The rule is replayed on the stored curves, with the trials one after another in many random orders.
The search's own proposals stay as they were, so this leaves out what TPE does with the time saved.
"""

import argparse
import random
import statistics
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweeps.folder.ranking import best_of
from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import mean_curve
from sweeps.search.pruning import bar_of, is_hopeless, level_of

ORDERS = 200
Curve = dict[str, NDArray[np.float64]]


class Replay(NamedTuple):
    seconds: float
    winner: TrialRecord


def replay(trials: list[tuple[TrialRecord, Curve]], objective: str) -> Replay:
    kept: list[TrialRecord] = []
    seconds = 0.0
    for record, curve in trials:
        bar, levels = bar_of(kept, objective), level_of(curve, objective)
        epochs = curve["epoch"].tolist()
        cuts = (
            n for n in range(1, len(epochs)) if bar and is_hopeless(epochs[:n], levels[:n], bar)
        )
        cut = next(cuts, None)
        seconds += curve["seconds"][-1 if cut is None else cut - 1]
        kept += [record] * (cut is None)
    winner = best_of(kept, [objective])
    assert winner
    return Replay(seconds, winner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    print("| Sweep | Trials | Time saved | Winner pruned | Mean loss in its score |")
    print(f"|{'---|' * 5}")
    for path in parser.parse_args().folders:
        folder = SweepFolder.open(path)
        objective, generator = folder.read_objectives()[0], random.Random(0)
        records = [record for record in folder.read_records() if record.status == "finished"]
        trials = [(record, mean_curve(folder, record.trial_id)) for record in records]
        best, whole = best_of(records, [objective]), sum(c["seconds"][-1] for _, c in trials)
        replays = [replay(generator.sample(trials, len(trials)), objective) for _ in range(ORDERS)]
        saved = 1 - statistics.fmean(each.seconds for each in replays) / whole
        lost = statistics.fmean(each.winner is not best for each in replays)
        loss = statistics.fmean(
            abs(getattr(each.winner, objective) - getattr(best, objective)) for each in replays
        )
        name = folder.read_manifest()["name"]
        print(f"| {name} | {len(trials)} | {saved:.0%} | {lost:.0%} | {loss:.3f} |", flush=True)


if __name__ == "__main__":
    main()
