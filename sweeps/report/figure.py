"""A figure of the report, and builders for the plain dicts that Plotly.js draws."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#a8b0b8"


@dataclass(frozen=True)
class Figure:
    """One figure, as page.html and page.js receive it.

    Attributes:
        id: Its name in the page, and that of the files that it is saved as.
        title: The heading above it.
        caption: The text below it.
        table: The columns of its CSV.
        traces: Plotly's traces.
        layout: Plotly's layout.
        is_wide: Whether it takes the whole width of the page.
        curve: In place of `traces`, a column of `table` that page.js draws against the epoch, for
            the trials that are ticked in the leaderboard.
    """

    id: str
    title: str
    caption: str
    table: dict[str, Sequence[Any]]
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    is_wide: bool = False
    curve: str | None = None


def axes(x: str, y: str, **more: Any) -> dict[str, Any]:
    """Return a layout with these axis titles."""
    return {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}} | more


def dots(
    name: str,
    x: Iterable[float],
    y: Iterable[float],
    color: str,
    texts: Sequence[str] = (),
    **marker: Any,
) -> dict[str, Any]:
    """Return a scatter trace, with a text for each point to show on hover."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": rounded(x),
        "y": rounded(y),
        "hovertext": [html.escape(text, quote=False) for text in texts],  # Plotly reads tags
        "marker": {"color": color, "size": 8} | marker,
    }


def rounded(values: Iterable[float], digits: int = 6) -> list[float | None]:
    """Round to significant digits, to keep the page small. JSON has no NaN, so that is None."""
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values]
