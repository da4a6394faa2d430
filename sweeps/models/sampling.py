"""`rbm-sweep sample`: rows from a stored model, and whether its chains have mixed."""

import time
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from rbm_core.data import limits
from rbm_core.data.coding.decoding import decode
from rbm_core.errors import InputError
from rbm_core.stored import gibbs_chains
from rbm_core.stored.gibbs_chains import Draws
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import coding_of, folder_around
from sweeps.planning.stored_config import stored_data
from sweeps.storage.places import Place

CHECKED_CHAINS = 400  # the fewest chains from each kind of start, for the check of mixing
QUIET_SECONDS = 3  # a short job shows no progress
NO_DATA = "the training rows are not at hand"


@dataclass(frozen=True)
class SamplingOptions:
    count: int = 100
    steps: int = 1000
    start: Literal["auto", "data", "noise"] = "auto"
    seed: int = 0


class Sampled(NamedTuple):
    draws: Draws
    warnings: list[str]


def training_rows(model: Place) -> RowArray | None:
    """The training rows of the model's sweep, or None if they can't be read or have changed."""
    try:
        folder = folder_around(model)
        return stored_data(folder).raw.train.values if folder else None
    except InputError:
        return None


def sample(stored: StoredModel, rows: RowArray | None, options: SamplingOptions) -> Sampled:
    """Draw samples, and warn if chains that start at `rows` and at noise end up different."""
    if min(options.count, options.steps) < 1 or options.start not in ("auto", "data", "noise"):
        raise InputError("count and steps must be at least 1, and start auto, data or noise.")
    if not isinstance(options.seed, Integral) or options.seed < 0:
        raise InputError(f"seed: must be a whole number from 0, not {options.seed!r}.")
    limits.check_shape("--count: the sample", (options.count, 8 * coding_of(stored).units))
    if options.start == "data" and rows is None:
        raise InputError(
            f"--start: {NO_DATA}. Name a file of rows with --data, or start from noise."
        )
    wanted = "noise" if options.start == "noise" or rows is None else "data"
    draws_from = {}
    with ProgressMeter() as progress:
        for start in ("data", "noise"):
            count = max(CHECKED_CHAINS, options.count) if start == wanted else CHECKED_CHAINS
            draws_from[start] = chains(stored, rows, start, count, options, progress)
    warnings = []
    if finding := gibbs_chains.disagreement(stored.arrays, *draws_from.values()):
        warnings.append(
            f"chains from {'data' if rows is not None else 'the base rates'} and from noise "
            f"disagree after {options.steps:,} steps: {finding}. They have not mixed, so these "
            "are not fair samples of the model. Raise the steps."
        )
    if rows is None:
        warnings.append(f"{NO_DATA}, so the check of mixing is a weak one. Name some with --data.")
    return Sampled(Draws._make(array[: options.count] for array in draws_from[wanted]), warnings)


def coding_warnings(stored: StoredModel) -> list[str]:
    """Warn that samples of a scaled column take only its lowest and its highest value."""
    if not any(each.kind == "scale" for each in coding_of(stored).encodings):
        return []
    return ["units are binary, so a scaled column has only its two ends. See --probabilities."]


def chains(
    stored: StoredModel,
    rows: RowArray | None,
    start: str,
    count: int,
    options: SamplingOptions,
    progress: ProgressMeter | None = None,
) -> Draws:
    """Run `count` chains from "data" or "noise". Without `rows`, "data" is the base rates."""
    random, layers = np.random.default_rng([options.seed, start == "data"]), stored.layers
    starts: RowArray = gibbs_chains.from_noise(layers, count)
    if start == "data" and rows is not None:
        starts = gibbs_chains.from_rows(layers, rows, count, random)
    elif start == "data":
        rates = stored.provenance.get("base_rates", stored.arrays[1] > 0)
        starts = np.broadcast_to(np.array(rates, np.float32), starts.shape)

    quiet_until = time.monotonic() + QUIET_SECONDS

    def show(_: str, share: float) -> None:
        if progress and time.monotonic() > quiet_until:
            progress.show(f"Chains from {start}", share)

    return gibbs_chains.draw(layers, starts, options.steps, random, show)


def as_table(stored: StoredModel, draws: Draws, probabilities: bool = False) -> pa.Table:
    """Decode samples, or the probabilities they were drawn from, to the data's own columns."""
    coding = coding_of(stored)
    columns = decode(
        coding, draws.probabilities if probabilities else draws.rows, draws.probabilities
    )
    return pa.table(columns, coding.columns or list(map(str, range(len(columns)))))
