"""A sweep's best model, as an MLflow model with a signature."""

import importlib.metadata
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model as Description
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

from sweeps.folder.saved_models import coding_of, open_model
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.models.model import Model
from sweeps.storage.places import copy_down

NAME = "model"


def log_best_model(
    client: MlflowClient,
    folder: SweepFolder,
    experiment_id: str,
    run_id: str,
    digest: str,
    params: dict[str, str],
) -> str:
    """Returns its URI. A new winner is a new model, since an earlier one may be registered."""
    earlier = client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    logged = next((model for model in earlier if model.tags.get("digest") == digest), None)
    logged = logged or client.create_logged_model(
        experiment_id, NAME, run_id, {"digest": digest}, params
    )
    quiet = warnings.catch_warnings(action="ignore")  # it wants an example, which is users' data
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch, quiet:
        files, saved = Path(scratch, "best"), Path(scratch, NAME)
        for place in filter(lambda each: each.exists(), (folder.best_model, folder.classifier)):
            copy_down(place, files / place.name)
        mlflow.pyfunc.save_model(
            saved,
            loader_module="sweeps.pyfunc",
            data_path=files,
            signature=_signature(files / folder.best_model.name),
            pip_requirements=[f"rbm-sweep=={importlib.metadata.version('rbm-sweep')}"],
            mlflow_model=Description(artifact_path=NAME, run_id=run_id, model_id=logged.model_id),
        )
        client.log_model_artifacts(logged.model_id, str(saved))
    outputs = client.get_run(run_id).outputs
    known = [output.model_id for output in outputs.model_outputs] if outputs else []
    if logged.model_id not in known:  # `runs:/` is registered from the highest step
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, len(known))])
    client.finalize_logged_model(logged.model_id, "READY")
    return f"models:/{logged.model_id}"


def _signature(file: Path) -> ModelSignature:
    """Inputs are of any type, since MLflow would refuse whole numbers for a double."""
    model, coding = Model(file), coding_of(open_model(file))
    names: list[str] | list[None] = coding.columns or [None] * coding.inputs
    inputs = Schema([ColSpec(AnyType(), name) for name in names])  # type: ignore[no-untyped-call]
    if model.classes:
        return ModelSignature(
            inputs, Schema([ColSpec("string" if isinstance(model.classes[0], str) else "long")])
        )
    return ModelSignature(
        inputs, Schema([TensorSpec(np.dtype(np.float32), (-1, len(model.hidden_bias)))])
    )
