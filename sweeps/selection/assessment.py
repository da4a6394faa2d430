"""The driver's part: whom to assess, and the figures and predictions that are saved."""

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

SECOND_LOOK = (
    "The test rows were also scored for an earlier winner, before the sweep went on. "
    "If that score decided anything, the present one is too good."
)


def assess(plan: Plan, ledger: Ledger, progress: Progress, workers: Workers) -> None:
    """It comes last, and changes no trial's record, so test rows can't bear on the choice."""
    if (winner := ledger.best) is None:
        return
    test = plan.data.test if plan.assesses else None
    if test is None and not plan.can_classify:
        return
    roles = {"winner": Entry(_name(winner), record=winner)}
    cells: list[tuple[dict[str, Any], Entry | None]] = []
    if plan.can_classify:
        if plan.assesses:
            control = _at_lambda_0(winner, list(ledger.records.values()))
            roles["lambda_0"] = Entry(_name(control), record=control)
        if plan.data.dataset.below:
            roles["layer_below"] = Entry("layer_below")
        roles["raw_input"] = Entry("raw_input", is_raw_input=True)
        if plan.assesses and plan.table:
            winners = cell_winners(ledger.records.values(), plan.objectives)
            failed = [cell_of(r.settings) for r in ledger.records.values() if r.status == "failed"]
            cells = [
                (
                    cell | {"failed": failed.count(cell)},
                    Entry(_name(best), record=best) if best else None,
                )
                for cell, best in winners
            ]
    entries = {e.name: e for e in (*roles.values(), *(e for _, e in cells)) if e}
    entries[_name(winner)] = replace(roles["winner"], keeps_classifier=True)
    progress.announce("Scoring the test rows" if test else "Scoring the baselines", [winner])
    with failure_as_warning("the winner could not be assessed", progress.warn):
        shared_rows = AssessmentRows(plan.data.raw if plan.data.dataset.below else None, test)
        examined = workers.map(_assess_entry, list(entries.values()), shared_rows)
        outcomes = {found.name: found for found in examined}
        marking = _Marking(plan, outcomes, has_test=test is not None)
        document = marking.describe(roles, cells)
        if test is not None and plan.can_classify:
            named = roles | {e.name: e for _, e in cells if e}
            write_parquet(ledger.folder.test_predictions, marking.predictions(named))
        if (classified := outcomes[_name(winner)].classified) and classified.classifier:
            model = layers_digest(read_stored(ledger.folder.model(winner.trial_id)))
            content = classifier_bytes(classified.classifier, plan.data.classes or [], model)
            write_atomically(ledger.folder.classifier, content)
        if ledger.folder.earlier_winners() - {winner.trial_id}:
            caveats = [*ledger.folder.read_manifest().get("caveats", ()), SECOND_LOOK]
            ledger.folder.update_manifest({"caveats": list(dict.fromkeys(caveats))})
        ledger.folder.write_assessment(document)


def _assess_entry(job: Job, entry: Entry, shared_rows: AssessmentRows) -> AssessedEntry:
    from sweeps.selection.assessment_worker import (
        assess_entry,  # here, so that only workers import torch
    )

    return assess_entry(job, entry, shared_rows)


def _name(record: TrialRecord) -> str:
    return "control" if record.status == "unfinished" else f"trial_{record.trial_id}"


def _at_lambda_0(winner: TrialRecord, records: list[TrialRecord]) -> TrialRecord:
    """The winner's settings and seed without the term: a trial that has ended, or a new one."""

    def rest(record: TrialRecord) -> tuple[int, dict[str, Any]]:
        return record.seed, {n: v for n, v in record.settings.items() if n not in TERM_SETTINGS}

    ended = (
        r for r in records if r.status in ("finished", "diverged") and not r.settings["lambda"]
    )
    new = TrialRecord(winner.trial_id, winner.seed, winner.settings | {"lambda": 0.0})
    return next((record for record in ended if rest(record) == rest(winner)), new)


class _Marking:
    """Sets the predictions against the true labels."""

    def __init__(self, plan: Plan, outcomes: dict[str, AssessedEntry], has_test: bool) -> None:
        self._plan, self._outcomes = plan, outcomes
        self._test = plan.data.test if has_test else None
        self._classes = np.array(plan.data.classes or [], dtype=np.str_)

    def describe(
        self, roles: dict[str, Entry], cells: list[tuple[dict[str, Any], Entry | None]]
    ) -> dict[str, Any]:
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
            "trial_id": record.trial_id if record and record.status != "unfinished" else None,
            "epoch": entry and self._outcomes[entry.name].epoch,
            "c": found and found.c,
            "gamma": found and found.gamma,
            "validation_error": found and error_rate(self._wrong_in_valid(found))._asdict(),
            "test_error": found and self._test and error_rate(self._wrong(found))._asdict(),
        }

    def _difference(self, entry: Entry | None, other: Entry | None) -> dict[str, float] | None:
        """On the test rows only, since the validation rows chose both."""
        first, second = self._classified(entry), self._classified(other)
        if first is None or second is None or self._test is None:
            return None
        return error_difference(self._wrong(first), self._wrong(second))._asdict()

    def _classified(self, entry: Entry | None) -> Classified | None:
        return self._outcomes[entry.name].classified if entry else None

    def _wrong_in_valid(self, found: Classified) -> NDArray[np.bool_]:
        return np.asarray(found.valid != self._plan.data.raw.measured("valid").classes)

    def _wrong(self, found: Classified) -> NDArray[np.bool_]:
        """By name, so that a class that only the test rows have is always wrong."""
        assert self._test is not None
        return np.asarray(self._classes[found.test] != self._test.labels)
