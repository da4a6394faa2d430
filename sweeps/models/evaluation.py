"""The log-likelihood of a stored model on a source of rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from rbm_core.data.coding.encoding import fixed_binarisation, is_binary
from rbm_core.data.layers import features
from rbm_core.effort import MAX_EXACT_ON_REQUEST, MAX_EXACT_THOROUGH, THOROUGH, Effort
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray
from sweeps.console.display import METHOD_NAMES
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import open_model
from sweeps.models.input_rows import Split, given_rows
from sweeps.system.cpu_allocation import allocated_cpus


@dataclass(frozen=True)
class EvaluationOptions:
    """The options of `rbm-sweep evaluate`."""

    method: str = "auto"  # or exact, ais or reverse_ais
    effort: Effort = THOROUGH
    seed: int | None = None  # None is the seed that the model was trained with
    split: Split | None = None


def evaluate(
    model_path: str,
    source: str | None,
    overrides: Sequence[str] = (),
    options: EvaluationOptions | None = None,
) -> dict[str, Any]:
    """Measure a model's log-likelihood on `source`, or on a split of its sweep's data.

    Returns what `rbm-sweep evaluate --json` prints. `overrides` say how to read the data.
    """
    options, stored = options or EvaluationOptions(), open_model(model_path)
    units = min(stored.arrays[0].shape)
    if options.method == "exact" and units > MAX_EXACT_ON_REQUEST:
        raise InputError(
            f"--method: exact needs a layer of at most {MAX_EXACT_ON_REQUEST} units, and the "
            f"smaller one has {units}. Leave --method out, or use ais or reverse_ais."
        )
    arguments = [source, *overrides] if source else overrides
    given = given_rows(stored, model_path, arguments, options.split, repeats=True)
    rows, coding, notes = given.units, given.coding, given.notes
    with ProgressMeter() as progress:
        if stored.below:
            notes += ("This is the top layer's likelihood of the features below it, not of DATA.",)
            with threadpool_limits(1):  # so that the features are rounded as in a trial
                rows = features(stored.below, rows)
        for note in notes:
            progress.say(note)
        result = _measure(stored, fixed_binarisation(rows), options, progress)
    return result | {
        "rows": len(rows),
        "split": options.split,
        "range": list(coding.range),
        "binarized": not is_binary(rows),
    }


def describe(result: dict[str, Any]) -> str:
    """The result of `evaluate`, as text for people."""
    method = METHOD_NAMES.get(result["method"], "exact")
    if result["method"] != "exact":
        method += f", standard error {result['stderr']:.3f}"
    lines = [
        f"log-likelihood: {result['log_likelihood']:.3f} nats per row ({method})",
        f"log Z: {result['log_z']:.3f}",
    ]
    if reverse := result["reverse_ais"]:
        verdict = "It agrees with AIS."
        if result["estimators_disagree"]:
            verdict = "THE ESTIMATORS DISAGREE. Report both, or raise --steps until they meet."
        lines.append(
            f"reverse AIS: {reverse['log_likelihood']:.3f} "
            f"(standard error {reverse['stderr']:.3f}). {verdict}"
        )
    if result["at_most"] is not None:
        lines.append(f"The mass near the data shows it to be at most {result['at_most']:.3f}.")
    low, high = result["range"]
    binarized = ", and binarised once by seeded sampling" if result["binarized"] else ""
    rows = f"{result['split']} rows" if result["split"] else "rows"
    return "\n".join([*lines, f"{rows}: {result['rows']:,}, read as {low:g}..{high:g}{binarized}"])


def _measure(
    stored: StoredModel, rows: RowArray, options: EvaluationOptions, progress: ProgressMeter
) -> dict[str, Any]:
    # Imported here, so that bad input is refused without waiting for torch and numba.
    import torch

    from rbm_core.backends.backend import KERNELS
    from rbm_core.likelihood.ais import AisEstimator, smoothed_means
    from rbm_core.likelihood.estimates import Likelihoods
    from rbm_core.model.equations import Parameters
    from rbm_core.system.threads import one_thread

    model = Parameters(*(torch.from_numpy(array.astype(float)) for array in stored.arrays))
    x, trained = torch.from_numpy(rows), stored.provenance
    # With the trial's own seed and base rates, AIS gives the same log Z whatever the rows are.
    rates = torch.tensor(trained["base_rates"]) if "base_rates" in trained else smoothed_means(x)
    seed = trained.get("seed", 0) if options.seed is None else options.seed
    estimator = AisEstimator(
        rates,
        KERNELS,
        allocated_cpus(),
        lambda method, share: progress.show(METHOD_NAMES.get(method, "exact sum"), share),
    )
    reverse, floor, method = None, None, options.method
    with one_thread():
        likelihoods = Likelihoods(model, x, seed, estimator)
        is_small = likelihoods.smaller_layer <= MAX_EXACT_THOROUGH
        if method == "exact" or (method == "auto" and is_small):
            result = likelihoods.exact()
        elif method == "reverse_ais":
            result = likelihoods.reverse_ais(options.effort)
        else:
            result = likelihoods.ais(options.effort)
            if method == "auto":
                reverse = likelihoods.reverse_ais(options.effort)
                floor = likelihoods.floor_against(result)
    return asdict(result) | {
        "reverse_ais": reverse and asdict(reverse),
        "at_most": floor and floor.log_likelihood,
        "estimators_disagree": reverse and bool(floor or result.disagrees_with(reverse)),
    }
