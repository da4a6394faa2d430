"""The figure of test error against λ, with a line for each way of choosing pairs."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from sweeps.console.display import setting_text
from sweeps.reproduce.figure_files import save_png
from sweeps.results.assessment_text import pairs_title
from sweeps.storage.places import Place


def draw(path: Place, findings: dict[str, Any]) -> None:
    figure = Figure(figsize=(5 * len(findings), 3.8), layout="constrained")
    for number, (source, found) in enumerate(findings.items(), start=1):
        axes = figure.add_subplot(1, len(findings), number)
        _draw_set(axes, found)
        title = f"{source} (rebuilt)" if found["caveats"] else source
        axes.set_title(f"{title}, quick mode" if found["quick"] else title)
    save_png(figure, path, dots_per_inch=110)


def _draw_set(axes: Axes, found: dict[str, Any]) -> None:
    at_0, *cells = found["cells"]
    lambdas = sorted({float(cell["lambda"]) for cell in found["cells"]})
    for title in dict.fromkeys(map(pairs_title, cells)):
        line = [at_0, *(cell for cell in cells if pairs_title(cell) == title)]
        points = sorted(
            (lambdas.index(float(cell["lambda"])), 100 * cell["test_error"]["value"])
            for cell in line
            if cell["test_error"]
        )
        axes.plot(*zip(*points, strict=True), marker="o", markersize=4, label=title)
    raw = found["raw_input"]["test_error"]
    axes.axhspan(100 * raw["low"], 100 * raw["high"], color="0.8", label="pixels, 95% interval")
    axes.set_xticks(range(len(lambdas)), [setting_text(v).replace("inf", "∞") for v in lambdas])
    axes.set(xlabel="λ", ylabel="test error", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 7)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda percent, _: f"{percent:g}%"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(fontsize="small")
