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

from rbm_core.classifiers.stored import Classifier, read_classifier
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
from sweeps.models import fidelity, sampling
from sweeps.models.input_rows import rows_in_coding
from sweeps.storage.places import Named, Place, as_local_file, place_of, read_if_present

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """A trained RBM, or a stack of them, that gives features, predictions and samples.

    The model is read whole when it is opened. Its methods take an array, a data frame or a data
    file, with values on the scale that the training data had. Named columns are matched by name.

    Args:
        path: A model file (.safetensors or .npz), or a sweep folder, which stands for its best
            model. Either may be an s3:// URI.

    Raises:
        InputError: The model can't be read, or no trial of the sweep has finished.

    Example:
        This opens the best model from the example of `run`.

        >>> import sweeps
        >>> model = sweeps.Model("runs/example")
        >>> model.weights.shape, model.visible_bias.shape, model.hidden_bias.shape
        ((64, 12), (64,), (12,))
        >>> sorted(model.classes)
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    """

    def __init__(self, path: Named) -> None:
        self._stored = open_model(path)
        self._place = model_file(place_of(path, "MODEL"))
        self._classifier = read_if_present(self._read_classifier, self._place.parent / CLASSIFIER)

    def __repr__(self) -> str:
        return f"Model({str(self._place)!r})"

    @property
    def weights(self) -> NDArray[np.float32]:
        """The weights, of shape (visible units, hidden units). In a stack, the top layer's."""
        return self._stored.arrays[0]

    @property
    def visible_bias(self) -> NDArray[np.float32]:
        """The bias of each visible unit. In a stack, the top layer's."""
        return self._stored.arrays[1]

    @property
    def hidden_bias(self) -> NDArray[np.float32]:
        """The bias of each hidden unit. In a stack, the top layer's."""
        return self._stored.arrays[2]

    @cached_property
    def classes(self) -> list[Any] | None:
        """The classes that `predict` chooses from, or None if the model has no classifier.

        They are integers if all the labels were whole numbers, and otherwise strings.
        """
        if self._classifier is None:
            return None
        names = self._classifier[1].tolist()
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
        return list(map(int, names) if are_whole else names)

    def transform(self, data: Any) -> NDArray[np.float32]:
        """Compute each row's features: E[h|x], the probability that each hidden unit is on.

        In a stack, the rows pass through all the layers.

        Args:
            data: An array, a data frame or the path of a data file.

        Returns:
            An array of shape (rows, hidden units), with values in 0..1.

        Raises:
            InputError: The data can't be read, or its columns or values don't fit the model.

        Example:
            This uses the best model from the example of `run`, which saw pixels divided by 16.

            >>> from sklearn.datasets import load_digits
            >>> import sweeps
            >>> sweeps.Model("runs/example").transform(load_digits().data[-5:] / 16).shape
            (5, 12)
        """
        return features(self._stored.layers, self._units(data))

    def predict(self, data: Any) -> NDArray[Any]:
        """Classify each row, with the classifier whose test error the sweep reports.

        Args:
            data: An array, a data frame or the path of a data file.

        Returns:
            An array with one of `classes` for each row.

        Raises:
            InputError: The data doesn't fit the model, or the model has no classifier. Only the
                best model of a labelled sweep that has ended has one.

        Example:
            This uses the best model from the example of `run`, on digits that it has not seen.

            >>> from sklearn.datasets import load_digits
            >>> import sweeps
            >>> x, y = load_digits(return_X_y=True)
            >>> predicted = sweeps.Model("runs/example").predict(x[500:] / 16)
            >>> bool((predicted == y[500:]).mean() > 0.5)
            True
        """
        if self._classifier is None:
            raise InputError(
                f"{self._place} has no classifier. Only the best model of a labelled sweep that "
                "has ended has one. Use `transform`, and fit your own."
            )
        indices = self._classifier[0].predict(self.transform(data))
        return np.asarray(np.array(self.classes)[indices])

    def sample(
        self,
        count: int = 100,
        *,
        steps: int = 1000,
        start: Literal["auto", "ladder", "data", "noise"] = "auto",
        seed: int = 0,
        data: Any = None,
    ) -> "pd.DataFrame":
        """Draw rows from the model, as `rbm-sweep sample` does.

        By default, weighted chains climb the model's ladder, so that each mode gets the share that
        the model gives it. A warning is given if the chains have not mixed.

        Args:
            count: How many rows to draw.
            steps: The Gibbs steps of each chain.
            start: Where the chains start: at the foot of the "ladder", or as plain Gibbs chains at
                rows of "data" or at random "noise". "auto" is "ladder", unless `data` is given.
            seed: Seeds the chains, so that the same call gives the same rows.
            data: The rows for chains to start at, in a form that `transform` takes. The default
                is the training rows of the model's sweep, if they can still be read.

        Returns:
            A data frame with the training data's input columns, in its own units and categories.

        Raises:
            InputError: An argument is out of range, or `start` is "data" and there is none.

        Example:
            This uses the best model from the example of `run`.

            >>> import sweeps
            >>> sweeps.Model("runs/example").sample(3, steps=200, seed=1).shape
            (3, 64)
        """
        rows = None if data is None else self._units(data)
        options = sampling.SamplingOptions(count, steps, start, seed)
        drawn = sampling.sample(self._stored, self._place, rows, options)
        for warning in drawn.warnings + sampling.coding_warnings(self._stored):
            warnings.warn(warning, stacklevel=2)
        return sampling.as_table(self._stored, drawn.draws).to_pandas()

    def fidelity(self, data: Any, *, steps: int = 1000, seed: int = 0) -> dict[str, Any]:
        """Score the model's samples against real rows, as `rbm-sweep fidelity` does.

        Args:
            data: Real rows, best such as the model has not seen, in a form that `transform` takes.
            steps: The Gibbs steps of each chain on the ladder.
            seed: Seeds the samples, and the choice of rows.

        Returns:
            A dict. `fidelity` is one number, about 1 for samples that pass for real rows. `scores`
            has each score of the `samples` beside that of `real` rows. `warnings` lists what is
            off, each with a `code` and a `text`.

        Raises:
            InputError: The data doesn't fit the model, or has fewer than 20 rows.

        Example:
            This uses the best model from the example of `run`, which is too small to pass.

            >>> from sklearn.datasets import load_digits
            >>> import sweeps
            >>> found = sweeps.Model("runs/example").fidelity(load_digits().data[-200:] / 16)
            >>> r = found["scores"]["covariances_r"]
            >>> r["samples"] < r["real"]
            True
        """
        return fidelity.of_model(self._stored, self._place, self._units(data, True), steps, seed)

    def _units(self, data: Any, repeats: bool = False) -> RowArray:
        """Encode data as the values of the lowest layer's visible units.

        With `repeats`, each row comes as often as any column of counts says.
        """
        if isinstance(data, str | os.PathLike):
            given = rows_in_coding(coding_of(self._stored), os.fspath(data), (), repeats)
            for warning in given.coding_warnings:
                warnings.warn(warning, stacklevel=3)
            return given.units
        # No scale is guessed here, or a row's result would depend on the rows beside it.
        coding = coding_of(self._stored)
        coding = coding if repeats else replace(coding, counts=None)
        source = assign_columns(table_of(data), Reading(label="none"), coding)
        units = to_units(source, coding, source.cases())
        plain = learning.plain_part(source, coding)
        for warning in learning.unseen_categories(source, coding, source.cases(), "rows"):
            warnings.warn(warning, stacklevel=3)
        low, high = coding.range
        if high - low >= ranges.WIDE_RANGE and ranges.is_scaled(plain) and plain.values.any():
            warnings.warn(
                f"All values lie in 0..1, and the model takes {low:g}..{high:g}, as it was "
                "trained. If they are scaled already, undo that.",
                stacklevel=3,
            )
        return units

    def _read_classifier(self, place: Place) -> tuple[Classifier, NDArray[np.str_]] | None:
        try:
            with as_local_file(place) as path:
                return read_classifier(str(path), layers_digest(self._stored))
        except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
            raise InputError(
                f"{place} can't be read ({error}). If it is cut off, `rbm-sweep resume` remakes it."
            ) from None
