"""Assessing the winner against its baselines, on the validation and the test rows.

This is the driver's part: it chooses the entries, and saves their figures and predictions.
assessment_worker.py has the workers' part.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rbm_core.classifiers.intervals import error_difference, error_rate
from rbm_core.classifiers.stored import classifier_bytes
from sweeps.folder.records import TrialRecord, spell_infinity
from sweeps.folder.saved_models import layers_digest, read_stored
from sweeps.planning.lambda_k_table import TERM_SETTINGS, cell_of, cell_winners
from sweeps.planning.plan import Plan
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.assessment_messages import AssessedEntry, AssessmentRows, Classified, Entry
from sweeps.selection.workers import Workers, failure_as_warning
from sweeps.storage.places import write_atomically, write_parquet
from sweeps.trial.job import Job

# A cell of the λ × k table: its settings and count of failures, and its best trial, if it has one.
TableCell = tuple[dict[str, Any], Entry | None]

SECOND_LOOK = (
    "The test rows were also scored for an earlier winner, before the sweep went on. "
    "If that score decided anything, the present one is too good."
)


def assess(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> None:
    """Score the winner and its baselines, and write assessment.json and the files beside it.

    This comes last and changes no trial's record, so the test rows can't affect which trial wins.
    """
    if (winner := ledger.best) is None:
        return
    test = plan.data.test if plan.assesses else None
    if test is None and not plan.can_classify:
        return
    roles = {"winner": Entry(_name(winner), record=winner)}
    cells: list[TableCell] = []
    if plan.can_classify:
        if plan.assesses:
            control = _at_lambda_0(winner, list(ledger.records.values()))
            until = winner.last_epoch if winner.ran_out_of_time else None
            roles["lambda_0"] = Entry(_name(control), record=control, until_epoch=until)
        if plan.data.dataset.below:
            roles["layer_below"] = Entry("layer_below")
        roles["raw_input"] = Entry("raw_input", is_raw_input=True)
        if plan.assesses and plan.table:
            cells = _table_cells(plan, list(ledger.records.values()))
    cell_entries = [entry for _, entry in cells if entry]
    entries = {entry.name: entry for entry in (*roles.values(), *cell_entries)}
    entries[_name(winner)] = replace(roles["winner"], keeps_classifier=True)
    progress.announce("Scoring the test rows" if test else "Scoring the baselines", [winner])
    with failure_as_warning("the winner could not be assessed", progress.warn):
        shared_rows = AssessmentRows(plan.data.raw if plan.data.dataset.below else None, test)
        assessed = workers.map(_assess_entry, list(entries.values()), shared_rows)
        outcomes = {found.name: found for found in assessed}
        comparison = _Comparison(plan, outcomes, has_test=test is not None)
        document = comparison.describe(roles, cells)
        if test is not None and plan.can_classify:
            named = roles | {entry.name: entry for entry in cell_entries}
            write_parquet(ledger.folder.test_predictions, comparison.predictions(named))
        classified = outcomes[_name(winner)].classified
        if classified and classified.classifier:
            model = layers_digest(read_stored(ledger.folder.model(winner.trial_id)))
            content = classifier_bytes(classified.classifier, plan.data.classes or [], model)
            write_atomically(ledger.folder.classifier, content)
        if ledger.folder.earlier_winners() - {winner.trial_id}:
            caveats = [*ledger.folder.read_manifest().get("caveats", ()), SECOND_LOOK]
            ledger.folder.update_manifest({"caveats": list(dict.fromkeys(caveats))})
        ledger.folder.write_assessment(document)


def _table_cells(plan: Plan, records: list[TrialRecord]) -> list[TableCell]:
    failed = [cell_of(record.settings) for record in records if record.status == "failed"]
    cells: list[TableCell] = []
    # A trial that ran out of time would make its cell look worse than it is.
    comparable = [record.afresh() if record.ran_out_of_time else record for record in records]
    for settings, best in cell_winners(comparable, plan.objectives):
        entry = Entry(_name(best), record=best) if best else None
        cells.append((settings | {"failed": failed.count(settings)}, entry))
    return cells


def _assess_entry(job: Job, entry: Entry, shared_rows: AssessmentRows) -> AssessedEntry:
    # Imported here, so that only workers import torch.
    from sweeps.selection.assessment_worker import assess_entry

    return assess_entry(job, entry, shared_rows)


def _name(record: TrialRecord) -> str:
    """An entry's name. A record that has yet to be trained is the λ = 0 "control"."""
    return "control" if record.is_new else f"trial_{record.trial_id}"


def _at_lambda_0(winner: TrialRecord, records: list[TrialRecord]) -> TrialRecord:
    """The winner's control, which has its seed and settings but no Bhattacharyya term.

    It is a trial of the search if one such has ended, and otherwise a new record to be trained.
    """

    def without_term(record: TrialRecord) -> tuple[int, dict[str, Any]]:
        return record.seed, {n: v for n, v in record.settings.items() if n not in TERM_SETTINGS}

    whole = (r for r in records if r is winner or r.status in ("finished", "diverged"))
    ended = (record for record in whole if not record.settings["lambda"])
    new = TrialRecord(winner.trial_id, winner.seed, winner.settings | {"lambda": 0.0})
    return next((record for record in ended if without_term(record) == without_term(winner)), new)


class _Comparison:
    """Compares the entries' predictions with the true labels, and with each other."""

    def __init__(self, plan: Plan, outcomes: dict[str, AssessedEntry], has_test: bool) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._test = plan.data.test if has_test else None
        self._classes = np.array(plan.data.classes or [], dtype=np.str_)

    def describe(self, roles: dict[str, Entry], cells: list[TableCell]) -> dict[str, Any]:
        """The content of assessment.json."""
        winner, valid = roles["winner"], self._plan.data.raw.valid
        document: dict[str, Any] = {
            "classifier": self._plan.classifier.method if self._plan.can_classify else None,
            "validation_rows": len(valid.values) if valid else 0,
            "test_rows": len(self._test.rows) if self._test else 0,
            "test_log_likelihood": self._outcomes[winner.name].test_likelihood,
        }
        for role, entry in roles.items():
            document[role] = self._figures(entry)
            if role != "winner":
                document[role]["winner_less_this"] = self._difference(winner, entry)
        if cells:
            at_0 = cells[0][1]
            document["cells"] = [
                spell_infinity(cell)
                | self._figures(entry)
                | {"less_lambda_0": self._difference(entry, at_0) if cell["lambda"] else None}
                for cell, entry in cells
            ]
        return document

    def predictions(self, entries: dict[str, Entry]) -> pa.Table:
        assert self._test is not None
        columns = {"row": self._test.rows, "label": self._test.labels}
        for name, entry in entries.items():
            if found := self._classified(entry):
                columns[name] = self._classes[found.test]
        return pa.table(columns)

    def _figures(self, entry: Entry | None) -> dict[str, Any]:
        record, found = entry and entry.record, self._classified(entry)
        return {
            "trial_id": record.trial_id if record and not record.is_new else None,
            "epoch": entry and self._outcomes[entry.name].epoch,
            "c": found and found.c,
            "gamma": found and found.gamma,
            "validation_error": found and error_rate(self._wrong_in_valid(found))._asdict(),
            "test_error": found and self._test and error_rate(self._wrong_in_test(found))._asdict(),
        }

    def _difference(self, entry: Entry | None, other: Entry | None) -> dict[str, float] | None:
        """The first entry's test error minus the other's, with its confidence interval.

        There is no such figure for the validation rows, since both entries were chosen on them.
        """
        first, second = self._classified(entry), self._classified(other)
        if first is None or second is None or self._test is None:
            return None
        return error_difference(self._wrong_in_test(first), self._wrong_in_test(second))._asdict()

    def _classified(self, entry: Entry | None) -> Classified | None:
        return self._outcomes[entry.name].classified if entry else None

    def _wrong_in_valid(self, found: Classified) -> NDArray[np.bool_]:
        return np.asarray(found.valid != self._plan.data.raw.measured("valid").classes)

    def _wrong_in_test(self, found: Classified) -> NDArray[np.bool_]:
        """Which test rows are misclassified. A class that training never saw is always wrong."""
        assert self._test is not None
        return np.asarray(self._classes[found.test] != self._test.labels)
