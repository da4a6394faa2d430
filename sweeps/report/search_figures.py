"""Figures of the search: its history, which settings mattered, and where the good trials lie."""

import math
import warnings
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from sweeps.config.space import Range
from sweeps.console.display import setting_text
from sweeps.folder.ranking import DIRECTIONS, pareto_front
from sweeps.folder.records import TrialRecord
from sweeps.report.figure import BLUE, GREY, ORANGE, Figure, axes, dots, rounded
from sweeps.results.facts import OBJECTIVE_TITLES, Facts, title_of

MIN_TRIALS_FOR_IMPORTANCE = 8
LAMBDA_BINS = 5
TIERS = {
    "the rest": (1.0, GREY, 1),
    "the best quarter": (0.25, BLUE, 1.5),
    "the winner": (0.0, ORANGE, 3.5),
}


def search_figures(facts: Facts) -> list[Figure]:
    makers = _history, _importance, _parallel, _lambda_by_k, _front
    return [figure for make in makers if len(facts.finished) > 1 and (figure := make(facts))]


def _names(records: list[TrialRecord]) -> list[str]:
    return [f"trial {record.trial_id}" for record in records]


def _history(facts: Facts) -> Figure:
    records = sorted(facts.finished, key=lambda record: record.trial_id)
    numbers, scores = [record.trial_id for record in records], list(map(facts.score, records))
    so_far = list(accumulate(scores, min if facts.is_lower_better else max))
    line = {"type": "scatter", "mode": "lines", "name": "best so far", "x": numbers, "y": so_far}
    return Figure(
        "history",
        "Search history",
        "Each finished trial, in the order of its proposal. If the line still moves near the end, "
        "more trials may help: rbm-sweep resume DIR --trials N.",
        {"trial_id": numbers, facts.objective: [r.score(facts.objective) for r in records]},
        [
            dots("trial", numbers, scores, BLUE, _names(records)),
            line | {"line": {"color": ORANGE, "shape": "hv"}},
        ],
        axes("trial", OBJECTIVE_TITLES[facts.objective]),
    )


def _importance(facts: Facts) -> Figure | None:
    if len(facts.space) < 2 or len(facts.finished) < MIN_TRIALS_FOR_IMPORTANCE:
        return None
    if len(set(map(facts.score, facts.finished))) == 1:
        return None
    import optuna  # slow to import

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
        "y": list(map(title_of, names[::-1])),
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


def _scale(setting: list[Any] | Range[Any]) -> tuple[Callable[[Any], float], list[Any]]:
    """From a value to its height in 0..1, and the values to mark."""
    if isinstance(setting, list):
        ordered = sorted(setting)
        return lambda value: ordered.index(value) / max(1, len(ordered) - 1), ordered
    turn = math.log if setting.log else float
    low, span = turn(setting.low), turn(setting.high) - turn(setting.low) or 1
    marks = (np.geomspace if setting.log else np.linspace)(setting.low, setting.high, 5)
    return lambda value: (turn(value) - low) / span, marks.astype(type(setting.low)).tolist()


def _parallel(facts: Facts) -> Figure | None:
    if not facts.space:
        return None
    records, scores = facts.finished, list(map(facts.score, facts.finished))
    scales = {name: _scale(setting) for name, setting in facts.space.items()}
    scales[facts.objective] = _scale(Range[float](low=min(scores), high=max(scores)))
    values = [
        record.settings | {facts.objective: score}
        for record, score in zip(records, scores, strict=True)
    ]
    traces = []
    for tier, (share, color, width) in TIERS.items():
        count = max(1, math.ceil(share * len(records)))
        # One trace for many lines, with a gap after each, since a trace for each would be slow.
        heights = [
            scale(own[name]) if name in own else math.nan
            for own in values[:count]
            for name, (scale, _) in (*scales.items(), ("", scales[facts.objective]))
        ]
        line = {"type": "scatter", "mode": "lines", "name": tier, "hoverinfo": "skip"}
        x = [*range(len(scales) + 1)] * count
        traces.append(
            line
            | {
                "x": x,
                "y": rounded(heights, 3),
                "line": {"color": color, "width": width},
                "opacity": 1 - share / 2,
            }
        )
    labels = [
        {
            "x": at,
            "y": scale(mark),
            "text": setting_text(mark),
            "showarrow": False,
            "xanchor": "left",
            "bgcolor": "rgba(255,255,255,0.8)",
        }
        for at, (scale, marks) in enumerate(scales.values())
        for mark in dict.fromkeys(marks)
    ]
    titles = [*map(title_of, facts.space), OBJECTIVE_TITLES[facts.objective]]
    across = {
        "tickvals": list(range(len(scales))),
        "ticktext": titles,
        "range": [-0.1, len(scales) - 0.7],
    }
    table = {name: [str(r.settings.get(name, "")) for r in records] for name in facts.space}
    return Figure(
        "parallel",
        "Parallel coordinates",
        "A line for each finished trial. Where the best lines bunch, that setting matters.",
        {
            "trial_id": [r.trial_id for r in records],
            **table,
            facts.objective: [r.score(facts.objective) for r in records],
        },
        traces,
        {
            "xaxis": across | {"gridcolor": "#555"},
            "yaxis": {"visible": False},
            "annotations": labels,
        },
        is_wide=True,
    )


def _lambda_by_k(facts: Facts) -> Figure | None:
    if "lambda" not in facts.space and "k" not in facts.space:
        return None
    settings = facts.config.trial.settings()
    (lambda_of, lambdas), (k_of, ks) = _bins(settings["lambda"]), _bins(settings.get("k", []))
    cells: dict[tuple[str, str], list[TrialRecord]] = {}
    for record in facts.finished:
        own = record.settings
        k = k_of(own["k"]) if "k" in own else "all pairs"
        # At λ = 0 the pairs make no difference, so its trials stand for every k.
        for column in ks if ks and not own["lambda"] else [k]:
            cells.setdefault((lambda_of(own["lambda"]), column), []).append(record)
    ks += ["all pairs"] * any(k == "all pairs" for _, k in cells)
    choose = min if facts.is_lower_better else max
    best = {cell: choose(records, key=facts.score) for cell, records in cells.items()}
    z = [[facts.score(best[row, k]) if (row, k) in best else None for k in ks] for row in lambdas]
    texts = [
        [
            f"{facts.score(best[row, k]):.2f} ({len(cells[row, k])})" if (row, k) in best else ""
            for k in ks
        ]
        for row in lambdas
    ]
    shades = [[0, "#56b4e9"], [1, "#f4f7fa"]]
    grid: dict[str, Any] = {
        "type": "heatmap",
        "x": ks,
        "y": lambdas,
        "z": z,
        "text": texts,
        "texttemplate": "%{text}",
    }
    grid |= {
        "colorscale": shades,
        "reversescale": not facts.is_lower_better,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "hoverongaps": False,
    }
    caption = f"The best {OBJECTIVE_TITLES[facts.objective].removesuffix(', %')} in each cell, "
    caption += "and how many trials it has. Darker is better."
    if facts.config.search.method != "table":
        caption += " More trials are more chances: search.method=table gives each cell as many."
    kind = {"type": "category", "showgrid": False}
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
        [grid],
        {"xaxis": kind | {"title": {"text": "k"}}, "yaxis": kind | {"title": {"text": "λ"}}},
    )


def _bins(setting: Any) -> tuple[Callable[[Any], str], list[str]]:
    if not isinstance(setting, Range):
        return "{:g}".format, [f"{value:g}" for value in sorted(np.ravel(setting).tolist())]
    ends = (np.geomspace if setting.log else np.linspace)(
        setting.low, setting.high, LAMBDA_BINS + 1
    )
    names = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(ends)]
    return lambda value: names[int(np.searchsorted(ends[1:-1], value))], list(dict.fromkeys(names))


def _front(facts: Facts) -> Figure | None:
    if not (front := pareto_front(facts.records, facts.objectives)):
        return None
    first, second = facts.objectives

    def points(name: str, records: list[TrialRecord], color: str) -> dict[str, Any]:
        x, y = ([facts.score(record, each) for record in records] for each in (first, second))
        return dots(name, x, y, color, _names(records))

    on_it = {record.trial_id for record in front}
    return Figure(
        "pareto",
        "Pareto front",
        "No trial beats one on the front on both objectives.",
        {
            "trial_id": [record.trial_id for record in facts.finished],
            **{
                name: [record.score(name) for record in facts.finished] for name in facts.objectives
            },
            "pareto": [record.trial_id in on_it for record in facts.finished],
        },
        [
            points("trials", facts.finished, GREY),
            points("the front", front, ORANGE) | {"mode": "lines+markers"},
        ],
        axes(OBJECTIVE_TITLES[first], OBJECTIVE_TITLES[second]),
    )
