"""A model as users name it: a file, or a sweep folder, which stands for its best model."""

import os
from typing import TYPE_CHECKING

from rbm_core.errors import InputError
from rbm_core.model_file import StoredModel, read_model
from sweeps.folder import SweepFolder
from sweeps.paths import typed_path

if TYPE_CHECKING:
    import torch


def open_model(name: str | os.PathLike[str], key: str = "MODEL") -> StoredModel:
    path = typed_path(name)
    try:
        if path.is_dir():
            path = SweepFolder.open(path).best_model
            if not path.exists():
                raise InputError(f"no trial in {name} has finished. Use another sweep.")
        return read_model(path)
    except InputError as error:
        raise InputError(f"{key}: {str(error).removeprefix('MODEL: ')}") from None


def to_sequential(model: str | os.PathLike[str]) -> "torch.nn.Sequential":
    """A model, with any layers below it, as a network that is ready to fine-tune.

    It has a `Linear` and a `Sigmoid` for each RBM, from the lowest. It takes flat rows that are
    scaled to 0..1, and gives the top layer's E[h|x].

    Args:
        model: A model file, or a sweep folder, which stands for its best model.

    Raises:
        InputError: The model can't be read.
    """
    layers = open_model(model).layers

    import torch

    network = torch.nn.Sequential()
    for weights, _, hidden_bias in layers:
        # Without its random start, which would move the caller's seed on.
        linear = torch.nn.utils.skip_init(torch.nn.Linear, *weights.shape)  # type: ignore[no-untyped-call]
        linear.load_state_dict(
            {"weight": torch.tensor(weights.T), "bias": torch.tensor(hidden_bias)}
        )
        network.extend([linear, torch.nn.Sigmoid()])
    return network
