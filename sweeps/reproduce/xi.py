"""The experiments of Buchaca et al.: does ξ peak where the likelihood does?

Tiny models are trained to a fixed length, so that each stopping criterion can be compared with
the exact likelihood. The folders and pictures are named after the paper's figures.
"""

import json
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from sweeps.console.display import plain_console, print_table, short_path
from sweeps.folder.new_folder import new_folder, new_sweep_id
from sweeps.reproduce.side_by_side import train_side_by_side
from sweeps.results.sweep import Sweep
from sweeps.storage.places import Place, write_atomically

if TYPE_CHECKING:
    import pandas as pd

EVERY = 50  # epochs between two points of a curve
# The columns of a curve, and their titles. The paper calls its two kinds of ξ (i) and (ii).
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
        """Return the config of one trial, with a replica for each seed.

        The paper gives no batch size, momentum or initial values. These match its figures best.
        """
        trial: dict[str, Any]
        if self.source == "shifter":
            # The paper's rate is taken to be for one row at a time. A batch of 16 at 16 times the
            # rate adds up the same steps, and is far faster.
            rows = 768
            trial = {"hidden_units": 10, "batch_size": 16, "learning_rate": 16 * self.rate}
        else:
            rows = 30
            trial = {
                "hidden_units": 8,
                "batch_size": 30,
                "learning_rate": self.rate,
                "momentum": 0.8,
            }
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
    """Run the experiments into a new folder, write pictures and findings.json, and return it."""
    folder = new_folder(out, "reproduce-xi", new_sweep_id())
    train_side_by_side({folder / n: e.config(seeds, epochs) for n, e in EXPERIMENTS.items()})

    from sweeps.reproduce import xi_figures  # torch and matplotlib would slow a refusal

    findings: dict[str, Any] = {}
    for name, experiment in sorted(EXPERIMENTS.items()):
        curves = Sweep(folder / name).curves
        findings[name] = {"setting": experiment.title} | _peaks(curves)
        title = f"{experiment.title}. Mean and standard deviation over seeds ({seeds})"
        xi_figures.draw_curves(folder / f"{name}.png", title, curves, CRITERIA)

    # Figure 5 needs figure 1's weights at the peak of ξ (ii). Training is decided by the seed, so a
    # run that ends at that epoch has exactly those weights.
    stop = findings["figure-1"]["log_xi_complement"]["peak_epoch"]
    train_side_by_side({folder / "figure-5": EXPERIMENTS["figure-1"].config(seeds, stop)})
    findings["figure-5"] = {"epoch": stop} | xi_figures.draw_samples(folder / "figure-5", seeds)
    write_atomically(folder / "findings.json", json.dumps(findings, indent=2).encode())
    return folder


def _peaks(curves: "pd.DataFrame") -> dict[str, Any]:
    """Return the epoch at which each criterion's mean peaks, and the mean log-likelihood there."""
    means = curves.groupby("epoch")[list(CRITERIA)].mean()
    likelihood, peaks = means.log_likelihood, means.drop(0).idxmax()
    return {
        name: {"peak_epoch": int(epoch), "log_likelihood": float(likelihood[epoch])}
        for name, epoch in peaks.items()
    } | {"first_log_likelihood": likelihood.iloc[0], "last_log_likelihood": likelihood.iloc[-1]}


def print_findings(folder: Place) -> None:
    console = plain_console()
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
        f"rows of the data. On average a sample differs from the nearest row in "
        f"{samples['wrong_pixels']:.1f} pixels ({samples['wrong_pixels_of_noise']:.1f} for noise)."
    )
    console.print(f"\nFigures: {short_path(folder)}")
