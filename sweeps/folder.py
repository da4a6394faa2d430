"""The sweep folder, which is the truth about a sweep. docs/sweep-folder.md gives its format."""

import json
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.records import TrialRecord
from sweeps.storage.places import (
    Named,
    Place,
    place_of,
    read_present,
    s3_faults_explained,
    write_atomically,
)
from sweeps.storage.s3 import S3Path

FORMAT_VERSION = 1
DEFAULT_PARENT = Path("runs")
PARENT_VARIABLE = "RBM_SWEEP_RUNS"
MAX_NAME_LENGTH = 60


def _write_json(path: Place, document: dict[str, Any]) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    write_atomically(path, f"{text}\n".encode())


def _read_json(path: Place) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} can't be read ({error}). Restore it from a copy.") from None


def _read_record(path: Place) -> TrialRecord:
    try:
        return TrialRecord.from_json(_read_json(path))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is incomplete ({error}). Restore it from a copy.") from None


def new_sweep_id() -> str:
    """Sorts by time, and differs between sweeps that start together."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def default_name(name: str, sweep_id: str) -> str:
    safe_name = "".join(c if c.isalnum() or c in "-_" else "_" for c in name[:MAX_NAME_LENGTH])
    return f"{safe_name}-{sweep_id}"


def new_folder(out: Named | None, name: str, sweep_id: str, claim: str | None = None) -> Place:
    """`out`, which must be new or empty, or else runs/NAME-ID."""
    if out:
        setting, place = "--out", place_of(out, "--out")
    else:
        parent = os.environ.get(PARENT_VARIABLE)
        setting = PARENT_VARIABLE if parent else "--out"
        place = place_of(parent or DEFAULT_PARENT, setting) / default_name(name, sweep_id)
    if isinstance(place, S3Path):
        with s3_faults_explained(place, setting):
            is_ours = _claim_prefix(place, sweep_id)
    else:
        is_ours = _claim_directory(place, claim, setting)
    if not is_ours:
        raise InputError(f"--out: {place} is not empty, and is left as it is. Choose a new folder.")
    return place


def _claim_directory(path: Path, claim: str | None, setting: str) -> bool:
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            return False
        if claim:
            (path / claim).mkdir()  # of two sweeps that race for the folder, one fails here
    except OSError as error:
        raise InputError(
            f"{setting}: {path} can't be made ({error.strerror}). Choose another folder."
        ) from None
    return True


def _claim_prefix(place: S3Path, sweep_id: str) -> bool:
    """Each sweep leaves a mark and then looks, so of two that race, at most one goes on."""
    if place.is_file() or place.iterdir():
        return False
    mark = place / f".claim-{sweep_id}"
    mark.write_bytes(b"")
    if place.iterdir() == [mark]:
        return True
    mark.unlink()
    return False


def _sweeps_inside(place: Place) -> list[Place]:
    """The newest comes last. On S3 that is judged by name."""
    inside = [entry for entry in place.iterdir() if entry.is_dir()] if place.is_dir() else []
    found: list[Place] = [entry for entry in inside if (entry / "sweep.json").is_file()]
    return sorted(found, key=lambda p: (p.stat().st_mtime if isinstance(p, Path) else 0, p.name))


@dataclass(frozen=True)
class SweepFolder:
    path: Place
    shelf: str = "trials"  # where in it the trials' own folders lie

    @classmethod
    def create(cls, out: Named | None, name: str, sweep_id: str) -> "SweepFolder":
        return cls(new_folder(out, name, sweep_id, claim="trials"))

    @classmethod
    def open(cls, named: Named) -> "SweepFolder":
        folder = cls(place := place_of(named, "DIR"))
        with s3_faults_explained(place, "DIR"):
            if not folder.is_visible:
                fix = "Give the folder that `run` printed."
                with suppress(PermissionError):
                    if inside := _sweeps_inside(place):
                        fix = f"Did you mean {inside[-1]}?"
                raise InputError(
                    f"{place} is not a sweep folder, since it has no sweep.json. {fix}"
                )
        version = folder.read_manifest().get("format_version")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{place} has format version {version}, and this rbm-sweep reads {FORMAT_VERSION}. "
                "Upgrade rbm-sweep."
            )
        return folder

    def discard(self) -> None:
        """Empty a folder in which no trial has started, so that it can be named again."""
        for entry in self.path.iterdir():
            if isinstance(entry, Path) and entry.is_dir():
                entry.rmdir()
            else:
                entry.unlink()
        if isinstance(self.path, Path):
            with suppress(OSError):  # it may be the working folder, or a mount
                self.path.rmdir()

    @property
    def is_visible(self) -> bool:
        return self._manifest.is_file()

    @property
    def _manifest(self) -> Place:
        return self.path / "sweep.json"

    @property
    def best_model(self) -> Place:
        return self.path / "best" / "model.safetensors"

    @property
    def log(self) -> Place:
        return self.path / "sweep.log"

    @property
    def study(self) -> Place:
        return self.path / "optuna.journal"

    @property
    def test_predictions(self) -> Place:
        return self.path / "test_predictions.parquet"

    @property
    def _assessment(self) -> Place:
        return self.path / "assessment.json"

    def aside(self, shelf: str) -> "SweepFolder":
        """A place for runs that are no trials of the search, such as reruns."""
        if isinstance(self.path, Path):
            (self.path / shelf).mkdir(exist_ok=True)
        return SweepFolder(self.path, shelf)

    def model(self, trial_id: int, replica: int = 0) -> Place:
        return self._trial(trial_id) / f"model{f'-{replica}' if replica else ''}.safetensors"

    def state(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "state.safetensors"

    def curve(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "curve.parquet"

    def _trial(self, trial_id: int) -> Place:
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
        shelf = self.path / self.shelf
        trials = shelf.iterdir() if shelf.is_dir() else []
        records = read_present(_read_record, [trial / "trial.json" for trial in trials])
        return sorted(records, key=lambda record: record.trial_id)
