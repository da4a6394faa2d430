"""The pairs that a replica trains on, as they change from epoch to epoch."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rbm_core.data.dataset import Rows
from rbm_core.model import Parameters
from rbm_core.pairs import OtherClasses, hard_pairs
from rbm_core.seeds import derive_seed
from rbm_core.settings import Training


class Pairing:
    """Changes fall on epochs that are fixed in advance, so measuring never moves them."""

    def __init__(self, train: Rows, nearest: Tensor, settings: Training, seed: int) -> None:
        self._train, self._settings, self._seed = train, settings, derive_seed(seed, "pairs")
        self._kind = settings.pairs if settings.lambda_ else "nearest"
        self._others = OtherClasses(train, train) if self._kind == "all" else None
        self._table = nearest.clone() if self._kind == "hard" else nearest

    def tensors(self) -> dict[str, Tensor]:
        """Hard pairs come from earlier weights, so they are part of the state."""
        return {"hard_pairs": self._table} if self._kind == "hard" else {}

    def stretches(
        self, epochs: range, model: Parameters, has_begun: bool = False
    ) -> Iterator[tuple[range, Tensor]]:
        """Runs of epochs, each with its table. The caller trains `model` on one before the next."""
        if self._kind == "nearest":
            yield epochs, self._table
            return
        every = self._settings.pairs_every
        for epoch in epochs:
            if self._others:  # an epoch visits each row once, so one partner is enough
                drawn = self._others.draw(1, derive_seed(self._seed, epoch))
                self._table = torch.tensor(drawn, device=self._table.device)
            elif epoch and epoch % every == 0 and not has_begun:
                found = hard_pairs(model, self._train, self._train, self._table.shape[1])
                self._table.copy_(torch.from_numpy(found))
            yield range(epoch, epoch + 1), self._table
