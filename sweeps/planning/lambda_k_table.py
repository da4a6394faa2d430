"""The λ × k table: a search in which every cell gets the same other settings and the same seeds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rbm_core.errors import InputError
from sweeps.config.schema import Config
from sweeps.config.space import Range, choices
from sweeps.folder.ranking import best_of
from sweeps.folder.records import TrialRecord
from sweeps.planning.grid_search import MAX_POINTS, combinations, refuse_ranges

TERM_SETTINGS = ("lambda", "pairs", "k", "pairs_every")  # those of the Bhattacharyya term
DEFAULT_DRAWS = 3  # the fewest rounds by default, if some setting is a range


@dataclass(frozen=True)
class LambdaKTable:
    """The order of a table's trials.

    The trials come in rounds, with one for each cell. So the cells of a table that is cut short
    have still had about the same number.

    Attributes:
        cells: Each cell's values of λ and of the settings of the pairs. The first has λ = 0.
        others: The combinations of the other listed settings, which the rounds take in turn.
        rounds: The number of trials in each cell.
    """

    cells: list[dict[str, Any]]
    others: list[dict[str, Any]]
    rounds: int

    @property
    def trials(self) -> int:
        return len(self.cells) * self.rounds

    def round_of(self, trial_id: int) -> int:
        return trial_id // len(self.cells)

    def point(self, trial_id: int) -> dict[str, Any]:
        """Return a trial's value of each listed setting. The search draws those of the ranges."""
        others = self.others[self.round_of(trial_id) % len(self.others)]
        return self.cells[trial_id % len(self.cells)] | others


def lambda_k_table_of(config: Config) -> LambdaKTable:
    """Return the table that a config describes, or raise `InputError` if it describes none."""
    trial, settings = config.trial, config.trial.settings()
    refuse_ranges(trial, TERM_SETTINGS, "table")
    if 0 not in choices(trial.lambda_) or len(choices(trial.lambda_)) < 2:
        raise InputError(
            "trial.lambda: a table compares each λ with 0. List 0 and at least one other, "
            "as in trial.lambda=[0,0.3,1]."
        )
    # At λ = 0 the pairs make no difference, so it gets one cell. One for each k would give it
    # more trials than any other λ and k.
    points = combinations(trial, TERM_SETTINGS)
    control = next(point for point in points if point["lambda"] == 0)
    cells = [control, *(point for point in points if point["lambda"] != 0)]
    others = combinations(trial, settings.keys() - set(TERM_SETTINGS))
    has_ranges = any(isinstance(setting, Range) for setting in settings.values())
    rounds = config.search.per_cell or max(len(others), DEFAULT_DRAWS if has_ranges else 1)
    if rounds < len(others):
        raise InputError(
            f"search.per_cell: the other lists have {len(others)} combinations, more than "
            f"{rounds}. Set search.per_cell={len(others)}, or shorten the lists."
        )
    if len(cells) * rounds > MAX_POINTS:
        raise InputError(
            f"search.per_cell: the table has more than {MAX_POINTS:,} trials. Lower it, or "
            "shorten the lists."
        )
    return LambdaKTable(cells, others, rounds)


def cell_of(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a trial's settings that say which cell it belongs to."""
    names = TERM_SETTINGS if settings["lambda"] else ("lambda",)
    return {name: settings[name] for name in names if name in settings}


def cell_winners(
    records: Iterable[TrialRecord], objectives: Sequence[str]
) -> list[tuple[dict[str, Any], TrialRecord | None]]:
    """Return each cell with its best trial. Reruns don't count, since few cells have them."""
    members: dict[tuple[tuple[str, Any], ...], list[TrialRecord]] = {}
    for record in records:
        members.setdefault(tuple(cell_of(record.settings).items()), []).append(record)
    return [(dict(cell), best_of(own, objectives, reruns=False)) for cell, own in members.items()]
