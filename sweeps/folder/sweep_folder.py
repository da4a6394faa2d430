"""The sweep folder, which is the truth about a sweep. docs/sweep-folder.md gives its format."""

import itertools
import threading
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

FORMAT_VERSION = 1
CLASSIFIER = "classifier.safetensors"

Ending = Literal["complete", "max_time", "failures", "interrupted", "error"]

_manifest_lock = threading.Lock()  # MLflow's writer notes its ids from a thread of its own


def ending_in(manifest: dict[str, Any]) -> Ending | None:
    """None while the sweep runs, and after its driver was killed."""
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
    """The newest comes last. On S3 that is judged by name."""
    inside = [entry for entry in place.iterdir() if entry.is_dir()] if place.is_dir() else []
    found: list[Place] = [entry for entry in inside if (entry / MANIFEST).is_file()]
    return sorted(found, key=lambda p: (p.stat().st_mtime if isinstance(p, Path) else 0, p.name))


@dataclass(frozen=True)
class SweepFolder:
    path: Place
    subfolder: str = "trials"  # where in it the trials' own folders lie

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
                    elif is_false_start(place):
                        fix = "It was cut short at its very start. Repeat `run`, with --resume."
                raise InputError(
                    f"{place} is not a sweep folder, since it has no sweep.json. {fix}"
                )
        version = folder.read_manifest().get("format_version")
        if not isinstance(version, int):
            raise InputError(f"{place}: its sweep.json is not a sweep's. Give another folder.")
        if version != FORMAT_VERSION:
            raise InputError(
                f"{place} has format version {version}, and this rbm-sweep reads {FORMAT_VERSION}. "
                "Upgrade rbm-sweep."
            )
        return folder

    @property
    def is_visible(self) -> bool:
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
        """A place for runs that are no trials of the search, such as reruns."""
        if isinstance(self.path, Path):
            (self.path / subfolder).mkdir(exist_ok=True)
        return SweepFolder(self.path, subfolder)

    def model(self, trial_id: int, replica: int = 0) -> Place:
        return self._trial(trial_id) / f"model{f'-{replica}' if replica else ''}.safetensors"

    def record(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "trial.json"

    def state(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "state.safetensors"

    def curve(self, trial_id: int) -> Place:
        return self._trial(trial_id) / "curve.parquet"

    def _trial(self, trial_id: int) -> Place:
        return self.path / self.subfolder / str(trial_id)

    def read_manifest(self) -> dict[str, Any]:
        return json_files.read(self._manifest, "Restore it from a backup.")

    def read_objectives(self) -> list[str]:
        return objectives_in(self.read_manifest())

    def read_config_text(self) -> str:
        """As the sweep last ran. Users may edit sweep.yaml, which is its copy."""
        return str(self.read_manifest().get("config") or self.config.read_bytes().decode())

    def read_ending(self) -> Ending | None:
        return ending_in(self.read_manifest())

    def read_assessment(self) -> dict[str, Any] | None:
        fix = "`rbm-sweep resume` makes it again."
        return read_if_present(lambda place: json_files.read(place, fix), self._assessment)

    def write_assessment(self, assessment: dict[str, Any]) -> None:
        json_files.write(self._assessment, assessment)

    def earlier_winners(self) -> set[int]:
        """Those for which the test rows were scored before the sweep went on."""
        subfolders = (self.path / f"earlier-{number}" for number in itertools.count(1))
        winners = set()
        for subfolder in itertools.takewhile(lambda subfolder: subfolder.exists(), subfolders):
            with suppress(DamageError):
                if (assessment := json_files.read(subfolder / self._assessment.name, ""))[
                    "test_rows"
                ]:
                    winners.add(assessment["winner"]["trial_id"])
        return winners

    def set_assessment_aside(self) -> None:
        """It is of a winner that may not stay one. It is kept, since it may have been quoted."""
        if not self._assessment.exists():
            return
        subfolders = (self.path / f"earlier-{number}" for number in itertools.count(1))
        subfolder = next(subfolder for subfolder in subfolders if not subfolder.exists())
        for place in filter(
            lambda p: p.exists(), (self.classifier, self.test_predictions, self._assessment)
        ):
            write_atomically(subfolder / place.name, place.read_bytes())
            place.unlink()

    def update_manifest(self, entries: dict[str, Any]) -> None:
        with _manifest_lock:
            old = self.read_manifest() if self._manifest.exists() else {}
            if (new := {"format_version": FORMAT_VERSION} | old | entries) != old:
                json_files.write(self._manifest, new, with_copy=True)

    def write_record(self, record: TrialRecord) -> None:
        is_progress = not record.has_ended and record.last_epoch is not None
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
        """Whether the trial came to its stop, and its curve and its models are all here."""
        models = (self.model(record.trial_id, n) for n in range(len(record.replica_scores)))
        files = self.curve(record.trial_id), *models
        return record.status in ("finished", "diverged") and all(map(is_whole, files))

    def restore_from_copies(self) -> list[Place]:
        """Returns the files that were damaged."""
        places = self._manifest, *map(self.record, self.trial_ids())
        return [place for place in places if json_files.restore(place)]
