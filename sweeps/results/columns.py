"""The columns of the leaderboard, which the terminal and the report both show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sweeps.console.display import rerun_text, score_text, setting_text
from sweeps.folder.records import TrialRecord
from sweeps.results.facts import Facts

RECHECK_FINDINGS = {None: "", False: "done", True: "DISAGREE"}  # by `estimators_disagree`


class SortableText(NamedTuple):
    text: str
    value: float | str | None  # what the report sorts by


def leaderboard_columns(
    facts: Facts, records: Sequence[TrialRecord], title_of: Callable[[str], str]
) -> dict[str, list[SortableText]]:
    """Return each column's heading and its cells, one for each record.

    Args:
        facts: The sweep, for its objectives and the settings that it searches.
        records: The trials to show, in order.
        title_of: Gives the heading of a setting's column from the setting's name.
    """

    def scores(name: str) -> list[SortableText]:
        return [SortableText(score_text(record, name), record.score(name)) for record in records]

    columns = {"trial": [_plain(record.trial_id) for record in records]}
    if any(record.validation_error is not None for record in records):
        columns["error"] = scores("validation_error")
    if "fidelity" in facts.objectives:
        columns["fidelity"] = scores("fidelity")
    columns["log-likelihood"] = scores("log_likelihood")
    if any(record.is_rechecked for record in records):
        findings = [RECHECK_FINDINGS[record.estimators_disagree] for record in records]
        columns["recheck"] = [SortableText(finding, finding or None) for finding in findings]
    if any(record.is_rerun for record in records):
        columns["fresh seeds"] = [
            SortableText(
                rerun_text(record, facts.objectives), record.score(f"rerun_{facts.objective}")
            )
            for record in records
        ]
    for name in facts.manifest["searched"]:
        columns[title_of(name)] = [_plain(record.settings.get(name)) for record in records]
    columns["peak"] = [_plain(record.peak_epoch) for record in records]
    columns["last"] = [_plain(record.last_epoch) for record in records]
    columns["stop"] = [_plain(record.stop_reason or record.status) for record in records]
    return columns


def _plain(value: float | str | None) -> SortableText:
    return SortableText(setting_text(value), value)
