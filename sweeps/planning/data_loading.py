"""Load the rows that a config's `data` section names, and pass them through any layers below."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rbm_core.data.loading import Loaded, Splitting, load_dataset
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel
from sweeps.config.data_section import Data
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import open_model
from sweeps.planning.remote_data import fetched
from sweeps.system.credentials import without_credentials

LABELS_LEFT_OUT = "The layer below had labels, and this one has none. To use them, set data.label."
OTHER_ROWS = (
    "The layer below was not trained on this split. If it saw these validation or test rows, "
    "their scores are too good."
)


def reading_of(data: Data, progress: ProgressMeter) -> Reading:
    """Return the keys that say how to read a file, in the form that `rbm_core.data` takes."""
    return Reading(
        label=_list_as_tuple(data.label),
        drop=tuple(data.drop),
        id=data.id,
        counts=data.counts,
        group=data.split.group,
        group_pattern=data.split.group_pattern,
        array=data.array,
        header=data.header,
        transpose=data.transpose,
        range=data.range,
        scale=_list_as_tuple(data.scale),
        threshold=data.threshold,
        one_hot=_list_as_tuple(data.one_hot),
        root=Path(data.root) if data.root else None,
        photos=Path(data.backgrounds.photos) if data.backgrounds.photos else None,
        background_seed=data.backgrounds.seed,
        on_progress=progress.show,
    )


def _list_as_tuple(setting: Any) -> Any:
    return tuple(setting) if isinstance(setting, list) else setting


def load_data(data: Data) -> Loaded:
    """Fetch, read and split the data. With `data.through`, it becomes that model's features."""
    below = open_model(data.through, "data.through") if data.through else None
    known_coding = below.coding if below else None
    split = data.split
    splitting = Splitting(split.valid, split.test, split.train, split.seed)
    with ProgressMeter() as progress, fetched(data, progress) as local:
        loaded = load_dataset(
            local.source,
            reading_of(local, progress),
            splitting,
            data.binarize,
            local.valid,
            local.test,
            known_coding,
            (_list_as_tuple(local.valid_label), _list_as_tuple(local.test_label)),
        )
    return _stacked(loaded, below, data) if below else loaded


def _stacked(loaded: Loaded, below: StoredModel, data: Data) -> Loaded:
    """Pass the rows through the model below, whose caveats then hold for this layer too."""
    lowest_weights = below.layers[0][0]
    expected = len(lowest_weights)
    if expected != loaded.raw.units:
        raise InputError(
            f"data.through: {without_credentials(str(data.through))} takes {expected} units, and "
            f"data.source has {loaded.raw.units}. Name the data that its lowest layer was "
            "trained on."
        )
    caveats = [*loaded.caveats, *below.provenance.get("caveats", ())]
    if below.provenance.get("data_fingerprint") != loaded.raw.fingerprint():
        caveats.append(OTHER_ROWS)
    below_had_labels = "pairs" in below.provenance.get("settings", ())
    if below_had_labels and loaded.classes is None:
        loaded = replace(loaded, notes=(*loaded.notes, LABELS_LEFT_OUT))
    dataset = loaded.raw.through(below.layers, data.binarize)
    return replace(loaded, dataset=dataset, caveats=tuple(dict.fromkeys(caveats)))
