"""Reading a sweep folder, finished or not."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeps.folder.ranking import best_of
from sweeps.folder.snapshot import Snapshot
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.folder.tables import curves_table, trials_table
from sweeps.results.advice import warnings_of
from sweeps.results.facts import Facts
from sweeps.storage.places import Named, Place

if TYPE_CHECKING:
    import pandas as pd

    from sweeps.models.model import Model


class Sweep:
    """The results of a sweep, read from its folder. `run`, `resume` and `load` return one.

    Each property reads the folder afresh, so it can follow a sweep that is still running.

    Args:
        path: The sweep's folder, or its s3:// URI.

    Raises:
        InputError: It is not a sweep folder, or a newer release wrote it. A property raises this
            too if a file that it needs is damaged.

    Example:
        This opens the folder from the example of `run`.

        >>> import sweeps
        >>> sweep = sweeps.Sweep("runs/example")
        >>> sweep.path.name
        'example'
        >>> best = sweep.trials.set_index("trial_id").loc[sweep.best_trial_id]
        >>> bool(best.validation_error == sweep.trials.validation_error.min())
        True
        >>> curve = sweep.curves[sweep.curves.trial_id == sweep.best_trial_id]
        >>> int(curve.epoch.max())
        50
        >>> sweep.best_settings["hidden_units"]
        12
        >>> sweep.best_model_path.name
        'model.safetensors'
        >>> sweep.best_model.weights.shape
        (64, 12)
        >>> sorted(sweep.assessment["winner"]["test_error"])
        ['high', 'low', 'value']
        >>> all(warning["code"] and warning["text"] for warning in sweep.warnings)
        True
    """

    def __init__(self, path: Named) -> None:
        self._folder = SweepFolder.open(path)

    def __repr__(self) -> str:
        return f"Sweep({str(self.path)!r})"

    @property
    def path(self) -> Path | str:
        """The folder, as an absolute `Path`. On S3 it is a URI as text, without any credentials."""
        return _public(self._folder.path)

    @property
    def trials(self) -> "pd.DataFrame":
        """A data frame with a row for each trial, in order of `trial_id`.

        Its columns are those of trials.parquet: the trial's `status`, `stop_reason` and
        `peak_epoch`, its scores at the peak, such as `log_likelihood` and `validation_error`, and
        each of its settings. A score that a trial lacks is null.
        """
        return trials_table(self._folder.read_records(), self._folder.read_objectives()).to_pandas()

    @property
    def curves(self) -> "pd.DataFrame":
        """A data frame with a row for each point that was measured during training.

        Its columns are those of curves.parquet: `trial_id`, `replica`, `epoch`, `updates`,
        `seconds`, and each metric. A running trial saves its points every 5 to 30 s.
        """
        return curves_table(self._folder, self._folder.read_records()).to_pandas()

    @property
    def best_trial_id(self) -> int | None:
        """The id of the best finished trial, or None until one has finished.

        Trials are ranked by the sweep's objective, and a tie goes to the earlier trial. If the
        leaders were rerun on fresh seeds, their means on those seeds decide.
        """
        best = best_of(self._folder.read_records(), self._folder.read_objectives())
        return best.trial_id if best else None

    @property
    def best_model_path(self) -> Path | str | None:
        """The file with the best trial's weights at its peak, or None until a trial has finished.

        It is the trial's own file while the sweep runs, and then the copy in best/. On S3 it is a
        URI as text, without any credentials.
        """
        place = Snapshot.of(self._folder).best_model
        return _public(place) if place else None

    @property
    def best_model(self) -> "Model | None":
        """The best trial's `Model`, or None until a trial has finished.

        Once a labelled sweep has ended, the model has a classifier, and can `predict`.
        """
        # Imported here, so that reading the tables doesn't wait for SciPy and the data readers.
        from sweeps.models.model import Model

        place = Snapshot.of(self._folder).best_model
        return Model(place) if place else None

    @property
    def best_settings(self) -> dict[str, Any] | None:
        """The best trial's value for each `trial` key, or None until a trial has finished."""
        best = best_of(self._folder.read_records(), self._folder.read_objectives())
        return best.settings if best else None

    @property
    def assessment(self) -> dict[str, Any] | None:
        """How the winner compares with its baselines, as the dict in assessment.json.

        With labels, it has the validation and test errors of the `winner`, of the same settings at
        λ = 0 (`lambda_0`), and of a classifier on the `raw_input`. It also has the winner's
        `test_log_likelihood`. It is None until the sweep has ended, and if there was nothing to
        assess.
        """
        return self._folder.read_assessment()

    @property
    def warnings(self) -> list[dict[str, str | None]]:
        """The reasons to doubt the result, the gravest first. Read them before you use the model.

        Each has a `code` that stays the same between releases, a `text` for people, and the
        `command` to run next, or None.
        """
        return [warning.to_json() for warning in warnings_of(Facts.of(self._folder))]


def folder_of(sweep: Sweep) -> SweepFolder:
    """The folder behind a `Sweep`. It is not public, since it keeps the URI's credentials."""
    return sweep._folder


def _public(place: Place) -> Path | str:
    return place if isinstance(place, Path) else str(place)


def load(path: str | os.PathLike[str]) -> Sweep:
    """Open the folder of a sweep, which may have ended or still be running. Nothing is written.

    Args:
        path: The sweep's folder, or its s3:// URI.

    Returns:
        The sweep, from which its trials and its best model can be read.

    Raises:
        InputError: It is not a sweep folder, or a newer release wrote it.

    Example:
        This opens the folder from the example of `run`.

        >>> import sweeps
        >>> sweep = sweeps.load("runs/example")
        >>> sweep.trials[["trial_id", "status", "last_epoch"]]
           trial_id    status  last_epoch
        0         0  finished          50
        1         1  finished          50
    """
    return Sweep(path)
