"""Reads a sweep's runs from MLflow.

As a script, it prints them as JSON. That is for a server that only a test host can reach.
"""

import json
import sys

from mlflow import MlflowClient

HEADS_STORE = "rbm-sweep/runs/mlflow.db"  # in the head's home


def runs_in(store, name):
    """The parent run of the sweep with this name, and its trials' runs in their order."""
    client = MlflowClient(store)
    experiment = client.get_experiment_by_name(name)

    def summary(run):
        history = client.get_metric_history(run.info.run_id, "log_likelihood")
        epochs = [metric.step for metric in history]
        return {"status": run.info.status, "tags": run.data.tags, "epochs": epochs}

    runs = [summary(run) for run in client.search_runs([experiment.experiment_id])]
    [parent] = [run for run in runs if run["tags"]["kind"] == "sweep"]
    children = [run for run in runs if run is not parent]
    return parent, sorted(children, key=lambda run: int(run["tags"]["trial_id"]))


def runs_on(head, name):
    """The same, from the SQLite store that a head uses when no other is named."""
    return runs_in(f"sqlite:///{head.home / HEADS_STORE}", name)


if __name__ == "__main__":
    print(json.dumps(runs_in(*sys.argv[1:])))
