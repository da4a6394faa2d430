"""Figures of the best model: its samples against held-out rows, and its filters."""

import base64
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
from sweeps.models import sampling
from sweeps.report.figure import BLUE, GREEN, GREY, ORANGE, Figure, axes, dots, rounded

CHAINS, HELD_OUT_ROWS, PAIRS, TILES = 400, 2000, 1500, 48
# The chains are as long as this many draws of units allow.
DRAWS, FEWEST_STEPS, MOST_STEPS = 2e7, 200, 1000
COLORS = {"from data": BLUE, "from noise": ORANGE}

Sets = dict[str, NDArray[np.float64]]


def sample_figures(stored: StoredModel, data: Loaded) -> tuple[str, list[Figure]]:
    """With a remark on how they were drawn. No test row is looked at."""
    random, raw = np.random.default_rng(0), data.raw
    steps = int(np.clip(DRAWS / CHAINS / sum(stored.arrays[0].shape), FEWEST_STEPS, MOST_STEPS))
    request = sampling.SamplingOptions(steps=steps)
    drawn = {
        f"from {s}": sampling.chains(stored, raw.train.values, s, CHAINS, request)
        for s in ("data", "noise")
    }
    real = (raw.valid or raw.train).values
    real = real[random.permutation(len(real))[:HELD_OUT_ROWS]]
    sets = {name: draws.rows.astype(float) for name, draws in drawn.items()}
    binary, noun = (
        fixed_binarisation(real).astype(float),
        "validation rows" if raw.valid else "training rows",
    )
    remark = (
        f"{CHAINS} chains from training rows and {CHAINS} from noise, each of {steps:,} Gibbs "
        f"steps, against {len(real):,} {noun}. "
    )
    if finding := gibbs_chains.disagreement(stored.arrays, *drawn.values()):
        remark += f"The two kinds of chain disagree: {finding}. "
        remark += "They have not mixed, so neither is a fair sample."
    else:
        remark += "The two kinds of chain agree."
    names = unit_names(coding_of(stored))
    figures = [_means(binary, sets, names, noun), *_pairs(binary, sets, names, noun, random)]
    if shape := image_shape(coding_of(stored)):
        pictures = {noun: real, **{name: draws.probabilities for name, draws in drawn.items()}}
        figures += [_filters(stored, shape), _tiles(pictures, shape)]
    return remark, figures


def _against(
    name: str, title: str, caption: str, keys: dict[str, list[str]], values: Sets, noun: str
) -> Figure:
    real, texts = (
        values.pop(noun),
        [" and ".join(each) for each in zip(*keys.values(), strict=True)],
    )
    ends = [
        float(min(v.min() for v in (real, *values.values()))),
        float(max(v.max() for v in (real, *values.values()))),
    ]
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "x": ends,
        "y": ends,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    traces = [
        dots(start, real, own, COLORS[start], texts, size=5, opacity=0.6)
        for start, own in values.items()
    ]
    return Figure(
        name,
        title,
        caption,
        {
            **keys,
            noun: rounded(real),
            **{f"samples {start}": rounded(v) for start, v in values.items()},
        },
        [diagonal | {"line": {"color": GREY}}, *traces],
        axes(noun, "samples"),
    )


def _means(real: NDArray[np.float64], sets: Sets, names: list[str], noun: str) -> Figure:
    means = {name: rows.mean(0) for name, rows in ({noun: real} | sets).items()}
    return _against(
        "means",
        "Unit means",
        "A point for each unit. A good model has them on the diagonal.",
        {"unit": names},
        means,
        noun,
    )


def _pairs(
    real: NDArray[np.float64], sets: Sets, names: list[str], noun: str, random: np.random.Generator
) -> list[Figure]:
    if len(varying := np.flatnonzero(real.std(0))) < 2 or len(real) < 3:
        return []
    pairs = np.unique(np.sort(random.choice(varying, (4 * PAIRS, 2)), axis=1), axis=0)
    first, second = random.permutation(pairs[pairs[:, 0] != pairs[:, 1]])[:PAIRS].T
    values = {
        name: (rows[:, first] * rows[:, second]).mean(0)
        - rows[:, first].mean(0) * rows[:, second].mean(0)
        for name, rows in ({noun: real} | sets).items()
    }
    keys = {"unit": [names[n] for n in first], "other unit": [names[n] for n in second]}
    caption = f"⟨xᵢxⱼ⟩ − ⟨xᵢ⟩⟨xⱼ⟩ for {len(first):,} random pairs. Independent units would have 0."
    return [
        _against("correlations", "Pair correlations", caption, keys, values, noun),
        _pca(real, sets, noun),
    ]


def _pca(real: NDArray[np.float64], sets: Sets, noun: str) -> Figure:
    from sklearn.decomposition import PCA  # slow to import

    pca = PCA(2, random_state=0).fit(real)
    points = {name: pca.transform(rows[:CHAINS]) for name, rows in ({noun: real} | sets).items()}
    every, shares = np.concatenate(list(points.values())), pca.explained_variance_ratio_
    return Figure(
        "pca",
        "Principal components",
        f"Those of the {noun}. A cluster with no samples in it is a mode that the chains missed.",
        {
            "kind": [name for name, own in points.items() for _ in own],
            "first": rounded(every[:, 0]),
            "second": rounded(every[:, 1]),
        },
        [
            dots(name, own[:, 0], own[:, 1], COLORS.get(name, GREEN), size=5, opacity=0.6)
            for name, own in points.items()
        ],
        axes(f"first, {shares[0]:.0%} of the variance", f"second, {shares[1]:.0%}"),
    )


def _filters(stored: StoredModel, shape: tuple[int, int]) -> Figure:
    weights = stored.layers[0][0].T
    strongest = np.argsort(-np.square(weights).sum(1), kind="stable")[:TILES]
    chosen = weights[strongest]
    shades = 0.5 + chosen / (2 * np.abs(chosen).max(1, keepdims=True) + 1e-12)
    caption = f"The weights of the {len(chosen)} strongest hidden units"
    caption += " of the lowest layer" * bool(stored.below) + ". Grey is 0. Each has its own scale."
    return _picture(
        "filters",
        "Filters",
        caption,
        {"hidden unit": strongest.tolist()},
        chosen,
        {"": grid_png(shades, shape, 8)},
    )


def _tiles(pictures: dict[str, NDArray[Any]], shape: tuple[int, int]) -> Figure:
    shown = {name: rows[: TILES // 2] for name, rows in pictures.items()}
    keys = {"kind": [name for name, rows in shown.items() for _ in rows]}
    sheets = {name: grid_png(rows, shape, 4) for name, rows in shown.items()}
    caption = "The first of each, not chosen. Samples show their last step's probabilities."
    return _picture(
        "samples",
        "Samples beside real rows",
        caption,
        keys,
        np.concatenate(list(shown.values())),
        sheets,
    )


def _picture(
    name: str,
    title: str,
    caption: str,
    keys: dict[str, list[Any]],
    rows: NDArray[Any],
    sheets: dict[str, bytes],
) -> Figure:
    width, on_paper = 1 / len(sheets), {"xref": "paper", "yref": "paper", "xanchor": "center"}
    images = [
        on_paper
        | {
            "x": (at + 0.5) * width,
            "y": 1,
            "sizex": 0.96 * width,
            "sizey": 1,
            "source": f"data:image/png;base64,{base64.b64encode(png).decode()}",
        }
        for at, png in enumerate(sheets.values())
    ]
    titles = [
        on_paper
        | {"x": (at + 0.5) * width, "y": 1, "yanchor": "bottom", "text": text, "showarrow": False}
        for at, text in enumerate(sheets)
        if text
    ]
    hidden = {"visible": False, "fixedrange": True}
    return Figure(
        name,
        title,
        caption,
        {**keys, **{f"unit {unit}": rounded(column, 3) for unit, column in enumerate(rows.T)}},
        layout={
            "xaxis": hidden,
            "yaxis": hidden,
            "images": images,
            "annotations": titles,
            "margin": {"t": 24, "b": 0, "l": 0, "r": 0},
        },
    )
