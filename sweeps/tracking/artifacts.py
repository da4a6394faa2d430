"""The files that go to MLflow. A tag on each run holds their digest, so none is sent twice."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient

from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import trials_table
from sweeps.models.table_files import csv_bytes
from sweeps.storage.places import Place


def sweep_files(folder: SweepFolder) -> dict[str, bytes]:
    files = present(folder.report, folder.path / "assessment.json", folder.path / "trials.parquet")
    files["sweep.yaml"] = folder.read_config_text().encode()
    # MLflow's UI can show this one.
    files["trials.csv"] = csv_bytes(trials_table(folder.read_records(), folder.read_objectives()))
    return files


def present(*places: Place) -> dict[str, bytes]:
    return {place.name: place.read_bytes() for place in places if place.is_file()}


def digest_of(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(files.values())).hexdigest()[:16]


def upload(client: MlflowClient, run_id: str, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        client.log_artifacts(run_id, scratch)
