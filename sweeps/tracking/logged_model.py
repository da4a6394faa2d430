"""A sweep's best model, as an MLflow model with a signature."""

import importlib.metadata
import tempfile
import warnings
from pathlib import Path

import mlflow.pyfunc
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model as MlflowModel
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
    """Log the folder's best model, with its classifier if it has one, and return its models:/ URI.

    A new winner is logged as a new model, since the earlier one may have been registered.

    Args:
        client: The store.
        folder: The sweep.
        experiment_id: The sweep's experiment.
        run_id: The sweep's parent run.
        digest: A hash of the model's files, by which a retry finds the model that it began.
        params: The winner's settings.
    """
    earlier = client.search_logged_models([experiment_id], f"source_run_id = '{run_id}'")
    logged = next((model for model in earlier if model.tags.get("digest") == digest), None)
    logged = logged or client.create_logged_model(
        experiment_id, NAME, run_id, {"digest": digest}, params
    )
    # MLflow warns that there is no input example. An example would upload a row of users' data.
    quiet = warnings.catch_warnings(action="ignore")
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch, quiet:
        files, saved = Path(scratch, "best"), Path(scratch, NAME)
        for place in folder.best_model, folder.classifier:
            if place.exists():
                copy_down(place, files / place.name)
        mlflow.pyfunc.save_model(
            saved,
            loader_module="sweeps.pyfunc",
            data_path=files,
            signature=_signature(files / folder.best_model.name),
            pip_requirements=[f"rbm-sweep=={importlib.metadata.version('rbm-sweep')}"],
            mlflow_model=MlflowModel(artifact_path=NAME, run_id=run_id, model_id=logged.model_id),
        )
        client.log_model_artifacts(logged.model_id, str(saved))
    outputs = client.get_run(run_id).outputs
    known = [output.model_id for output in outputs.model_outputs] if outputs else []
    if logged.model_id not in known:
        # Each new model gets a higher step, since runs:/ID/model registers that of the highest.
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, len(known))])
    client.finalize_logged_model(logged.model_id, "READY")
    return f"models:/{logged.model_id}"


def _signature(file: Path) -> ModelSignature:
    """Return the model's inputs, and its outputs, which are classes or else features.

    The inputs are of any type, since MLflow would refuse integers for a column of doubles.
    """
    model, coding = Model(file), coding_of(open_model(file))
    names: list[str] | list[None] = coding.columns or [None] * coding.inputs
    inputs = Schema([ColSpec(AnyType(), name) for name in names])  # type: ignore[no-untyped-call]
    if model.classes:
        outputs = Schema([ColSpec("string" if isinstance(model.classes[0], str) else "long")])
    else:
        outputs = Schema([TensorSpec(np.dtype(np.float32), (-1, len(model.hidden_bias)))])
    return ModelSignature(inputs, outputs)
