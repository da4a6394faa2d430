"""Other ways to train an RBM, each at its fastest, with one Gibbs step and no logging or saving.

A peer takes float32 rows, builds its model, and returns the call that is timed, which trains for so
many epochs. The caller sets the threads, and on a GPU waits for the device. Where the work can't be
made the same as ours:

- All take grey rows as they are. None draws them as 0/1, as `binarize: sample` does.
- scikit-learn has only PCD, which costs the same five products as CD. It has no shuffle, decay or
  momentum. Its `fit` also checks the rows and draws the first weights, once for all the epochs.
- rbms' `train` writes a file after each update, and its `fit_batch_pcd` spends a sixth product and
  normalises the gradient. So its model's own methods are called in a loop, without centring.
  They draw hidden states that CD never uses.
- learnergy's `fit` measures two metrics on each batch, and collates rows one at a time. So its
  model's own update is made in a loop without those. It has only CD, and its gradient comes from
  autograd, which costs it a sixth product.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Work(NamedTuple):
    hidden_units: int
    batch_size: int
    learning_rate: float = 0.05
    weight_decay: float = 1e-4
    momentum: float = 0.0
    persistent: bool = False  # PCD, with as many chains as a batch has rows


Rows = NDArray[np.float32]
Train = Callable[[int], None]
Peer = Callable[[Rows, Work], Train]


def scikit_learn(rows: Rows, work: Work, *, sparse: bool = False) -> Train:
    from scipy.sparse import csr_array
    from sklearn.neural_network import BernoulliRBM

    values = csr_array(rows) if sparse else rows
    model = BernoulliRBM(
        work.hidden_units,
        learning_rate=work.learning_rate,
        batch_size=work.batch_size,
        random_state=0,
    )

    def train(epochs: int) -> None:
        model.set_params(n_iter=epochs).fit(values)

    return train


def rbms(rows: Rows, work: Work, device: str = "cpu") -> Train:
    from rbms.bernoulli_bernoulli.classes import BBRBM

    values = torch.tensor(rows, device=device)
    model = BBRBM.init_parameters(
        work.hidden_units, SimpleNamespace(data=values), device, torch.float32, var_init=0.01
    )
    model.init_grad()
    optimizer = _fused_sgd(model.parameters(), work, maximize=True)
    persistent = model.init_chains(work.batch_size)

    @torch.no_grad()
    def train(epochs: int) -> None:
        for x in batches(values, work.batch_size, epochs):
            data = model.init_chains(len(x), start_v=x)
            chains = persistent if work.persistent else dict(data)
            chains = model.sample_hiddens(model.sample_visibles(chains))
            model.compute_gradient(data, chains, centered=False)
            optimizer.step()

    return train


def learnergy(rows: Rows, work: Work, device: str = "cpu") -> Train:
    from learnergy.models.bernoulli import RBM

    values = torch.tensor(rows, device=device)
    model = RBM(rows.shape[1], work.hidden_units, use_gpu=device != "cpu")
    optimizer = _fused_sgd(list(model.parameters()), work, maximize=False)

    def train(epochs: int) -> None:
        for x in batches(values, work.batch_size, epochs):
            with torch.no_grad():
                _, y = model.visible_sampling(model.hidden_sampling(x)[1])
            optimizer.zero_grad()
            (model.energy(x).mean() - model.energy(y).mean()).backward()
            optimizer.step()

    return train


class PlainRBM:
    """The loop that a careful user of torch would write: in place, and without autograd."""

    def __init__(self, rows: Rows, work: Work, device: str = "cpu") -> None:
        self.rows, self._work = torch.tensor(rows, device=device), work
        self.weights = 0.01 * torch.randn(rows.shape[1], work.hidden_units, device=device)
        self.visible_bias = self.rows.mean(0).logit(1e-3)
        self.hidden_bias = torch.zeros(work.hidden_units, device=device)
        self._parameters = self.weights, self.visible_bias, self.hidden_bias
        self._speeds = tuple(map(torch.zeros_like, self._parameters))
        self._chains = draw(self.hidden_bias.sigmoid().repeat(work.batch_size, 1))

    def hidden(self, x: Tensor) -> Tensor:
        return torch.addmm(self.hidden_bias, x, self.weights).sigmoid_()

    def visible(self, h: Tensor) -> Tensor:
        return torch.addmm(self.visible_bias, h, self.weights.T).sigmoid_()

    @torch.inference_mode()
    def train(self, epochs: int) -> None:
        for x in batches(self.rows, self._work.batch_size, epochs):
            self._update(x)

    def _update(self, x: Tensor) -> None:
        _, _, rate, decay, momentum, persistent = self._work
        h = self.hidden(x)
        y = draw(self.visible(self._chains if persistent else draw(h)))
        g = self.hidden(y)
        if persistent:
            self._chains = draw(g)
        up, down = rate / len(x), -rate / len(y)
        # Without momentum the step goes straight into the parameters.
        w, b, c = self._speeds if momentum else self._parameters
        w.addmm_(x.T, h, beta=momentum or 1 - rate * decay, alpha=up).addmm_(y.T, g, alpha=down)
        for bias, positive, negative in ((b, x, y), (c, h, g)):
            if momentum:
                bias.mul_(momentum)
            if len(x) == len(y):
                bias.add_((positive - negative).sum(0), alpha=up)
            else:
                bias.add_(positive.sum(0), alpha=up).add_(negative.sum(0), alpha=down)
        if momentum:
            w.add_(self.weights, alpha=-rate * decay)
            for parameter, speed in zip(self._parameters, self._speeds, strict=True):
                parameter.add_(speed)


def plain_torch(rows: Rows, work: Work, device: str = "cpu") -> Train:
    return PlainRBM(rows, work, device).train


def draw(probabilities: Tensor) -> Tensor:
    """On a CPU this is faster than `torch.bernoulli`."""
    return torch.rand_like(probabilities).lt_(probabilities)


def batches(rows: Tensor, size: int, epochs: int) -> Iterator[Tensor]:
    for _ in range(epochs):
        if size >= len(rows):
            yield rows
        else:
            for batch in torch.split(torch.randperm(len(rows), device=rows.device), size):
                yield rows.index_select(0, batch)


def _fused_sgd(parameters: list[Tensor], work: Work, *, maximize: bool) -> torch.optim.SGD:
    return torch.optim.SGD(
        parameters,
        work.learning_rate,
        work.momentum,
        weight_decay=work.weight_decay,
        maximize=maximize,
        fused=True,
    )


PEERS: dict[str, Peer] = {
    "scikit-learn": scikit_learn,
    "scikit-learn on CSR": partial(scikit_learn, sparse=True),
    "rbms": rbms,
    "learnergy": learnergy,
    "plain torch": plain_torch,
}
