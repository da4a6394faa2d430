"""A figure: what Plotly draws, and the table that its CSV holds."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#a8b0b8"


@dataclass(frozen=True)
class Figure:
    id: str
    title: str
    caption: str
    table: dict[str, Sequence[Any]]
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    is_wide: bool = False
    curve: str | None = None  # the page draws this column itself, for the trials that are ticked


def plain(text: object) -> str:
    """Plotly reads tags in its labels."""
    return html.escape(str(text), quote=False)


def axes(x: str, y: str, **more: Any) -> dict[str, Any]:
    return {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}} | more


def dots(
    name: str,
    x: Iterable[float],
    y: Iterable[float],
    color: str,
    texts: Sequence[str] = (),
    **marker: Any,
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": name,
        "x": rounded(x),
        "y": rounded(y),
        "hovertext": list(map(plain, texts)),
        "marker": {"color": color, "size": 8} | marker,
    }


def rounded(values: Iterable[float], digits: int = 6) -> list[float | None]:
    return [float(f"{value:.{digits}g}") if math.isfinite(value) else None for value in values]
