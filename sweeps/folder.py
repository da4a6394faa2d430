"""The sweep folder, which is the truth about a sweep. docs/sweep-folder.md gives its format."""

import json
import os
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from rbm_core.errors import InputError
from sweeps.paths import typed_path
from sweeps.records import TrialRecord

FORMAT_VERSION = 1
DEFAULT_PARENT = Path("runs")
MAX_NAME_LENGTH = 60


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one, and never a part."""
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_parquet(path: Path, table: pa.Table) -> None:
    buffer = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, buffer)
    write_atomically(path, buffer.getvalue().to_pybytes())


def _write_json(path: Path, document: dict[str, Any]) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} can't be read ({error}). Restore it from a copy.") from None


def _read_record(path: Path) -> TrialRecord:
    try:
        return TrialRecord.from_json(_read_json(path))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is incomplete ({error}). Restore it from a copy.") from None


def new_sweep_id() -> str:
    """Sorts by time, and differs between sweeps that start together."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def new_folder(
    out: str | os.PathLike[str] | None, name: str, sweep_id: str, claim: str | None = None
) -> Path:
    """`out`, which must be new or empty, or else runs/NAME-ID."""
    if out is not None and "://" in os.fspath(out):
        raise InputError("--out: only a local or mounted folder can be used. Give its path.")
    safe_name = "".join(c if c.isalnum() or c in "-_" else "_" for c in name[:MAX_NAME_LENGTH])
    path = typed_path(out or DEFAULT_PARENT / f"{safe_name}-{sweep_id}").absolute()
    taken = InputError(f"--out: {path} is not empty, and is left as it is. Choose a new folder.")
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise taken
        if claim:
            (path / claim).mkdir()  # of two sweeps that race for the folder, one fails here
    except OSError as error:
        raise InputError(
            f"--out: {path} can't be made ({error.strerror}). Choose another folder."
        ) from None
    return path


@dataclass(frozen=True)
class SweepFolder:
    path: Path
    shelf: str = "trials"  # where in it the trials' own folders lie

    @classmethod
    def create(cls, out: str | os.PathLike[str] | None, name: str, sweep_id: str) -> "SweepFolder":
        return cls(new_folder(out, name, sweep_id, claim="trials"))

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "SweepFolder":
        folder = cls(typed_path(path).absolute())
        if not folder._manifest.is_file():
            inside = sorted(folder.path.glob(f"*/{folder._manifest.name}"), key=os.path.getmtime)
            fix = (
                f"Did you mean {inside[-1].parent}?"
                if inside
                else "Give the folder that `run` printed."
            )
            raise InputError(f"{path} is not a sweep folder, since it has no sweep.json. {fix}")
        version = folder.read_manifest().get("format_version")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this rbm-sweep reads {FORMAT_VERSION}. "
                "Upgrade rbm-sweep."
            )
        return folder

    @property
    def _manifest(self) -> Path:
        return self.path / "sweep.json"

    @property
    def best_model(self) -> Path:
        return self.path / "best" / "model.safetensors"

    @property
    def log(self) -> Path:
        return self.path / "sweep.log"

    @property
    def study(self) -> Path:
        return self.path / "optuna.journal"

    @property
    def test_predictions(self) -> Path:
        return self.path / "test_predictions.parquet"

    @property
    def _assessment(self) -> Path:
        return self.path / "assessment.json"

    def aside(self, shelf: str) -> "SweepFolder":
        """A place for runs that are no trials of the search, such as reruns."""
        (self.path / shelf).mkdir(exist_ok=True)
        return SweepFolder(self.path, shelf)

    def model(self, trial_id: int, replica: int = 0) -> Path:
        return self._trial(trial_id) / f"model{f'-{replica}' if replica else ''}.safetensors"

    def state(self, trial_id: int) -> Path:
        return self._trial(trial_id) / "state.safetensors"

    def curve(self, trial_id: int) -> Path:
        return self._trial(trial_id) / "curve.parquet"

    def _trial(self, trial_id: int) -> Path:
        return self.path / self.shelf / str(trial_id)

    def read_manifest(self) -> dict[str, Any]:
        return _read_json(self._manifest)

    def read_objectives(self) -> list[str]:
        manifest = self.read_manifest()
        return list(manifest.get("objectives", [manifest["objective"]]))

    def read_assessment(self) -> dict[str, Any] | None:
        return _read_json(self._assessment) if self._assessment.exists() else None

    def write_assessment(self, assessment: dict[str, Any]) -> None:
        _write_json(self._assessment, assessment)

    def update_manifest(self, entries: dict[str, Any]) -> None:
        old = (
            self.read_manifest() if self._manifest.exists() else {"format_version": FORMAT_VERSION}
        )
        _write_json(self._manifest, old | entries)

    def write_record(self, record: TrialRecord) -> None:
        _write_json(self._trial(record.trial_id) / "trial.json", record.to_json())

    def read_records(self) -> list[TrialRecord]:
        paths = (self.path / self.shelf).glob("*/trial.json")
        records = [_read_record(path) for path in paths]
        return sorted(records, key=lambda record: record.trial_id)
