"""The log-likelihood of a stored model on a source of rows."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from rbm_core.data.coding import Coding, fixed_binarisation, is_binary
from rbm_core.data.loading import load_for_model
from rbm_core.errors import InputError
from rbm_core.model_file import read_model
from sweeps.config.loading import load_config
from sweeps.folder import SweepFolder
from sweeps.paths import typed_path
from sweeps.plan import reading_of

READING_KEYS = ("data.label", "data.drop", "data.range", "data.binarize")


def evaluate(model_path: str, source: str, overrides: Sequence[str]) -> dict[str, Any]:
    path = typed_path(model_path)
    if path.is_dir():
        path = SweepFolder.open(path).best_model
        if not path.exists():
            raise InputError(f"MODEL: no trial in {model_path} has finished. Use another sweep.")
    stored = read_model(path)
    for override in overrides:
        if (key := override.partition("=")[0]) not in READING_KEYS:
            raise InputError(
                f"{key}: `evaluate` has no such key. It takes {', '.join(READING_KEYS)}."
            )
    data = load_config({"data": {"source": source}}, overrides).data
    coding = stored.coding or Coding(len(stored.arrays[0]), (0, 1), data.binarize)
    if "binarize" in data.model_fields_set:
        coding = replace(coding, binarize=data.binarize)
    rows, coding = load_for_model(data.source, reading_of(data), coding)

    import torch  # only now, so that refusals are quick

    from rbm_core.backend import KERNELS
    from rbm_core.likelihood import log_likelihood, smoothed_means
    from rbm_core.model import Parameters
    from rbm_core.threads import one_thread

    model = Parameters(*(torch.from_numpy(array.astype(float)) for array in stored.arrays))
    x = torch.from_numpy(fixed_binarisation(rows))
    # With the trial's own seed and base rates, log Z is the trial's, whatever the rows are.
    trained = stored.provenance
    rates = torch.tensor(trained["base_rates"]) if "base_rates" in trained else smoothed_means(x)
    with one_thread():
        result = log_likelihood(model, x, rates, trained.get("seed", 0), KERNELS)
    return asdict(result) | {
        "rows": len(rows),
        "range": list(coding.range),
        "binarized": not is_binary(rows),
    }
