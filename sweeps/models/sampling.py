"""`rbm-sweep sample`: rows from a stored model, and whether its chains have mixed."""

import time
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple, Self, get_args

import numpy as np
import pyarrow as pa

from rbm_core.data import limits
from rbm_core.data.coding.decoding import decode
from rbm_core.data.source import OnProgress
from rbm_core.effort import Effort
from rbm_core.errors import InputError
from rbm_core.stored import gibbs_chains
from rbm_core.stored.exact_draws import draw_exactly, is_small
from rbm_core.stored.gibbs_chains import Draws, FairDraws
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import CELLS_PER_BLOCK, RowArray
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import coding_of, folder_around
from sweeps.planning.stored_config import stored_data
from sweeps.storage.places import Place
from sweeps.system.cpu_allocation import allocated_cpus

CHECKED_CHAINS = 400  # the fewest chains from each kind of start, for the check of mixing
MOST_CLIMBERS = 4096  # chains in one round on the ladder. More samples than that share them
QUIET_SECONDS = 3  # a short job shows no progress
NO_DATA = "the training rows are not at hand"


Start = Literal["auto", "ladder", "data", "noise"]


@dataclass(frozen=True)
class SamplingOptions:
    count: int = 100
    steps: int = 1000
    start: Start = "auto"
    seed: int = 0

    def checked(self, stored: StoredModel) -> Self:
        if min(self.count, self.steps) < 1 or self.start not in get_args(Start):
            raise InputError(
                "count and steps must be at least 1, and start auto, ladder, data or noise."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed: must be a whole number from 0, not {self.seed!r}.")
        limits.check_shape("--count: the sample", (self.count, 8 * coding_of(stored).units))
        return self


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


def sample(
    stored: StoredModel, model: Place, given: RowArray | None, options: SamplingOptions
) -> Sampled:
    """Draw samples, with a warning if they may not be fair ones.

    Args:
        stored: The model.
        model: Its place, by which its training rows are found.
        given: Rows that the user named. With `auto`, the chains then start at them.
        options: Those of `rbm-sweep sample`.
    """
    start = options.checked(stored).start
    if start == "auto":
        start = "ladder" if given is None else "data"
    has_fair_draws = bool(stored.ladder) or is_small(stored)
    needs_rows = start != "ladder" or not has_fair_draws
    rows = training_rows(model) if given is None and needs_rows else given
    if start == "data" and rows is None:
        raise InputError(
            f"--start: {NO_DATA}. Name a file of rows with --data, or start from noise."
        )
    if start == "ladder":
        draws, worth = on_ladder(stored, rows, options)
        warnings = [warning["text"] for warning in gibbs_chains.unevenness(worth, options.count)]
    else:
        draws, warnings = _by_plain_chains(stored, rows, start, options)
    if rows is None and not has_fair_draws:
        warnings.append(
            f"{NO_DATA}, so the check of mixing is a weak one, and a narrow mode may be missed. "
            "Name some with --data."
        )
    return Sampled(Draws._make(array[: options.count] for array in draws), warnings)


def on_ladder(stored: StoredModel, rows: RowArray | None, options: SamplingOptions) -> FairDraws:
    """Samples from the model's ladder, or exact ones if it is small."""
    if is_small(stored):
        return draw_exactly(stored, options.count, int(options.seed))
    # Imported here, so that bad input is refused without waiting for torch and numba.
    from rbm_core.backends.backend import KERNELS
    from rbm_core.likelihood.ais import AisEstimator
    from rbm_core.likelihood.stored_models import draw_on_ladder
    from rbm_core.system.threads import one_thread

    most = min(MOST_CLIMBERS, CELLS_PER_BLOCK // sum(stored.arrays[0].shape))
    effort = Effort(max(CHECKED_CHAINS, min(options.count, most)), options.steps)
    with ProgressMeter() as progress, one_thread():
        estimator = AisEstimator(KERNELS, allocated_cpus(), _after_a_while(progress, "Sampling"))
        return draw_on_ladder(stored, rows, options.count, effort, int(options.seed), estimator)


def _by_plain_chains(
    stored: StoredModel, rows: RowArray | None, wanted: str, options: SamplingOptions
) -> Sampled:
    """Run chains from both kinds of start, and check them against each other and the ladder."""
    draws_from = {}
    with ProgressMeter() as progress:
        for start in ("data", "noise"):
            count = max(CHECKED_CHAINS, options.count) if start == wanted else CHECKED_CHAINS
            draws_from[start] = _chains(stored, rows, start, count, options, progress)
    kinds = f"{'data' if rows is not None else 'the base rates'} and from noise"
    finding = gibbs_chains.disagreement(stored.arrays, draws_from["data"], draws_from["noise"])
    if not finding:  # both kinds may be stuck alike
        fair, worth = on_ladder(stored, rows, SamplingOptions(CHECKED_CHAINS, seed=options.seed))
        kinds = f"{wanted} and from the model's ladder"
        finding = gibbs_chains.disagreement(stored.arrays, draws_from[wanted], fair, worth)
    warning = (
        f"chains from {kinds} disagree after {options.steps:,} steps: {finding}. They have not "
        "mixed, so these are not fair samples of the model. Use --start ladder, or raise the steps."
    )
    return Sampled(draws_from[wanted], [warning] if finding else [])


def _after_a_while(progress: ProgressMeter, title: str) -> OnProgress:
    quiet_until = time.monotonic() + QUIET_SECONDS

    def show(_: str, share: float) -> None:
        if time.monotonic() > quiet_until:
            progress.show(title, share)

    return show


def coding_warnings(stored: StoredModel) -> list[str]:
    """Warn that samples of a scaled column take only its lowest and its highest value."""
    if not any(each.kind == "scale" for each in coding_of(stored).encodings):
        return []
    return ["units are binary, so a scaled column has only its two ends. See --probabilities."]


def _chains(
    stored: StoredModel,
    rows: RowArray | None,
    start: str,
    count: int,
    options: SamplingOptions,
    progress: ProgressMeter,
) -> Draws:
    """Run `count` chains from "data" or "noise". Without `rows`, "data" is the base rates."""
    random, layers = np.random.default_rng([options.seed, start == "data"]), stored.layers
    starts: RowArray = gibbs_chains.from_noise(layers, count)
    if start == "data" and rows is not None:
        starts = gibbs_chains.from_rows(layers, rows, count, random)
    elif start == "data":
        rates = stored.provenance.get("base_rates", stored.arrays[1] > 0)
        starts = np.broadcast_to(np.array(rates, np.float32), starts.shape)
    show = _after_a_while(progress, f"Chains from {start}")
    return gibbs_chains.draw(layers, starts, options.steps, random, show)


def as_table(stored: StoredModel, draws: Draws, probabilities: bool = False) -> pa.Table:
    """Decode samples, or the probabilities they were drawn from, to the data's own columns."""
    coding = coding_of(stored)
    columns = decode(
        coding, draws.probabilities if probabilities else draws.rows, draws.probabilities
    )
    return pa.table(columns, coding.columns or list(map(str, range(len(columns)))))
