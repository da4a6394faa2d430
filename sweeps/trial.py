"""One trial, in steps of about a second. It knows nothing of Ray, MLflow or Optuna."""

import time
from dataclasses import replace
from typing import Any

import safetensors.torch
import torch

from rbm_core.backend import KERNELS, torch_backend
from rbm_core.classifier import svm_error
from rbm_core.fit import Fit
from rbm_core.likelihood import log_likelihood, smoothed_means
from rbm_core.model import hidden_from_visible
from rbm_core.model_file import StoredModel, model_bytes
from rbm_core.settings import Training
from rbm_core.threads import one_thread
from sweeps.folder import write_atomically, write_parquet
from sweeps.job import Job, Report
from sweeps.records import POSITION_COLUMNS, Curve, TrialRecord, spell_infinity
from sweeps.tables import curve_table

STEP_SECONDS = 1.0
CHECKPOINT_SECONDS = 20.0


class Trial:
    def __init__(self, job: Job, record: TrialRecord) -> None:
        """It goes on from its saved state, if the folder has one."""
        self._job = job
        self._backend = (
            KERNELS if job.kernels and job.device == "cpu" else torch_backend(job.device)
        )
        with one_thread():
            self._fit = Fit(
                job.data, training_of(record.settings), job.watching, record.seed, self._backend
            )
        self._method = "exact" if self._fit.monitor.is_exact else "tracker"
        self._record = replace(record, curve_method=self._method)
        state = job.folder.state(record.trial_id)
        if state.exists():
            self._fit.restore(safetensors.torch.load(state.read_bytes()))
        self._reported = 0
        self._scored_at = 0
        self._saved_at = time.monotonic()

    def step(self) -> Report:
        """Train for a while, or, if the last step ended with the rule firing, score the peak."""
        fit = self._fit
        with one_thread():
            if fit.verdict.reason and self._scored_at < fit.points:
                return self._score()
            self._train()
        return Report(self._progress(), self._new_points(), [], [])

    def _train(self) -> None:
        fit = self._fit
        # Epoch 0 is reported at once, since the next point may be far off.
        deadline = time.monotonic() + (STEP_SECONDS if fit.points else 0)
        fit.advance()
        while not fit.verdict.reason and time.monotonic() < deadline:
            fit.advance()
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            state = safetensors.torch.save(fit.state())
            write_atomically(self._job.folder.state(self._record.trial_id), state)
            self._save_curve()
            self._saved_at = time.monotonic()

    def _score(self) -> Report:
        fit, record = self._fit, self._progress()
        self._scored_at = fit.points
        self._save_curve()
        if (peak := fit.verdict.peak) is not None:
            record = replace(record, peak_epoch=int(fit.curve["epoch"][peak]))
            base_rates = smoothed_means(
                torch.tensor(self._job.data.train.values, device=self._job.device)
            )
            self._save_model(record, base_rates.tolist())
            likelihood = log_likelihood(
                fit.peak_model, fit.monitor.binary_rows, base_rates, record.seed, self._backend
            )
            record = replace(
                record,
                log_likelihood=likelihood.log_likelihood,
                log_likelihood_method=likelihood.method,
                log_likelihood_stderr=likelihood.stderr,
                validation_error=self._validation_error(),
                at_peak={
                    name: values[peak]
                    for name, values in fit.curve.items()
                    if name not in POSITION_COLUMNS
                },
            )
        return Report(record, self._new_points(), fit.curve["epoch"].tolist(), fit.watched.tolist())

    def _validation_error(self) -> float | None:
        train, valid = self._job.data.train, self._job.data.valid
        if train.labels is None or valid is None or valid.labels is None:
            return None
        train_features, valid_features = (
            hidden_from_visible(
                self._fit.peak_model, torch.tensor(rows.values, device=self._job.device)
            )
            .cpu()
            .numpy()
            for rows in (train, valid)
        )
        return svm_error(train_features, train.labels, valid_features, valid.labels)

    def _progress(self) -> TrialRecord:
        fit = self._fit
        return replace(self._record, last_epoch=fit.epoch, seconds=fit.curve["seconds"][-1])

    def _points_from(self, first: int) -> Curve:
        return {name: values[first:].tolist() for name, values in self._fit.curve.items()}

    def _new_points(self) -> Curve:
        first, self._reported = self._reported, self._fit.points
        return self._points_from(first)

    def _save_curve(self) -> None:
        trial_id = self._record.trial_id
        table = curve_table(trial_id, self._points_from(0), self._method)
        write_parquet(self._job.folder.curve(trial_id), table)

    def _save_model(self, record: TrialRecord, base_rates: list[float]) -> None:
        model = StoredModel(
            tuple(tensor.cpu().numpy() for tensor in self._fit.peak_model),
            self._job.data.coding,
            {
                "seed": record.seed,
                "epoch": record.peak_epoch,
                "base_rates": base_rates,
                "settings": spell_infinity(record.settings),
            },
        )
        write_atomically(self._job.folder.model(record.trial_id), model_bytes(model))


def training_of(settings: dict[str, Any]) -> Training:
    return Training(
        hidden_units=settings["hidden_units"],
        learning_rate=settings["learning_rate"],
        batch_size=settings["batch_size"],
        weight_decay=settings["weight_decay"],
        momentum=settings["momentum"],
        gibbs_steps=settings["gibbs_steps"],
        lambda_=settings["lambda"],
        k=settings.get("k"),
    )
