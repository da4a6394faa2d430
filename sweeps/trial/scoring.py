"""Scoring the weights that each replica of a trial had at the peak, and rechecking that score."""

import math
import statistics
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

from rbm_core.backends.backend import Backend, backend_for
from rbm_core.classifiers.choice import tune
from rbm_core.data.baseline import gain_stderr
from rbm_core.data.coding.encoding import fixed_binarisation
from rbm_core.data.layers import Layer
from rbm_core.likelihood.ais import AisEstimator, smoothed_means
from rbm_core.likelihood.balancing import balanced
from rbm_core.likelihood.estimates import Likelihood, Likelihoods
from rbm_core.likelihood.modes import ladder_to_keep
from rbm_core.likelihood.stored_models import ladder_of, parameters_of
from rbm_core.model.equations import Parameters
from rbm_core.model.tensors import rows_on
from rbm_core.seeds import replica_seed
from rbm_core.stored.model_file import StoredModel, model_bytes
from rbm_core.system.threads import one_thread, threads
from sweeps.folder.records import TrialRecord, spell_infinity
from sweeps.folder.samples import forget_samples, write_samples
from sweeps.folder.saved_models import read_stored
from sweeps.storage.places import write_atomically
from sweeps.trial.job import Job
from sweeps.trial.samples import scored_samples


def backend_of(job: Job) -> Backend:
    return backend_for(job.device, job.kernels)


def save_and_score(job: Job, record: TrialRecord, models: list[Parameters]) -> TrialRecord:
    """Save each replica's model, and return the record with their scores and the means."""
    rows, scores = rows_on(job.device, job.data.train.values), []
    rates = smoothed_means(rows)
    forget_samples(job.folder, record.trial_id)  # it may have won before, when its time ran out
    for replica, model in enumerate(models):
        seed = replica_seed(record.seed, replica)
        with one_thread():  # so that the file's bits don't depend on the cores
            if record.settings.get("balanced"):
                model = balanced(model, rows, rates, _ais_estimator(job), seed)
            ladder = ladder_to_keep(model, rows, rates, _ais_estimator(job), seed)
        provenance = job.provenance | {
            "seed": seed,
            "epoch": record.peak_epoch,
            "base_rates": rates.tolist(),
            "settings": spell_infinity(record.settings),
        }
        arrays = tuple(tensor.cpu().numpy() for tensor in model)
        feet = tuple(tensor.cpu().numpy() for tensor in ladder)
        stored = StoredModel(arrays, job.data.coding, provenance, job.data.below, feet)
        write_atomically(job.folder.model(record.trial_id, replica), model_bytes(stored))
        likelihood = _likelihoods(job, stored, seed).score(job.score_effort)
        own = {"seed": seed, "gain_stderr": gain_stderr(job.data, job.watching.rows, arrays)}
        if job.scores_samples:
            states, fidelity = scored_samples(stored, job.data, job)
            own["fidelity"] = fidelity["fidelity"]
            if not replica:
                write_samples(job.folder, record.trial_id, states, fidelity)
        scores.append(own | _classification(job, arrays) | asdict(likelihood))
    return _summarised(record, scores)


def recheck(job: Job, record: TrialRecord) -> TrialRecord:
    """Return a finished trial's record with its likelihood from stronger, independent estimates."""
    scores = []
    with threads(job.threads):
        for replica, score in enumerate(record.replica_scores):
            stored = read_stored(job.folder.model(record.trial_id, replica))
            first = Likelihood(**{key.name: score[key.name] for key in fields(Likelihood)})
            check = _likelihoods(job, stored, score["seed"]).check(first)
            found = {
                "search_log_likelihood": first.log_likelihood,
                "ais_log_likelihood": check.ais and check.ais.log_likelihood,
                "reverse_log_likelihood": check.reverse and check.reverse.log_likelihood,
                "estimators_disagree": check.estimators_disagree,
            }
            scores.append(score | asdict(check.trusted) | found)
    return replace(
        _summarised(record, scores),
        search_log_likelihood=record.log_likelihood,
        ais_log_likelihood=_mean(scores, "ais_log_likelihood"),
        reverse_log_likelihood=_mean(scores, "reverse_log_likelihood"),
        estimators_disagree=any(score["estimators_disagree"] for score in scores),
    )


def _ais_estimator(job: Job) -> AisEstimator:
    return AisEstimator(backend_of(job), job.threads)


def _likelihoods(job: Job, stored: StoredModel, seed: int) -> Likelihoods:
    model, estimator = parameters_of(stored, job.device), _ais_estimator(job)
    ladder = partial(ladder_of, stored, job.data.train.values, estimator)
    rows = fixed_binarisation(job.data.measured(job.watching.rows).values)
    return Likelihoods(model, ladder, rows_on(job.device, rows), seed, estimator)


def _classification(job: Job, layer: Layer) -> dict[str, float | None]:
    if job.data.train.labels is None or job.data.valid is None:
        return {"validation_error": None}
    data = job.data.through((layer,))
    tuned = tune(job.classifier, data.train, data.measured("valid"))
    chosen = tuned.chosen
    return {"validation_error": tuned.validation_error, "c": chosen.c, "gamma": chosen.gamma}


def _summarised(record: TrialRecord, scores: list[dict[str, Any]]) -> TrialRecord:
    """Put the replicas' scores in the record, under the least certain of their methods."""
    methods = {score["method"] for score in scores}
    method = next(name for name in ("floor", "reverse_ais", "ais", "exact") if name in methods)
    return replace(
        record,
        log_likelihood=_mean(scores, "log_likelihood"),
        log_likelihood_method=method,
        log_likelihood_stderr=math.hypot(*(score["stderr"] for score in scores)) / len(scores),
        log_likelihood_spread=_spread(scores, "log_likelihood"),
        validation_error=_mean(scores, "validation_error"),
        validation_error_spread=_spread(scores, "validation_error"),
        fidelity=_mean(scores, "fidelity"),
        classifier_c=scores[0].get("c"),
        classifier_gamma=scores[0].get("gamma"),
        replica_scores=scores,
    )


def _mean(scores: list[dict[str, Any]], key: str) -> float | None:
    return None if scores[0].get(key) is None else statistics.fmean(each[key] for each in scores)


def _spread(scores: list[dict[str, Any]], key: str) -> float | None:
    if len(scores) < 2 or scores[0][key] is None:
        return None
    return float(statistics.stdev(score[key] for score in scores))
