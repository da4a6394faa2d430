"""A worker's part of the assessment: one entry's predictions, and its test likelihood."""

import math
from dataclasses import replace
from typing import Any

import torch

from rbm_core.classifiers.choice import tune
from rbm_core.classifiers.hyperparameters import Floats, Grid
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.dataset import Dataset
from rbm_core.data.layers import Layer, features
from rbm_core.data.loading import Part
from rbm_core.model.equations import Parameters, free_energies
from rbm_core.model.tensors import rows_on
from rbm_core.system.threads import threads
from sweeps.folder.saved_models import read_stored
from sweeps.selection.assessment_messages import (
    CONTROL_SUBFOLDER,
    AssessedEntry,
    AssessmentRows,
    Classified,
    Entry,
)
from sweeps.trial.job import Job
from sweeps.trial.trial import train_to_its_end


def assess_entry(job: Job, entry: Entry, shared_rows: AssessmentRows) -> AssessedEntry:
    raw, test = shared_rows.raw or job.data, shared_rows.test
    with threads(job.threads):
        record = entry.record
        if record is None:
            below = () if entry.is_raw_input else job.data.below
            return AssessedEntry(entry.name, _classify(raw, test, below, job.classifier))
        if record.is_new:
            job = replace(job, folder=job.folder.with_subfolder(CONTROL_SUBFOLDER))
            record = train_to_its_end(job, record, entry.until_epoch or math.inf)
        if not record.is_scored:
            return AssessedEntry(entry.name)
        # A trial's model is its first replica's.
        score = record.replica_scores[0]
        layers = read_stored(job.folder.model(record.trial_id)).layers
        classified = None
        if score["validation_error"] is not None:
            chosen = Grid(job.classifier.method, (score["c"],), (score["gamma"],))
            classified = _classify(raw, test, layers, chosen, entry.keeps_classifier)
        likelihood = test and _likelihood(test.values, layers, score)
        return AssessedEntry(entry.name, classified, likelihood or None, record.peak_epoch)


def _classify(
    raw: Dataset,
    test: Part | None,
    layers: tuple[Layer, ...],
    grid: Grid,
    keeps_classifier: bool = False,
) -> Classified:
    data = raw.through(layers)
    tuned = tune(grid, data.train, data.measured("valid"))
    predicted = None if test is None else tuned.classifier.predict(features(layers, test.values))
    return Classified(
        tuned.chosen.c,
        tuned.chosen.gamma,
        tuned.chosen.valid_predictions,
        predicted,
        tuned.classifier if keeps_classifier else None,
    )


def _likelihood(rows: Floats, layers: tuple[Layer, ...], score: dict[str, Any]) -> dict[str, Any]:
    """The log-likelihood of these rows. It reuses the trial's log Z, which no rows affect."""
    model = Parameters(*map(torch.tensor, layers[-1])).double()
    x = rows_on("cpu", fixed_binarisation(features(layers[:-1], rows)))
    energies = free_energies(model, x)
    stderr_over_rows = float(energies.std()) / math.sqrt(len(x)) if len(x) > 1 else 0.0
    return {
        "value": -float(energies.mean()) - score["log_z"],
        "stderr": math.hypot(stderr_over_rows, score["stderr"]),
        "method": score["method"],
        "is_checked": score["method"] == "exact" or "search_log_likelihood" in score,
    }
