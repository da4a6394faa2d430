"""A trained model, for use from Python."""

import os
import re
import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import safetensors
from numpy.typing import NDArray

from rbm_core.data.coding import learning, ranges
from rbm_core.data.coding.encoding import to_units
from rbm_core.data.columns.assignment import assign_columns
from rbm_core.data.formats.in_memory import table_of
from rbm_core.data.layers import features
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from rbm_core.system.blocks import RowArray
from sweeps.folder.saved_models import coding_of, layers_digest, model_file, open_model
from sweeps.folder.sweep_folder import CLASSIFIER
from sweeps.models.input_rows import rows_for_model
from sweeps.storage.places import Named, Place, as_local_file, place_of, read_if_present

if TYPE_CHECKING:
    import pandas as pd

    from rbm_core.classifiers.stored import Classifier


class Model:
    """A model file, or a sweep folder's best model. It is read whole, at once.

    Its methods take an array, a data frame or a data file, with values as the training data had
    them. Named columns are matched by name.
    """

    def __init__(self, path: Named) -> None:
        self._stored = open_model(path)
        self._place = model_file(place_of(path, "MODEL"))
        self._classifier = read_if_present(self._read_classifier, self._place.parent / CLASSIFIER)

    def __repr__(self) -> str:
        return f"Model({str(self._place)!r})"

    @property
    def weights(self) -> NDArray[np.float32]:
        """Visible × hidden. In a stack, these three are the top layer's."""
        return self._stored.arrays[0]

    @property
    def visible_bias(self) -> NDArray[np.float32]:
        return self._stored.arrays[1]

    @property
    def hidden_bias(self) -> NDArray[np.float32]:
        return self._stored.arrays[2]

    @cached_property
    def classes(self) -> list[Any] | None:
        """Whole numbers if all are, and else text. None unless it has a classifier."""
        if self._classifier is None:
            return None
        names = self._classifier[1].tolist()
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
        return list(map(int, names) if are_whole else names)

    def transform(self, data: Any) -> NDArray[np.float32]:
        """E[h|x], a row for each row."""
        return features(self._stored.layers, self._units(data))

    def predict(self, data: Any) -> NDArray[Any]:
        """Each row's class, by the classifier whose test error the sweep reports."""
        if self._classifier is None:
            raise InputError(
                f"{self._place} has no classifier. Only the best model of a labelled sweep that "
                "has ended has one. Use `transform`, and fit your own."
            )
        return np.asarray(np.array(self.classes)[self._classifier[0].predict(self.transform(data))])

    def sample(
        self,
        count: int = 100,
        *,
        steps: int = 1000,
        start: Literal["auto", "data", "noise"] = "auto",
        seed: int = 0,
        data: Any = None,
    ) -> "pd.DataFrame":
        """Rows in the data's own coding, as `rbm-sweep sample` draws them, and with its warnings.

        `data` is what chains start from. By default it is the training rows of the model's sweep.
        """
        from sweeps.models import sampling  # slow to import

        rows = sampling.training_rows(self._place) if data is None else self._units(data)
        drawn = sampling.sample(
            self._stored, rows, sampling.SamplingOptions(count, steps, start, seed)
        )
        for warning in drawn.warnings + sampling.coding_warnings(self._stored):
            warnings.warn(warning, stacklevel=2)
        return sampling.as_table(self._stored, drawn.draws).to_pandas()

    def _units(self, data: Any) -> RowArray:
        if isinstance(data, str | os.PathLike):
            given = rows_for_model(self._stored, os.fspath(data), (), repeats=False)
            for doubt in given.doubts:
                warnings.warn(doubt, stacklevel=3)
            return given.units
        # No scale is guessed here, or a row's result would depend on the rows beside it.
        coding = replace(coding_of(self._stored), counts=None)
        source = assign_columns(table_of(data), Reading(label="none"), coding)
        units, plain = to_units(source, coding), learning.plain_part(source, coding)
        for doubt in learning.unseen_categories(source, coding, source.cases(), "rows"):
            warnings.warn(doubt, stacklevel=3)
        low, high = coding.range
        if high - low >= ranges.WIDE_RANGE and ranges.is_scaled(plain) and plain.values.any():
            warnings.warn(
                f"All values lie in 0..1, and the model takes {low:g}..{high:g}, as it was "
                "trained. If they are scaled already, undo that.",
                stacklevel=3,
            )
        return units

    def _read_classifier(self, place: Place) -> "tuple[Classifier, NDArray[np.str_]] | None":
        from rbm_core.classifiers.stored import read_classifier  # slow to import

        try:
            with as_local_file(place) as path:
                return read_classifier(str(path), layers_digest(self._stored))
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{place} can't be read ({error}). If it is cut off, `rbm-sweep resume` mends it."
            ) from None
