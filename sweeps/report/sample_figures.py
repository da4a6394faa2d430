"""Figures of the best model: its samples against held-out rows, and its filters."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbm_core.data.coding.decoding import unit_names
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.loading import Loaded
from rbm_core.stored import gibbs_chains
from rbm_core.stored.model_file import StoredModel
from sweeps.console.image_grid import grid_png, image_shape
from sweeps.folder.saved_models import coding_of
from sweeps.report.figure import BLUE, GREEN, GREY, Figure, axes, dots, rounded

REAL_ROWS = 2000  # at most, to compare the samples with
PROJECTED_ROWS = 500  # at most, of each kind
PAIRS = 1500  # of units, at most, in the figure of correlations
TILES = 48  # filters in their picture. The real rows and the samples each get half as many
SAMPLES = "samples"

# Arrays by their name in a legend. The first is of the real rows, and the second of the samples.
Sets = dict[str, NDArray[np.float64]]


def sample_figures(stored: StoredModel, data: Loaded, states: NDArray[np.uint8]) -> list[Figure]:
    """Compare samples with validation rows, or else training rows, and never with test rows.

    `states` are samples of the model's top layer.
    """
    random, raw, coding = np.random.default_rng(0), data.raw, coding_of(stored)
    drawn = gibbs_chains.draw(stored.layers, states, 1, random)
    real_name = "validation rows" if raw.valid else "training rows"
    real = (raw.valid or raw.train).values
    real = real[random.permutation(len(real))[:REAL_ROWS]]
    binary = fixed_binarisation(real).astype(float)
    sets = {real_name: binary, SAMPLES: drawn.rows.astype(float)}
    names, varying = unit_names(coding), np.flatnonzero(binary.std(0))
    figures = [_means(sets, names)]
    if len(varying) >= 2 and len(binary) >= 3:
        figures += [_correlations(sets, names, varying, random), _principal_components(sets)]
    if shape := image_shape(coding):
        images = {real_name: real, SAMPLES: drawn.probabilities}
        figures += [_filters(stored, shape), _samples_as_images(images, shape)]
    return figures


def _means(sets: Sets, names: list[str]) -> Figure:
    caption = "A point for each unit. A good model has them on the diagonal."
    means = {name: rows.mean(0) for name, rows in sets.items()}
    return _samples_against_data("means", "Unit means", caption, {"unit": names}, means)


def _correlations(
    sets: Sets, names: list[str], varying: NDArray[np.int64], random: np.random.Generator
) -> Figure:
    """Compare the covariances of random pairs of the units that vary in the real rows."""
    # More pairs are drawn than needed, since repeats and a unit paired with itself are dropped.
    pairs = np.unique(np.sort(random.choice(varying, (4 * PAIRS, 2)), axis=1), axis=0)
    first, second = random.permutation(pairs[pairs[:, 0] != pairs[:, 1]])[:PAIRS].T
    covariances = {}
    for name, rows in sets.items():
        x, y = rows[:, first], rows[:, second]
        covariances[name] = (x * y).mean(0) - x.mean(0) * y.mean(0)
    labels = {"unit": [names[n] for n in first], "other unit": [names[n] for n in second]}
    caption = f"⟨xᵢxⱼ⟩ − ⟨xᵢ⟩⟨xⱼ⟩ for {len(first):,} random pairs. Independent units would have 0."
    return _samples_against_data("correlations", "Pair correlations", caption, labels, covariances)


def _samples_against_data(
    name: str, title: str, caption: str, labels: dict[str, list[str]], statistics: Sets
) -> Figure:
    """Plot a statistic of the samples against that of the real rows. `labels` name the points."""
    (real_name, real), (_, samples) = statistics.items()
    texts = [" and ".join(units) for units in zip(*labels.values(), strict=True)]
    every = np.concatenate(list(statistics.values()))
    ends = [float(every.min()), float(every.max())]
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "x": ends,
        "y": ends,
        "showlegend": False,
        "hoverinfo": "skip",
        "line": {"color": GREY},
    }
    traces = [diagonal, dots(SAMPLES, real, samples, BLUE, texts, size=5, opacity=0.6)]
    table: dict[str, Sequence[Any]] = {**labels, real_name: rounded(real)}
    table[SAMPLES] = rounded(samples)
    return Figure(name, title, caption, table, traces, axes(real_name, "samples"))


def _principal_components(sets: Sets) -> Figure:
    from sklearn.decomposition import PCA  # slow to import, and `report` may refuse its input first

    real_name, real = next(iter(sets.items()))
    pca = PCA(2, random_state=0).fit(real)
    points = {name: pca.transform(rows[:PROJECTED_ROWS]) for name, rows in sets.items()}
    every, shares = np.concatenate(list(points.values())), pca.explained_variance_ratio_
    return Figure(
        "pca",
        "Principal components",
        f"Rows and samples, projected on the first two components of the {real_name}. "
        "A cluster with no samples in it is one to which the model gives too little weight.",
        {
            "kind": [name for name, xy in points.items() for _ in xy],
            "first": rounded(every[:, 0]),
            "second": rounded(every[:, 1]),
        },
        [
            dots(name, xy[:, 0], xy[:, 1], BLUE if name == SAMPLES else GREEN, size=5, opacity=0.6)
            for name, xy in points.items()
        ],
        axes(f"first, {shares[0]:.0%} of the variance", f"second, {shares[1]:.0%}"),
    )


def _filters(stored: StoredModel, shape: tuple[int, int]) -> Figure:
    weights = stored.layers[0][0].T  # a row for each hidden unit of the lowest layer
    strongest = np.argsort(-np.square(weights).sum(1), kind="stable")[:TILES]
    chosen = weights[strongest]
    shades = 0.5 + chosen / (2 * np.abs(chosen).max(1, keepdims=True) + 1e-12)
    layer = " of the lowest layer" if stored.below else ""
    caption = (
        f"The weights of the {len(chosen)} strongest hidden units{layer}. "
        "Grey is 0, and each image has its own scale."
    )
    labels = {"hidden unit": strongest.tolist()}
    return _picture("filters", "Filters", caption, labels, chosen, {"": grid_png(shades, shape, 8)})


def _samples_as_images(images: dict[str, NDArray[Any]], shape: tuple[int, int]) -> Figure:
    shown = {name: rows[: TILES // 2] for name, rows in images.items()}
    return _picture(
        "samples",
        "Samples beside real rows",
        "The first rows of each kind, with no selection. "
        "Samples are drawn as the probabilities of their last Gibbs step.",
        {"kind": [name for name, rows in shown.items() for _ in rows]},
        np.concatenate(list(shown.values())),
        {name: grid_png(rows, shape, 4) for name, rows in shown.items()},
    )


def _picture(
    name: str,
    title: str,
    caption: str,
    labels: dict[str, list[Any]],
    rows: NDArray[Any],
    pngs: dict[str, bytes],
) -> Figure:
    """Show `pngs` side by side, each under its key. The CSV holds `labels` and `rows`."""
    width, images, headings = 1 / len(pngs), [], []
    for index, (heading, png) in enumerate(pngs.items()):
        x = (index + 0.5) * width
        position = {"xref": "paper", "yref": "paper", "xanchor": "center", "x": x, "y": 1}
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        images.append(position | {"sizex": 0.96 * width, "sizey": 1, "source": source})
        if heading:
            headings.append(position | {"yanchor": "bottom", "text": heading, "showarrow": False})
    no_axis = {"visible": False, "fixedrange": True}
    return Figure(
        name,
        title,
        caption,
        {**labels, **{f"unit {unit}": rounded(column, 3) for unit, column in enumerate(rows.T)}},
        layout={
            "xaxis": no_axis,
            "yaxis": no_axis,
            "images": images,
            "annotations": headings,
            "margin": {"t": 24, "b": 0, "l": 0, "r": 0},
        },
    )
