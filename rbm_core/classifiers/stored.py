"""A fitted classifier as plain arrays, so that it can be kept without a pickle."""

import json
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from rbm_core.classifiers import logistic, nystroem, svm
from rbm_core.classifiers.hyperparameters import Classes, Fitted, Method
from rbm_core.system.blocks import RowArray

PREDICTIONS = {"svm": svm.predict, "nystroem": nystroem.predict, "logistic": logistic.predict}
ROWS_PER_PREDICTION = 1024
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Classifier:
    """A fitted classifier of any method, which predicts class numbers from unscaled rows."""

    method: Method
    arrays: Fitted  # the method's own, with the `mean` and the `scale` of the training rows

    def predict(self, rows: RowArray) -> Classes:
        starts, arrays = range(0, len(rows), ROWS_PER_PREDICTION), self.arrays
        blocks = (rows[start : start + ROWS_PER_PREDICTION] for start in starts)
        scaled = ((block - arrays["mean"]) / arrays["scale"] for block in blocks)
        return np.concatenate([PREDICTIONS[self.method](arrays, block) for block in scaled])


def classifier_bytes(classifier: Classifier, names: list[str], model: str) -> bytes:
    """Serialise a classifier as the content of a .safetensors file.

    Args:
        classifier: The fitted classifier.
        names: The name of each class, by its number.
        model: The digest of the layers whose features it was fitted to.
    """
    about = {"format_version": FORMAT_VERSION, "method": classifier.method, "names": names}
    arrays = {name: np.ascontiguousarray(array) for name, array in classifier.arrays.items()}
    return safetensors.numpy.save(arrays, {"classifier": json.dumps(about | {"model": model})})


def read_classifier(path: str, model: str) -> tuple[Classifier, NDArray[np.str_]] | None:
    """Read a classifier and its classes' names, or None if its digest is not `model`."""
    with safetensors.safe_open(path, framework="numpy") as file:
        about, names = json.loads(file.metadata()["classifier"]), file.keys()
        if about["format_version"] > FORMAT_VERSION:
            raise ValueError("it has a newer format. Upgrade rbm-sweep")
        if about["model"] != model:
            return None
        arrays = {name: file.get_tensor(name) for name in names}
    return Classifier(about["method"], arrays), np.array(about["names"], np.str_)
