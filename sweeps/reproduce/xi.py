"""The experiments of the ξ paper. docs/reproduce-xi.md gives the choices made, and the findings."""

import json
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.console import Console

from sweeps.console.display import print_table, short_path
from sweeps.folder.new_folder import new_folder, new_sweep_id
from sweeps.reproduce.side_by_side import train_side_by_side
from sweeps.results.sweep import Sweep
from sweeps.storage.places import Place, write_atomically

if TYPE_CHECKING:
    import pandas as pd

EVERY = 50
CRITERIA = {
    "log_likelihood": "likelihood",
    "log_xi_random": "ξ (i)",
    "log_xi_complement": "ξ (ii)",
    "log_reconstruction": "reconstruction",
    "log_xi_tracked": "tracked ξ",
}


class Experiment(NamedTuple):
    source: str
    gibbs_steps: int
    rate: float
    decay: float

    @property
    def title(self) -> str:
        problem = self.source.replace("_", " ")
        return f"{problem}, CD-{self.gibbs_steps}, rate {self.rate:g}, decay {self.decay:g}"

    def config(self, seeds: int, epochs: int) -> dict[str, Any]:
        """The paper gives no batch size, momentum or start. These match its figures best."""
        if self.source == "shifter":
            # Its rate is taken as one row's. A batch of 16 adds up that many steps, far faster.
            rows, trial = (
                768,
                {"hidden_units": 10, "batch_size": 16, "learning_rate": 16 * self.rate},
            )
        else:
            rows, trial = (
                30,
                {"hidden_units": 8, "batch_size": 30, "learning_rate": self.rate, "momentum": 0.8},
            )
        shared = {
            "gibbs_steps": self.gibbs_steps,
            "weight_decay": self.decay / rows,
            "last_visible": "probabilities",
            "initial_biases": "random",
            "replicas": seeds,
        }
        return {
            "data": {"source": self.source},
            "trial": trial | shared,
            "stop": {"xi": "none", "estimator": "particles", "every": EVERY, "max_epochs": epochs},
            "tracking": {"uri": "none"},
        }


# The slowest come first, so that the cores finish together.
EXPERIMENTS = {
    "figure-4": Experiment("shifter", 10, 0.01, 0),
    "figure-3": Experiment("shifter", 1, 0.001, 0.001),
    "figure-4-bars": Experiment("bars_and_stripes", 10, 0.01, 0),
    "figure-2": Experiment("bars_and_stripes", 1, 0.01, 0.001),
    "figure-1": Experiment("bars_and_stripes", 1, 0.01, 0),
}


def reproduce(out: str | os.PathLike[str] | None, seeds: int, epochs: int) -> Place:
    folder = new_folder(out, "reproduce-xi", new_sweep_id())
    train_side_by_side({folder / n: e.config(seeds, epochs) for n, e in EXPERIMENTS.items()})

    from sweeps.reproduce import xi_figures  # only now, so that refusals are quick

    findings: dict[str, Any] = {}
    for name, experiment in sorted(EXPERIMENTS.items()):
        curves = Sweep(folder / name).curves
        findings[name] = {"setting": experiment.title} | _peaks(curves)
        title = f"{experiment.title}. Mean and deviation over seeds ({seeds})"
        xi_figures.draw_curves(folder / f"{name}.png", title, curves, CRITERIA)

    # Training follows from the seed, so a shorter run ends on the very weights of that epoch.
    stop = findings["figure-1"]["log_xi_complement"]["peak_epoch"]
    train_side_by_side({folder / "figure-5": EXPERIMENTS["figure-1"].config(seeds, stop)})
    findings["figure-5"] = {"epoch": stop} | xi_figures.draw_samples(folder / "figure-5", seeds)
    write_atomically(folder / "findings.json", json.dumps(findings, indent=2).encode())
    return folder


def _peaks(curves: "pd.DataFrame") -> dict[str, Any]:
    """Where each mean curve is highest, and the mean log-likelihood there."""
    means = curves.groupby("epoch")[list(CRITERIA)].mean()
    likelihood, peaks = means.log_likelihood, means.drop(0).idxmax()
    return {
        name: {"peak_epoch": int(epoch), "log_likelihood": float(likelihood[epoch])}
        for name, epoch in peaks.items()
    } | {"first_log_likelihood": likelihood.iloc[0], "last_log_likelihood": likelihood.iloc[-1]}


def print_findings(console: Console, folder: Place) -> None:
    findings = json.loads((folder / "findings.json").read_bytes())
    samples = findings.pop("figure-5")
    rows = [
        [
            name,
            *(f"{found[c]['peak_epoch']} ({found[c]['log_likelihood']:.2f})" for c in CRITERIA),
            f"{found['last_log_likelihood']:.2f}",
        ]
        for name, found in findings.items()
    ]
    console.print("The epoch at which each mean curve peaks, with the log-likelihood there")
    print_table(console, ["", *CRITERIA.values(), "at the end"], rows, text_columns={0})
    console.print(
        f"figure-5: at epoch {samples['epoch']}, {samples['exact_matches']:.0%} of the samples are "
        f"rows of the data, and a sample is {samples['wrong_pixels']:.1f} pixels from one on "
        f"average ({samples['wrong_pixels_of_noise']:.1f} for noise)."
    )
    console.print(f"\nFigures: {short_path(folder)}")
