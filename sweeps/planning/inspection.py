"""`rbm-sweep inspect`: how a whole source is read, before any split."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rbm_core.data.coding.encoding import is_binary, to_units
from rbm_core.data.coding.learning import learn_coding
from rbm_core.data.loading import read_source
from rbm_core.errors import InputError
from sweeps.config.loading import CONFIG_SUFFIXES, load_config
from sweeps.console.display import printable
from sweeps.console.progress_bar import ProgressMeter
from sweeps.planning.data_loading import reading_of
from sweeps.planning.remote_data import fetched
from sweeps.system.credentials import without_credentials

MOST_NAMES_SHOWN = 12


def inspect(name: str, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Read a source, and return the facts that `inspect --json` prints.

    Args:
        name: A data file, a built-in set, or a config file whose `data.source` is read.
        overrides: Keys of the `data` section, each as `KEY=VALUE`.
    """
    for key in (override.partition("=")[0] for override in overrides):
        if key.partition(".")[0] != "data":
            raise InputError(f"{key}: `inspect` takes only keys of data, such as data.label.")
    is_config = name.lower().endswith(CONFIG_SUFFIXES)
    data = load_config(name if is_config else {"data": {"source": name}}, overrides).data
    with (
        ProgressMeter() as progress,
        fetched(data.model_copy(update={"valid": None, "test": None}), progress) as local,
    ):
        reading = reading_of(local, progress)
        source = read_source(local.source, reading)
        rows = np.arange(len(source.values))
        coding = learn_coding(source, reading, "none", rows, rows[:0])
        units = to_units(source, coding)
    classes = None if source.labels is None else Counter(source.labels.tolist())
    return {
        "source": without_credentials(data.source),
        "rows": len(rows),
        "columns": coding.units,
        "classes": classes and len(classes),
        "mean": float(units.mean(dtype=np.float64)),
        "range": list(coding.range),
        "is_binary": is_binary(units),
        "shape": coding.shape and list(coding.shape),
        "repeated_rows": None if source.counts is None else int(source.counts.sum()),
        "class_rows": classes and dict(sorted(classes.items())),
        "groups": None if source.groups is None else len(np.unique(source.groups)),
        "names": coding.columns,
        "other_columns": list(coding.other_columns),
        "encoded": dict(Counter(each.kind for each in coding.encodings)),
        "notes": [*source.notes, *source.caveats],
    }


def describe(found: dict[str, Any]) -> str:
    """Return what `inspect` found as lines of text for the terminal."""
    low, high = found["range"]
    shape = f", as {'×'.join(map(str, found['shape']))}" if found["shape"] else ""
    repeated = found["repeated_rows"]
    with_counts = f", which their counts make {repeated:,}" if repeated else ""
    classes = [f"{name} ({rows:,})" for name, rows in (found["class_rows"] or {}).items()]
    encoded = [f"{count} by {kind}" for kind, count in found["encoded"].items()]
    facts = {
        "Rows": f"{found['rows']:,}{with_counts}",
        "Units": f"{found['columns']:,}{shape}",
        "From": _shortened_list(found["names"] or []),
        "Not units": _shortened_list(found["other_columns"]),
        "Encoded": ", ".join(encoded),
        "Values": f"{'binary' if found['is_binary'] else 'grey'}, read as {low:g}..{high:g}",
        "Mean": f"{found['mean']:.4f}, on a scale of 0..1",
        "Classes": f"{found['classes']}: {_shortened_list(classes)}" if classes else "none",
        "Groups": f"{found['groups']:,}" if found["groups"] else "",
    }
    lines = [f"{title + ':':<11}{fact}" for title, fact in facts.items() if fact]
    return "\n".join(
        printable(line).replace("\n", "?") for line in (found["source"], *lines, *found["notes"])
    )


def _shortened_list(names: Sequence[object]) -> str:
    shown = names if len(names) <= MOST_NAMES_SHOWN else [*names[:3], "…", *names[-2:]]
    return ", ".join("(no name)" if name == "" else str(name) for name in shown)
