"""Sides that take turns, so that a noisy machine slows all alike, and a table of the figures."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

Side = Callable[[], float]
"""Does its work once, and gives the seconds that count."""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def take_turns(
    sides: Mapping[str, Side], turns: int, *, warm_up: bool = True
) -> dict[str, list[float]]:
    """Each side's seconds in each turn. The order alternates, so that drift favours no side."""
    if warm_up:
        for side in sides.values():
            side()
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(turns):
        for name in list(sides)[:: -1 if turn % 2 else 1]:
            times[name].append(sides[name]())
    return times


def between(quick: Side, slow: Side, turns: int) -> tuple[list[float], list[float]]:
    """Each run of `slow` lies between two of `quick`, and is paired with both.

    So one turn already has a spread, though it shows only the quick side's noise.
    """
    quick_times, slow_times, before = [], [], quick()
    for _ in range(turns):
        slow_times += [slow()] * 2
        quick_times += [before, before := quick()]
    return quick_times, slow_times


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Within each turn."""
    return [a / b for a, b in zip(above, below, strict=True)]


def fastest(times: Mapping[str, Sequence[float]], among: Iterable[str]) -> str:
    return min(among, key=lambda name: statistics.median(times[name]))


def duration(value: float) -> str:
    scale, unit = (1e6, "µs") if value < 1e-3 else (1e3, "ms") if value < 1 else (1, "s")
    return f"{scale * value:.{2 if scale * value < 10 else 1}f} {unit}"


def medians(times: Mapping[str, Sequence[float]]) -> str:
    return ", ".join(f"{name} {duration(statistics.median(t))}" for name, t in times.items())


class Target(NamedTuple):
    must: float | None = None
    aim: float | None = None
    unit: str = "×"
    at_most: bool = False

    def reaches(self, value: float, bound: float) -> bool:
        return value <= bound if self.at_most else value >= bound

    def cell(self, bound: float | None) -> str:
        return "" if bound is None else f"{'≤ ' * self.at_most}{bound:g}{self.unit}"


class Table:
    """Prints each row as it comes. `close` fails if a must-reach was missed or not measured."""

    def __init__(self) -> None:
        self._failures: list[str] = []
        self._print("Work", "Median (min to max)", "Must reach", "Aim", "Verdict", "Details")
        print("|---" * 6 + "|", flush=True)

    def row(self, work: str, values: Sequence[float], target: Target, details: str = "") -> None:
        """The median of `values` is what is held to the target."""
        median = statistics.median(values)
        figure = f"{median:.2f}{target.unit}"
        figure += f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else " (one run)"
        verdict = ""
        if target.must is not None:
            verdict = "reached" if target.reaches(median, target.must) else "MISSED"
        if target.aim is not None and verdict != "MISSED":
            verdict = "aim reached" if target.reaches(median, target.aim) else verdict or "short"
        self._judged(work, figure, target, verdict, details)

    def not_measured(self, work: str, target: Target, why: str) -> None:
        self._judged(work, "", target, "NOT MEASURED", why)

    def close(self) -> None:
        if self._failures:
            sys.exit("\n".join(self._failures))

    def _judged(self, work: str, figure: str, target: Target, verdict: str, details: str) -> None:
        if target.must is not None and verdict.isupper():
            self._failures.append(f"{verdict.capitalize()}: {work}.")
        bounds = target.cell(target.must), target.cell(target.aim)
        self._print(work, figure, *bounds, verdict, details)

    @staticmethod
    def _print(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)
