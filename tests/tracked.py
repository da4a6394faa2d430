"""What MLflow, Optuna and the model files hold of a sweep, read without the product's code."""

import optuna
import safetensors.numpy
from mlflow import MlflowClient
from optuna.storages.journal import JournalFileBackend, JournalStorage


def runs_in(store_uri, kind):
    client = MlflowClient(store_uri)
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(experiments, f"tags.kind = '{kind}'")


def children_in(store_uri):
    return sorted(runs_in(store_uri, "trial"), key=lambda run: int(run.data.tags["trial_id"]))


def study_in(folder):
    journal = JournalStorage(JournalFileBackend(str(folder / "optuna.journal")))
    return optuna.load_study(study_name=None, storage=journal)


def weights_in(model):
    return {name: array.tobytes() for name, array in safetensors.numpy.load_file(model).items()}


def assert_mlflow_has(sweep, store_uri):
    """One ended run for each trial, with the folder's scores, and each epoch at most once."""
    client, trials = MlflowClient(store_uri), sweep.trials
    [parent] = [
        r for r in runs_in(store_uri, "sweep") if r.data.tags["sweep_folder"] == str(sweep.path)
    ]
    own = parent.data.tags["sweep_id"]
    children = [run for run in children_in(store_uri) if run.data.tags["sweep_id"] == own]
    assert [int(run.data.tags["trial_id"]) for run in children] == list(trials.trial_id)
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    assert parent.data.tags["best_run_id"] == children[sweep.best_trial_id].info.run_id
    best = trials.iloc[sweep.best_trial_id]
    assert parent.data.metrics["best_peak_log_likelihood"] == best.log_likelihood
    assert parent.data.metrics["best_learning_rate"] == best.learning_rate
    curves = sweep.curves.groupby(["trial_id", "epoch"]).mean(numeric_only=True)
    for trial, run in zip(trials.itertuples(), children, strict=True):
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.metrics["peak_log_likelihood"] == trial.log_likelihood
        for name in ("log_likelihood", "log_xi_complement"):
            history = client.get_metric_history(run.info.run_id, name)
            logged = {metric.step: metric.value for metric in history}
            assert len(logged) == len(history)
            assert {0, trial.peak_epoch, trial.last_epoch} <= logged.keys()
            assert logged.items() <= curves.loc[trial.trial_id][name].to_dict().items()
