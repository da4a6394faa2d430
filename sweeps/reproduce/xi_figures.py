"""The figures of Buchaca et al., drawn from sweep folders."""

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rbm_core.data.published.built_in import bars_and_stripes
from rbm_core.model.equations import Parameters, gibbs_step
from rbm_core.model.random_numbers import bernoulli, seeded_uniform
from sweeps.folder.saved_models import read_stored
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.reproduce.figure_files import save_png
from sweeps.storage.places import Place

SAMPLES_PER_SEED, GIBBS_STEPS = 1000, 1000
LINE, MARK = "#1f5fa8", "#c0392b"
DOTS_PER_INCH = 90


def draw_curves(path: Place, title: str, curves: pd.DataFrame, panels: dict[str, str]) -> None:
    """Draw each curve's mean and standard deviation over seeds. `panels` titles the columns."""
    by_epoch = curves[curves.epoch > 0].groupby("epoch")[list(panels)]
    means, spreads = by_epoch.mean(), by_epoch.std().fillna(0)
    figure = Figure(figsize=(2.7 * len(panels), 3.2), layout="constrained")
    figure.suptitle(
        f"{title}\nDashed: the likelihood's peak. Dot: each curve's own peak", fontsize=10
    )
    for axes, name in zip(figure.subplots(1, len(panels)), panels, strict=True):
        mean, spread = means[name], spreads[name]
        axes.fill_between(mean.index, mean - spread, mean + spread, color=LINE, alpha=0.2, lw=0)
        axes.plot(mean, color=LINE, linewidth=1)
        axes.axvline(means.log_likelihood.idxmax(), color="grey", linestyle="--", linewidth=1)
        axes.plot(mean.idxmax(), mean.max(), "o", color=MARK, markersize=4)
        axes.set(title=panels[name], xlabel="epoch", xscale="log")
    figure.supylabel("log, in nats per row", fontsize=10)
    save_png(figure, path, DOTS_PER_INCH)


def draw_samples(run: Place, seeds: int) -> dict[str, float]:
    """Draw some samples beside the data, and return how close all seeds' samples are to it."""
    data = bars_and_stripes().values
    samples = np.concatenate(
        [_samples(SweepFolder(run).model(0, seed), seed) for seed in range(seeds)]
    )
    figure = Figure(figsize=(9, 2.4), layout="constrained")
    parts = {"The data": data, "Samples at the peak of ξ (ii)": samples[: len(data)]}
    places = figure.add_gridspec(1, 2, wspace=0.08)
    for index, (title, rows) in enumerate(parts.items()):
        part = figure.add_subfigure(places[index])
        part.suptitle(title, fontsize=10)
        # The data has 30 rows, so two of the 32 places stay empty.
        for axes, row in zip(part.subplots(4, 8).flat, [*rows, None, None], strict=True):
            axes.set(xticks=[], yticks=[], visible=row is not None)
            if row is not None:
                axes.imshow(row.reshape(4, 4), cmap="gray_r", vmin=0, vmax=1)
    save_png(figure, run.parent / f"{run.name}.png", DOTS_PER_INCH)

    def wrong_pixels(rows: NDArray[np.float32]) -> NDArray[np.int64]:
        """Count the pixels in which each row differs from the nearest row of the data."""
        return np.asarray((rows[:, None] != data).sum(2).min(1))

    noise = np.random.default_rng(0).integers(2, size=samples.shape).astype(np.float32)
    return {
        "exact_matches": float((wrong_pixels(samples) == 0).mean()),
        "wrong_pixels": float(wrong_pixels(samples).mean()),
        "wrong_pixels_of_noise": float(wrong_pixels(noise).mean()),
    }


def _samples(model_path: Place, seed: int) -> NDArray[np.float32]:
    model = Parameters(*map(torch.tensor, read_stored(model_path).arrays))
    uniform = seeded_uniform(seed, model.weights.device)
    x = bernoulli(torch.full((SAMPLES_PER_SEED, len(model.visible_bias)), 0.5), uniform)
    for _ in range(GIBBS_STEPS):
        x = gibbs_step(model, x, uniform)
    return x.numpy()
