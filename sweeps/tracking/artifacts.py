"""The files that are uploaded to MLflow as artifacts."""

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
    """Return the files of the sweep's parent run, by name."""
    files = read_existing(
        folder.report, folder.path / "assessment.json", folder.path / "trials.parquet"
    )
    files["sweep.yaml"] = folder.read_config_text().encode()
    # MLflow's UI can preview a CSV file, but not a Parquet one.
    files["trials.csv"] = csv_bytes(trials_table(folder.read_records(), folder.read_objectives()))
    return files


def read_existing(*places: Place) -> dict[str, bytes]:
    return {place.name: place.read_bytes() for place in places if place.is_file()}


def digest_of(files: Mapping[str, bytes]) -> str:
    """Return a hash of the files. A run keeps it as a tag, so that they are sent only once."""
    return hashlib.sha256(b"".join(files.values())).hexdigest()[:16]


def upload(client: MlflowClient, run_id: str, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        client.log_artifacts(run_id, scratch)
