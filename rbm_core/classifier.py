"""The classifier that judges features: an SVM with an RBF kernel."""

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

SVM_C = 10.0


def svm_error(
    train: NDArray[np.float32],
    train_labels: NDArray[np.int64],
    held_out: NDArray[np.float32],
    held_out_labels: NDArray[np.int64],
) -> float:
    """The fraction of held-out rows that an SVM fitted to the training rows gets wrong."""
    svm = SVC(C=SVM_C, kernel="rbf", gamma="scale").fit(train, train_labels)
    return float(np.mean(svm.predict(held_out) != held_out_labels))
