"""`rbm-sweep results`: the leaderboard of each sweep folder, and a comparison of several."""

from collections.abc import Sequence
from typing import Any

from sweeps.console.display import plain_console
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.results.comparison import print_comparison
from sweeps.results.leaderboard import LEADERBOARD_ROWS, print_leaderboard, summary


def summaries(paths: Sequence[str]) -> list[dict[str, Any]]:
    return [summary(SweepFolder.open(path)) for path in paths]


def print_overview(paths: Sequence[str]) -> None:
    console, folders = plain_console(), [SweepFolder.open(path) for path in paths]
    if len(folders) == 1:
        print_leaderboard(console, folders[0])
        return
    for folder in folders:
        print_leaderboard(console, folder, LEADERBOARD_ROWS)
    print_comparison(console, folders)
