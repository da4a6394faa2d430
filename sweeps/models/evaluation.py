"""The log-likelihood of a stored model on a source of rows."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from rbm_core.data.coding.encoding import fixed_binarisation, is_binary
from rbm_core.data.layers import features
from rbm_core.effort import MAX_EXACT_ON_REQUEST, THOROUGH, Effort
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel
from rbm_core.system.blocks import RowArray
from sweeps.console.display import METHOD_NAMES
from sweeps.console.progress_bar import ProgressMeter
from sweeps.folder.saved_models import open_model
from sweeps.models.input_rows import Split, given_rows
from sweeps.models.sampling import training_rows
from sweeps.storage.places import place_of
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
        x = fixed_binarisation(rows)
        result = _measure(stored, x, partial(_scouted, stored, model_path, x), options, progress)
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
        lines += [
            f"{name}: {each['log_likelihood']:.3f} (standard error {each['stderr']:.3f})"
            + ", which the bound rules out" * (each["log_likelihood"] > (result["at_most"] or 0))
            for name, each in (("AIS", result["ais"]), ("reverse AIS", reverse))
        ]
    if result["at_most"] is not None:
        lines.append(f"The mass near the data shows it to be at most {result['at_most']:.3f}.")
    if result["estimators_disagree"]:
        lines.append(
            "THE ESTIMATORS DISAGREE, so the first line has the lowest. Raise --steps until they "
            "meet, or quote that figure together with the others."
        )
    elif reverse:
        lines.append("The two directions agree, so the first line is the estimate to quote.")
    elif result["method"] != "exact":
        lines.append(
            "No other estimator has checked this. Before you quote it, leave --method out."
        )
    low, high = result["range"]
    binarized = ", and binarised once by seeded sampling" if result["binarized"] else ""
    rows = f"{result['split']} rows" if result["split"] else "rows"
    return "\n".join([*lines, f"{rows}: {result['rows']:,}, read as {low:g}..{high:g}{binarized}"])


def _scouted(stored: StoredModel, model_path: str, measured: RowArray) -> RowArray:
    """The rows near which a model without a ladder is searched for modes."""
    training = None if stored.ladder else training_rows(place_of(model_path, "MODEL"))
    return measured if training is None else features(stored.below, training)


def _measure(
    stored: StoredModel,
    rows: RowArray,
    scouted: Callable[[], RowArray],
    options: EvaluationOptions,
    progress: ProgressMeter,
) -> dict[str, Any]:
    # Imported here, so that bad input is refused without waiting for torch and numba.
    import torch

    from rbm_core.backends.backend import KERNELS
    from rbm_core.likelihood.ais import AisEstimator
    from rbm_core.likelihood.estimates import Check, Likelihoods
    from rbm_core.likelihood.stored_models import ladder_of, parameters_of
    from rbm_core.system.threads import one_thread

    # With the trial's own seed and ladder, AIS gives the same log Z whatever the rows are.
    seed = stored.provenance.get("seed", 0) if options.seed is None else options.seed
    estimator = AisEstimator(
        KERNELS,
        allocated_cpus(),
        lambda method, share: progress.show(METHOD_NAMES.get(method, "exact sum"), share),
    )
    with one_thread():
        model, x = parameters_of(stored).double(), torch.from_numpy(rows)
        quiet = AisEstimator(KERNELS)
        likelihoods = Likelihoods(
            model, lambda: ladder_of(stored, scouted(), quiet), x, seed, estimator
        )
        if options.method == "auto":
            check = likelihoods.check(effort=options.effort)
        elif options.method == "exact":
            check = Check(likelihoods.exact(), None, None, None, False)
        else:
            estimate = likelihoods.ais if options.method == "ais" else likelihoods.reverse_ais
            bounded = likelihoods.bounded(estimate(options.effort))
            bound = bounded if bounded.method == "floor" else None
            check = Check(bounded, None, None, bound, bound is not None)
    return asdict(check.trusted) | {
        "ais": check.ais and asdict(check.ais),
        "reverse_ais": check.reverse and asdict(check.reverse),
        "at_most": check.bound and check.bound.log_likelihood,
        "estimators_disagree": (check.reverse or check.bound) and check.estimators_disagree,
    }
