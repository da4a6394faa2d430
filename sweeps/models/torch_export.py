"""A model, or a stack of them, as a torch network."""

import os

import torch

from sweeps.folder.saved_models import open_model


def to_sequential(model: str | os.PathLike[str]) -> torch.nn.Sequential:
    """A model, with any layers below it, as a network that is ready to fine-tune.

    It has a `Linear` and a `Sigmoid` for each RBM, from the lowest. It takes flat rows that are
    scaled to 0..1, and gives the top layer's E[h|x].

    Args:
        model: A model file, or a sweep folder, which stands for its best model.

    Raises:
        InputError: The model can't be read.
    """
    network = torch.nn.Sequential()
    for weights, _, hidden_bias in open_model(model).layers:
        # Without its random start, which would move the caller's seed on.
        linear = torch.nn.utils.skip_init(torch.nn.Linear, *weights.shape)  # type: ignore[no-untyped-call]
        linear.load_state_dict(
            {"weight": torch.tensor(weights.T), "bias": torch.tensor(hidden_bias)}
        )
        network.extend([linear, torch.nn.Sigmoid()])
    return network
