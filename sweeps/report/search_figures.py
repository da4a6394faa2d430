"""Figures of the search: its history, which settings mattered, and where the good trials lie."""

import math
import warnings
from collections.abc import Callable
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.config.space import Range
from sweeps.console.display import setting_text, setting_title
from sweeps.folder.ranking import DIRECTIONS, pareto_front
from sweeps.folder.records import TrialRecord
from sweeps.report.figure import BLUE, GREY, ORANGE, Figure, axes, dots, rounded
from sweeps.results.facts import Facts

MIN_TRIALS_FOR_IMPORTANCE = 8
RANGE_BINS = 5  # into which the λ × k figure cuts a range
OBJECTIVE_TITLES = {
    "validation_error": "validation error, %",
    "log_likelihood": "log-likelihood",
    "fidelity": "fidelity",
}
# Layers of the parallel coordinates, from the back: the share of the best trials that each draws,
# and its lines' colour and width.
TIERS = {
    "the rest": (1.0, GREY, 1),
    "the best quarter": (0.25, BLUE, 1.5),
    "the winner": (0.0, ORANGE, 3.5),
}


def search_figures(facts: Facts) -> list[Figure]:
    """Return those figures that this sweep has the trials and the searched settings for."""
    if len(facts.finished) < 2:
        return []
    makers = _history, _importance, _parallel_coordinates, _lambda_by_k, _pareto_front
    figures = [make(facts) for make in makers]
    return [figure for figure in figures if figure]


def _hover_texts(records: list[TrialRecord]) -> list[str]:
    return [f"trial {record.trial_id}" for record in records]


def _history(facts: Facts) -> Figure:
    records = sorted(facts.finished, key=lambda record: record.trial_id)
    numbers, scores = [record.trial_id for record in records], list(map(facts.score, records))
    so_far = list(accumulate(scores, min if facts.is_lower_better else max))
    line = {"type": "scatter", "mode": "lines", "name": "best so far", "x": numbers, "y": so_far}
    return Figure(
        "history",
        "Search history",
        "Each finished trial, in the order in which it was proposed. If the line still moves near "
        "the end, more trials may help: rbm-sweep resume DIR --trials N.",
        {"trial_id": numbers, facts.objective: [r.score(facts.objective) for r in records]},
        [
            dots("trial", numbers, scores, BLUE, _hover_texts(records)),
            line | {"line": {"color": ORANGE, "shape": "hv"}},
        ],
        axes("trial", OBJECTIVE_TITLES[facts.objective]),
    )


def _importance(facts: Facts) -> Figure | None:
    if len(facts.space) < 2 or len(facts.finished) < MIN_TRIALS_FOR_IMPORTANCE:
        return None
    if len(set(map(facts.score, facts.finished))) == 1:
        return None
    # Optuna is slow to import, and `report` may refuse its input first.
    import optuna

    from sweeps.search.study import as_optuna_trial

    study = optuna.create_study(direction=DIRECTIONS[facts.objective])
    study.add_trials(as_optuna_trial(r, facts.space, [facts.score(r)]) for r in facts.finished)
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    names, shares = list(found), list(map(float, found.values()))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": shares[::-1],
        "y": list(map(setting_title, names[::-1])),
    }
    return Figure(
        "importance",
        "Parameter importance",
        "How much the best quarter of the trials differs from the rest in each setting (Optuna's "
        "PED-ANOVA). It holds for these ranges only, and is rough below about 50 trials.",
        {"setting": names, "importance": shares},
        [bars | {"marker": {"color": BLUE}}],
        axes("share", "", showlegend=False),
    )


def _vertical_axis(setting: list[Any] | Range[Any]) -> tuple[Callable[[Any], float], list[Any]]:
    """Return a function from a setting's value to its height in 0..1, and the values to label."""
    if isinstance(setting, list):
        ordered = sorted(setting)
        return lambda value: ordered.index(value) / max(1, len(ordered) - 1), ordered
    scale = math.log if setting.log else float
    low = scale(setting.low)
    span = (scale(setting.high) - low) or 1
    ticks = _spaced(setting, 5).astype(type(setting.low)).tolist()
    return lambda value: (scale(value) - low) / span, ticks


def _spaced(setting: Range[Any], count: int) -> NDArray[np.float64]:
    """Return values from one end of a range to the other, evenly spaced on its own scale."""
    space = np.geomspace if setting.log else np.linspace
    return np.asarray(space(setting.low, setting.high, count))


def _parallel_coordinates(facts: Facts) -> Figure | None:
    if not facts.space:
        return None
    records, scores = facts.finished, list(map(facts.score, facts.finished))
    verticals = {name: _vertical_axis(setting) for name, setting in facts.space.items()}
    verticals[facts.objective] = _vertical_axis(Range[float](low=min(scores), high=max(scores)))
    lines = []
    for record, score in zip(records, scores, strict=True):
        values = record.settings | {facts.objective: score}
        heights = [
            height_of(values[name]) if name in values else math.nan
            for name, (height_of, _) in verticals.items()
        ]
        # A trace for each line would be slow to draw, so a tier is one trace, broken by NaN.
        lines.append([*heights, math.nan])
    traces = []
    for tier, (share, color, width) in TIERS.items():
        count = max(1, math.ceil(share * len(records)))
        traces.append(
            {
                "type": "scatter",
                "mode": "lines",
                "name": tier,
                "hoverinfo": "skip",
                "x": list(range(len(verticals) + 1)) * count,
                "y": rounded(chain.from_iterable(lines[:count]), 3),
                "line": {"color": color, "width": width},
                "opacity": 1 - share / 2,
            }
        )
    tick_labels = [
        {
            "x": index,
            "y": height_of(tick),
            "text": setting_text(tick),
            "showarrow": False,
            "xanchor": "left",
            "bgcolor": "rgba(255,255,255,0.8)",
        }
        for index, (height_of, ticks) in enumerate(verticals.values())
        for tick in dict.fromkeys(ticks)
    ]
    x_axis = {
        "tickvals": list(range(len(verticals))),
        "ticktext": [*map(setting_title, facts.space), OBJECTIVE_TITLES[facts.objective]],
        "range": [-0.1, len(verticals) - 0.7],
        "gridcolor": "#555",
    }
    settings = {name: [str(r.settings.get(name, "")) for r in records] for name in facts.space}
    return Figure(
        "parallel",
        "Parallel coordinates",
        "A line for each finished trial. Where the best lines bunch, that setting matters.",
        {
            "trial_id": [r.trial_id for r in records],
            **settings,
            facts.objective: [r.score(facts.objective) for r in records],
        },
        traces,
        {"xaxis": x_axis, "yaxis": {"visible": False}, "annotations": tick_labels},
        is_wide=True,
    )


def _lambda_by_k(facts: Facts) -> Figure | None:
    """Draw the best score for each weight λ of the Bhattacharyya term and its k neighbours."""
    if "lambda" not in facts.space and "k" not in facts.space:
        return None
    settings = facts.config.trial.settings()
    lambda_bin, lambdas = _bins(settings["lambda"])
    k_bin, ks = _bins(settings.get("k", []))
    cells: dict[tuple[str, str], list[TrialRecord]] = {}
    for record in facts.finished:
        chosen = record.settings
        if ks and chosen["lambda"] == 0:  # k then makes no difference, so the trial counts for each
            columns = ks
        else:
            columns = [k_bin(chosen["k"]) if "k" in chosen else "all pairs"]
        for column in columns:
            cells.setdefault((lambda_bin(chosen["lambda"]), column), []).append(record)
    if any(k == "all pairs" for _, k in cells):
        ks.append("all pairs")
    choose = min if facts.is_lower_better else max
    best = {cell: choose(records, key=facts.score) for cell, records in cells.items()}
    scores = {cell: facts.score(record) for cell, record in best.items()}
    texts = {cell: f"{score:.2f} ({len(cells[cell])})" for cell, score in scores.items()}
    heatmap = {
        "type": "heatmap",
        "x": ks,
        "y": lambdas,
        "z": [[scores.get((row, k)) for k in ks] for row in lambdas],
        "text": [[texts.get((row, k), "") for k in ks] for row in lambdas],
        "texttemplate": "%{text}",
        "colorscale": [[0, "#56b4e9"], [1, "#f4f7fa"]],
        "reversescale": not facts.is_lower_better,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverongaps": False,
    }
    caption = f"The best {OBJECTIVE_TITLES[facts.objective].removesuffix(', %')} in each cell, "
    caption += "and in brackets its number of scored trials. Darker is better."
    if facts.config.search.method != "table":
        caption += (
            " A cell with more trials had more chances to score well: "
            "search.method=table gives each cell the same number."
        )
    axis = {"type": "category", "showgrid": False}
    return Figure(
        "lambda-k",
        "λ × k",
        caption,
        {
            "lambda": [row for row, _ in best],
            "k": [k for _, k in best],
            "trials": list(map(len, cells.values())),
            "best_trial_id": [record.trial_id for record in best.values()],
            facts.objective: [record.score(facts.objective) for record in best.values()],
        },
        [heatmap],
        {"xaxis": axis | {"title": {"text": "k"}}, "yaxis": axis | {"title": {"text": "λ"}}},
    )


def _bins(setting: Any) -> tuple[Callable[[Any], str], list[str]]:
    """Return a function from a setting's value to the name of its bin, and all the bins' names.

    A range is cut into bins. Otherwise each value is a bin of its own.
    """
    if not isinstance(setting, Range):
        return "{:g}".format, [f"{value:g}" for value in sorted(np.ravel(setting).tolist())]
    ends = _spaced(setting, RANGE_BINS + 1)
    names = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(ends)]
    return lambda value: names[int(np.searchsorted(ends[1:-1], value))], list(dict.fromkeys(names))


def _pareto_front(facts: Facts) -> Figure | None:
    front = pareto_front(facts.records, facts.objectives)
    if not front:
        return None
    first, second = facts.objectives

    def points(name: str, records: list[TrialRecord], color: str) -> dict[str, Any]:
        x, y = ([facts.score(record, each) for record in records] for each in (first, second))
        return dots(name, x, y, color, _hover_texts(records))

    on_front = {record.trial_id for record in front}
    return Figure(
        "pareto",
        "Pareto front",
        "A trial is on the front if no other beats it on both objectives.",
        {
            "trial_id": [record.trial_id for record in facts.finished],
            **{
                name: [record.score(name) for record in facts.finished] for name in facts.objectives
            },
            "pareto": [record.trial_id in on_front for record in facts.finished],
        },
        [
            points("trials", facts.finished, GREY),
            points("the front", front, ORANGE) | {"mode": "lines+markers"},
        ],
        axes(OBJECTIVE_TITLES[first], OBJECTIVE_TITLES[second]),
    )
