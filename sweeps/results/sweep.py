"""Reading a sweep folder, finished or not."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeps.folder.ranking import best_of
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import curves_table, trials_table
from sweeps.storage.places import Named, Place

if TYPE_CHECKING:
    import pandas as pd

    from sweeps.models.model import Model


class Sweep:
    """A sweep folder. Each property reads it afresh, so it follows a sweep that is running."""

    def __init__(self, path: Named) -> None:
        self._folder = SweepFolder.open(path)

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @property
    def path(self) -> Path | str:
        """For a folder on S3, this and `best_model_path` are URIs, without any credentials."""
        return _public(self._folder.path)

    @property
    def trials(self) -> "pd.DataFrame":
        """A row for each trial, in order of `trial_id`, as in trials.parquet."""
        return trials_table(self._folder.read_records(), self._folder.read_objectives()).to_pandas()

    @property
    def curves(self) -> "pd.DataFrame":
        """A row for each point, as in curves.parquet."""
        return curves_table(self._folder, self._folder.read_records()).to_pandas()

    @property
    def best_trial_id(self) -> int | None:
        """None until a trial has finished. A tie goes to the earlier trial."""
        best = best_of(self._folder.read_records(), self._folder.read_objectives())
        return best.trial_id if best else None

    @property
    def best_model_path(self) -> Path | str | None:
        """The best trial's weights at its peak."""
        return _public(place) if (place := Snapshot.of(self._folder).best_model) else None

    @property
    def best_model(self) -> "Model | None":
        """None until a trial has finished. It can classify once a labelled sweep has ended."""
        from sweeps.models.model import Model  # only now, so that reading tables is quick

        return Model(place) if (place := Snapshot.of(self._folder).best_model) else None

    @property
    def best_settings(self) -> dict[str, Any] | None:
        best = best_of(self._folder.read_records(), self._folder.read_objectives())
        return best.settings if best else None

    @property
    def assessment(self) -> dict[str, Any] | None:
        """The winner and its baselines, as in assessment.json. None until the sweep has ended."""
        return self._folder.read_assessment()


def folder_of(sweep: Sweep) -> SweepFolder:
    """For this package alone, since it still has any credentials of the URI."""
    return sweep._folder


def _public(place: Place) -> Path | str:
    return place if isinstance(place, Path) else str(place)


def load(path: str | os.PathLike[str]) -> Sweep:
    """Open a sweep folder or URI. Raises `InputError` if it is none, or of a newer format."""
    return Sweep(path)
