"""A model, or a stack of them, as a torch network."""

import os

import torch

from sweeps.folder.saved_models import open_model


def to_sequential(model: str | os.PathLike[str]) -> torch.nn.Sequential:
    """Convert a model, with any layers below it, to a torch network that is ready to fine-tune.

    Args:
        model: A model file, or a sweep folder, which stands for its best model.

    Returns:
        A network with a `Linear` and a `Sigmoid` for each RBM, from the lowest. It takes flat
        float32 rows that are scaled to 0..1, and gives the top layer's features, E[h|x].

    Raises:
        InputError: The model can't be read.

    Example:
        This puts an output layer for ten classes on the best model from the example of `run`.

        >>> import torch
        >>> import sweeps
        >>> network = sweeps.to_sequential("runs/example")
        >>> network.append(torch.nn.Linear(12, 10))
        Sequential(
          (0): Linear(in_features=64, out_features=12, bias=True)
          (1): Sigmoid()
          (2): Linear(in_features=12, out_features=10, bias=True)
        )
        >>> network(torch.rand(5, 64)).shape
        torch.Size([5, 10])
    """
    network = torch.nn.Sequential()
    for weights, _, hidden_bias in open_model(model).layers:
        # Skip the random initialisation, which would advance the caller's random generator.
        linear = torch.nn.utils.skip_init(torch.nn.Linear, *weights.shape)  # type: ignore[no-untyped-call]
        linear.load_state_dict(
            {"weight": torch.tensor(weights.T), "bias": torch.tensor(hidden_bias)}
        )
        network.extend([linear, torch.nn.Sigmoid()])
    return network
