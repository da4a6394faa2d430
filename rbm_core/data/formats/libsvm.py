"""libsvm's sparse text, through scikit-learn. A row is a label, and then INDEX:VALUE pairs."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from rbm_core.data import limits
from rbm_core.data.column_values import Numbers, narrowed
from rbm_core.data.formats.text_lines import open_text
from rbm_core.data.table import Table
from rbm_core.errors import InputError

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
ROW = re.compile(rf"\s*{NUMBER}(\s+qid:\d+)?(?P<pairs>(\s+\d+:{NUMBER})*)\s*")
FIRST_PAIR = re.compile(rf"^[ \t]*{NUMBER}[ \t]+(qid|\d+):{NUMBER}([ \t]+\d+:|\s*$)", re.MULTILINE)


def is_libsvm(start: str) -> bool:
    return FIRST_PAIR.search(start) is not None


def read_libsvm(path: Path) -> Table:
    from sklearn.datasets import load_svmlight_file  # slow to import

    try:
        with open_text(path) as text:
            matrix, labels = load_svmlight_file(_AsBytes(text), dtype=np.float32, zero_based=True)
    except (InputError, UnicodeError):
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path}{_first_bad_line(path)}: this is no row of a libsvm file ({error}). Write a "
            "label, and then INDEX:VALUE pairs with rising indices."
        ) from None
    first = 0 if (matrix.indices == 0).any() else 1
    values = densified(path, matrix)[:, first:]
    # Named after their indices, so that a later file need not use the first or the last.
    names = [str(index) for index in range(first, matrix.shape[1])]
    return Table(
        path, list(values.T), names, labels=Table(path, [narrowed(labels)]), is_sparse=True
    )


def densified(path: Path, matrix: Any) -> Numbers:
    """Turn a SciPy sparse matrix into a narrow dense array, after checking its size."""
    limits.check_shape(path, matrix.shape, path.stat().st_size)
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format()  # scipy trusts the indices, and would write out of bounds
    stored = narrowed(matrix.data)
    return np.asarray(matrix.astype(stored.dtype if stored.size else np.uint8).toarray())


class _AsBytes:
    """Decoded lines as UTF-8 bytes. scikit-learn reads only bytes, with no byte-order mark."""

    def __init__(self, text: Any) -> None:
        self._text = text

    def read(self) -> None:
        """Never called. scikit-learn tells a file from a path by this method's presence."""

    def __iter__(self) -> Any:
        return (line.encode() for line in self._text)


def _first_bad_line(path: Path) -> str:
    """Locate the first malformed row as ", line N", since scikit-learn's error does not."""
    with open_text(path) as text:
        for number, line in enumerate(text, start=1):
            if row := line.partition("#")[0].strip():
                found = ROW.fullmatch(row)
                indices = [int(n) for n in re.findall(r"(\d+):", found["pairs"])] if found else []
                if not found or indices != sorted(set(indices)) or max(indices, default=0) >= 2**31:
                    return f", line {number}"
    return ""
