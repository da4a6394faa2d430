"""The pairs that a replica trains on, and when hard pairs are searched for again."""

from collections.abc import Iterator

import torch
from torch import Tensor

from rbm_core.data.dataset import Rows
from rbm_core.fitting.pair_search import OtherClasses, hard_pairs
from rbm_core.model.equations import Parameters
from rbm_core.settings import Training
from rbm_core.training.pair_table import PairTable


def first_pairs(train: Rows, settings: Training, device: str) -> PairTable:
    """The pairs at epoch 0. Hard pairs start as the nearest ones in the input."""
    if settings.lambda_ and settings.pairs == "all":
        others = OtherClasses(train, train)
        return PairTable(*(torch.tensor(a, device=device) for a in (others.pool, others.runs)))
    if settings.lambda_ and train.neighbours is not None:
        return PairTable.of_table(torch.tensor(train.neighbours[:, : settings.k], device=device))
    return PairTable.none(device)


class PairSchedule:
    """Renews hard pairs every so many epochs, however often the model is measured."""

    def __init__(self, train: Rows, first: PairTable, settings: Training) -> None:
        self._train, self._every = train, settings.pairs_every
        self.pair_table, self._table = first, None
        if settings.lambda_ and settings.pairs == "hard":
            self.pair_table = first._replace(pool=first.pool.clone())  # replicas share `first`
            self._table = self.pair_table.pool.view(len(first.runs), -1)

    def tensors(self) -> dict[str, Tensor]:
        """Hard pairs come from earlier weights, so they are part of the state."""
        return {} if self._table is None else {"hard_pairs": self._table}

    def stretches(
        self, epochs: range, model: Parameters, has_begun: bool = False
    ) -> Iterator[range]:
        """Cut `epochs` into stretches, before each of which `pair_table` may change in place.

        The caller trains `model` on one stretch before it asks for the next. `has_begun` says that
        some batches of the first epoch have been trained already, so its pairs must stay.
        """
        if self._table is None:
            yield epochs
            return
        for due in range(epochs.start - epochs.start % self._every, epochs.stop, self._every):
            if due and due in epochs and not has_begun:
                found = hard_pairs(model, self._train, self._train, self._table.shape[1])
                self._table.copy_(torch.from_numpy(found))
            yield range(max(due, epochs.start), min(due + self._every, epochs.stop))
