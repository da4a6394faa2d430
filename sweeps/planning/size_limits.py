"""Refuse a trial that is too large, before anything is allocated for it."""

from rbm_core.data.dataset import Dataset
from rbm_core.errors import InputError
from rbm_core.stored.model_file import MAX_WEIGHTS
from sweeps.config.schema import Trial
from sweeps.config.space import largest

MAX_STATES = 2_000_000_000  # the unit states held by the rows and chains of one update


def check_model_size(trial: Trial, data: Dataset) -> None:
    """Raise `InputError` if the largest trial that the search can draw is past a limit."""
    hidden, settings = largest(trial.hidden_units), trial.settings()
    weights = data.units * hidden * trial.replicas
    if weights > MAX_WEIGHTS:
        replicas = f" in {trial.replicas} replicas" if trial.replicas > 1 else ""
        raise InputError(
            f"trial.hidden_units: {data.units:,} × {hidden:,} units{replicas} have {weights:,} "
            f"weights, and the limit is {MAX_WEIGHTS:,}. Use fewer."
        )
    batch = min(largest(trial.batch_size), len(data.train.values))
    chains = largest(settings.get("chains", batch)) * largest(settings.get("temperatures", 1))
    states = (batch + chains * trial.replicas) * (data.units + hidden)
    if states > MAX_STATES:
        raise InputError(
            f"trial.{'chains' if chains > batch else 'batch_size'}: an update would hold "
            f"{states:,} units' states, and the limit is {MAX_STATES:,}. Use fewer."
        )
