"""What MLflow holds of a sweep, as one of the hosts sees it."""

READ = """
import json, sys
from mlflow import MlflowClient
client = MlflowClient(sys.argv[1])
experiment = client.get_experiment_by_name(sys.argv[2])
print(json.dumps([
    {
        "status": run.info.status,
        "tags": run.data.tags,
        "params": run.data.params,
        "epochs": [m.step for m in client.get_metric_history(run.info.run_id, "log_likelihood")],
    }
    for run in client.search_runs([experiment.experiment_id])
]))
"""
HEADS_STORE = "sqlite:////home/sweeper/rbm-sweep/runs/mlflow.db"


def runs_of(host, name, store=HEADS_STORE):
    """The parent, and the children in the order of their trials."""
    runs = host.python(READ, store, name)
    [parent] = [run for run in runs if run["tags"]["kind"] == "sweep"]
    children = [run for run in runs if run is not parent]
    return parent, sorted(children, key=lambda run: int(run["tags"]["trial_id"]))
