"""The files of a sweep folder, which is the full record of a sweep."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rbm_core.errors import InputError
from sweeps.folder.new_folder import MANIFEST, is_false_start, new_folder
from sweeps.folder.records import TrialRecord
from sweeps.storage import json_files
from sweeps.storage.integrity import is_whole
from sweeps.storage.json_files import DamageError
from sweeps.storage.places import (
    Named,
    Place,
    place_of,
    read_if_present,
    read_present,
    s3_faults_explained,
    write_atomically,
)

# Version 2 added statuses, stop reasons and config keys. A folder of version 1 is read as it is.
FORMAT_VERSION = 2
CLASSIFIER = "classifier.safetensors"

Ending = Literal["complete", "max_time", "failures", "interrupted", "error"]

_manifest_lock = threading.Lock()  # MLflow's writer notes its ids from a thread of its own


def ending_in(manifest: dict[str, Any]) -> Ending | None:
    """How the sweep ended, by its manifest. None while it runs, or if its driver was killed."""
    ending: Ending | None = manifest.get("ending", "complete")
    return ending


def objectives_in(manifest: dict[str, Any]) -> list[str]:
    return list(manifest.get("objectives", [manifest["objective"]]))


def _read_record(path: Place) -> TrialRecord:
    fix = "`rbm-sweep resume` makes that trial again."
    try:
        return TrialRecord.from_json(json_files.read(path, fix))
    except (KeyError, TypeError, AttributeError) as error:
        raise DamageError(f"{path} is incomplete ({error}). {fix}") from None


def _sweeps_inside(place: Place) -> list[Place]:
    """The sweep folders directly inside `place`, oldest first. On S3 they sort by name."""
    inside = [entry for entry in place.iterdir() if entry.is_dir()] if place.is_dir() else []
    found: list[Place] = [entry for entry in inside if (entry / MANIFEST).is_file()]
    return sorted(found, key=lambda p: (p.stat().st_mtime if isinstance(p, Path) else 0, p.name))


@dataclass(frozen=True)
class SweepFolder:
    """Where each file of a sweep lies, and how its JSON files are read and written.

    The constructor checks nothing. Use `open` for a folder that a user names, and `create` for a
    new one.
    """

    path: Place
    subfolder: str = "trials"  # holds a folder for each trial

    @classmethod
    def create(cls, out: Named | None, name: str, sweep_id: str) -> "SweepFolder":
        return cls(new_folder(out, name, sweep_id, claim="trials"))

    @classmethod
    def open(cls, named: Named) -> "SweepFolder":
        """Open an existing sweep folder. Raises `InputError` if it is none, or is too new."""
        place = place_of(named, "DIR")
        folder = cls(place)
        with s3_faults_explained(place, "DIR"):
            if not folder.is_visible:
                fix = "Give the folder that `run` printed."
                with suppress(PermissionError):
                    if inside := _sweeps_inside(place):
                        fix = f"Did you mean {inside[-1]}?"
                    elif is_false_start(place):
                        fix = "It was cut short at its very start. Repeat `run`, with --resume."
                raise InputError(
                    f"{place} is not a sweep folder, since it has no sweep.json. {fix}"
                )
        version = folder.read_manifest().get("format_version")
        if not isinstance(version, int):
            raise InputError(f"{place}: its sweep.json is not a sweep's. Give another folder.")
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(
                f"{place} has format version {version}, and this rbm-sweep reads versions up to "
                f"{FORMAT_VERSION}. Upgrade rbm-sweep."
            )
        return folder

    @property
    def is_visible(self) -> bool:
        """Whether this machine finds a sweep's manifest there."""
        return self._manifest.is_file()

    @property
    def _manifest(self) -> Place:
        return self.path / MANIFEST

    @property
    def config(self) -> Place:
        return self.path / "sweep.yaml"

    @property
    def best_model(self) -> Place:
        return self.path / "best" / "model.safetensors"

    @property
    def classifier(self) -> Place:
        return self.path / "best" / CLASSIFIER

    @property
    def report(self) -> Place:
        return self.path / "report.html"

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

    def with_subfolder(self, subfolder: str) -> "SweepFolder":
        """The same folder with its trials in `subfolder`, for reruns and the λ = 0 control."""
        if isinstance(self.path, Path):
            (self.path / subfolder).mkdir(exist_ok=True)
        return SweepFolder(self.path, subfolder)

    def model(self, trial_id: int, replica: int = 0) -> Place:
        name = f"model-{replica}.safetensors" if replica else "model.safetensors"
        return self._trial(trial_id) / name

    def record(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "trial.json"

    def state(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "state.safetensors"

    def curve(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "curve.parquet"

    def samples(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "samples.safetensors"

    def fidelity(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "fidelity.json"

    def _trial(self, trial_id: int) -> Place:
        return self.path / self.subfolder / str(trial_id)

    def read_manifest(self) -> dict[str, Any]:
        return json_files.read(self._manifest, "Restore it from a backup.")

    def read_objectives(self) -> list[str]:
        return objectives_in(self.read_manifest())

    def read_config_text(self) -> str:
        """The config with which the sweep last ran. Its copy, sweep.yaml, may have been edited."""
        return str(self.read_manifest().get("config") or self.config.read_bytes().decode())

    def read_ending(self) -> Ending | None:
        return ending_in(self.read_manifest())

    def read_assessment(self) -> dict[str, Any] | None:
        fix = "`rbm-sweep resume` makes it again."
        return read_if_present(lambda place: json_files.read(place, fix), self._assessment)

    def write_assessment(self, assessment: dict[str, Any]) -> None:
        json_files.write(self._assessment, assessment)

    def earlier_winners(self) -> set[int]:
        """The ids of the winners that were scored on the test rows before the sweep grew."""
        winners = set()
        for subfolder in itertools.takewhile(lambda place: place.exists(), self._earlier_folders()):
            with suppress(DamageError):
                assessment = json_files.read(subfolder / self._assessment.name, "")
                if assessment["test_rows"]:
                    winners.add(assessment["winner"]["trial_id"])
        return winners

    def set_assessment_aside(self) -> None:
        """Move the assessment and its files to earlier-N/, since the winner may now change.

        They are not deleted, because someone may have quoted their figures.
        """
        if not self._assessment.exists():
            return
        subfolder = next(place for place in self._earlier_folders() if not place.exists())
        for place in (self.classifier, self.test_predictions, self._assessment):
            if place.exists():
                write_atomically(subfolder / place.name, place.read_bytes())
                place.unlink()

    def _earlier_folders(self) -> Iterator[Place]:
        return (self.path / f"earlier-{number}" for number in itertools.count(1))

    def update_manifest(self, entries: dict[str, Any]) -> None:
        with _manifest_lock:
            old = self.read_manifest() if self._manifest.exists() else {}
            new = {"format_version": FORMAT_VERSION} | old | entries
            if new != old:
                json_files.write(self._manifest, new, with_copy=True)

    def write_record(self, record: TrialRecord) -> None:
        """Write a trial's record, with a spare copy unless it only notes progress."""
        is_progress = not (record.has_ended or record.is_scored) and record.last_epoch is not None
        json_files.write(self.record(record.trial_id), record.to_json(), with_copy=not is_progress)

    def trial_ids(self) -> list[int]:
        subfolder = self.path / self.subfolder
        names = [trial.name for trial in subfolder.iterdir()] if subfolder.is_dir() else []
        return sorted(int(name) for name in names if name.isdecimal())

    def read_record(self, trial_id: int) -> TrialRecord | None:
        return read_if_present(_read_record, self.record(trial_id))

    def read_records(self) -> list[TrialRecord]:
        return read_present(_read_record, list(map(self.record, self.trial_ids())))

    def has_result(self, record: TrialRecord) -> bool:
        """Whether the trial was scored or diverged, and its curve and models are all intact."""
        models = (self.model(record.trial_id, n) for n in range(len(record.replica_scores)))
        files = self.curve(record.trial_id), *models
        return (record.is_scored or record.status == "diverged") and all(map(is_whole, files))

    def restore_from_copies(self) -> list[Place]:
        """Restore a damaged manifest or records from their spare copies, and return which."""
        places = self._manifest, *map(self.record, self.trial_ids())
        return [place for place in places if json_files.restore(place)]
