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

CHECKED_CHAINS = 400  # from each start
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
    """Those of the sweep that the model lies in, if they can be read and are unchanged."""
    try:
        folder = folder_around(model)
        return stored_data(folder).raw.train.values if folder else None
    except InputError:
        return None


def sample(stored: StoredModel, rows: RowArray | None, request: SamplingOptions) -> Sampled:
    if min(request.count, request.steps) < 1 or request.start not in ("auto", "data", "noise"):
        raise InputError("count and steps must be at least 1, and start auto, data or noise.")
    if not isinstance(request.seed, Integral) or request.seed < 0:
        raise InputError(f"seed: must be a whole number from 0, not {request.seed!r}.")
    limits.check_shape("--count: the sample", (request.count, 8 * coding_of(stored).units))
    if request.start == "data" and rows is None:
        raise InputError(
            f"--start: {NO_DATA}. Name a file of rows with --data, or start from noise."
        )
    wanted = "noise" if request.start == "noise" or rows is None else "data"
    with ProgressMeter() as meter:
        both = {
            start: chains(
                stored,
                rows,
                start,
                max(CHECKED_CHAINS, request.count * (start == wanted)),
                request,
                meter,
            )
            for start in ("data", "noise")
        }
    warnings = []
    if finding := gibbs_chains.disagreement(stored.arrays, *both.values()):
        warnings.append(
            f"chains from {'data' if rows is not None else 'the base rates'} and from noise "
            f"disagree after {request.steps:,} steps: {finding}. They have not mixed, so these "
            "are not fair samples of the model. Raise the steps."
        )
    if rows is None:
        warnings.append(f"{NO_DATA}, so the check of mixing is a weak one. Name some with --data.")
    return Sampled(Draws._make(array[: request.count] for array in both[wanted]), warnings)


def coding_warnings(stored: StoredModel) -> list[str]:
    if not any(each.kind == "scale" for each in coding_of(stored).encodings):
        return []
    return ["units are binary, so a scaled column has only its two ends. See --probabilities."]


def chains(
    stored: StoredModel,
    rows: RowArray | None,
    start: str,
    count: int,
    request: SamplingOptions,
    meter: ProgressMeter | None = None,
) -> Draws:
    random, layers = np.random.default_rng([request.seed, start == "data"]), stored.layers
    starts: RowArray = gibbs_chains.from_noise(layers, count)
    if start == "data" and rows is not None:
        starts = gibbs_chains.from_rows(layers, rows, count, random)
    elif start == "data":
        rates = stored.provenance.get("base_rates", stored.arrays[1] > 0)
        starts = np.broadcast_to(np.array(rates, np.float32), starts.shape)

    quiet_until = time.monotonic() + QUIET_SECONDS

    def show(_: str, share: float) -> None:
        if meter and time.monotonic() > quiet_until:
            meter.show(f"Chains from {start}", share)

    return gibbs_chains.draw(layers, starts, request.steps, random, show)


def as_table(stored: StoredModel, draws: Draws, probabilities: bool = False) -> pa.Table:
    coding = coding_of(stored)
    columns = decode(
        coding, draws.probabilities if probabilities else draws.rows, draws.probabilities
    )
    return pa.table(columns, coding.columns or list(map(str, range(len(columns)))))
