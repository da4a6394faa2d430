"""A quick, smooth stand-in for the error that a classifier would make on a model's features."""

from typing import NamedTuple

import torch
from torch import Tensor

from rbm_core.model.equations import Parameters, hidden_from_visible

NEIGHBOURS = 32
RIDGE = 0.1
SOFTNESS = 0.03  # the margin at which a row counts as 27% wrong. A perfect fit has a margin of 1
BLOCK_ROWS = 250  # judged at once, which bounds the memory


class LabelledRows(NamedTuple):
    values: Tensor
    labels: Tensor


def feature_error(model: Parameters, fitted: LabelledRows, judged: LabelledRows) -> float:
    """The error of local kernel ridge regression on P(h | x). A near miss counts as part of one.

    Each judged row gets its own fit, to its nearest fitted rows, with the SVM's kernel at γ = 1.
    That follows the SVM more closely than one fit to a subset does, which favours early epochs.
    A plain count of errors would jump with every row that crosses a boundary.
    """
    known, new = (hidden_from_visible(model, rows.values.float()) for rows in (fitted, judged))
    mean, scale = known.mean(0), known.var(0, correction=0).sum().sqrt().clamp(min=1e-12)
    known, new = known.sub_(mean).div_(scale), new.sub_(mean).div_(scale)
    classes = int(max(fitted.labels.max(), judged.labels.max())) + 1
    targets = torch.nn.functional.one_hot(fitted.labels, classes).to(known.dtype)
    shares, lengths = targets.mean(0), known.square().sum(1)
    batches = torch.split(new, BLOCK_ROWS)
    blocks = (_local_fit(rows, known, lengths, targets - shares) for rows in batches)
    scores, own = torch.cat(list(blocks)) + shares, judged.labels[:, None]
    margins = scores.gather(1, own)[:, 0] - scores.scatter(1, own, -torch.inf).amax(1)
    # Half an error is added, since further gains on classes that are already apart mean nothing.
    return (float(torch.sigmoid(-margins / SOFTNESS).sum()) + 0.5) / (len(margins) + 1)


def _local_fit(rows: Tensor, known: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
    """Each row's predicted targets. `lengths` holds the squared length of each known row."""
    closeness = torch.addmm(lengths, rows, known.T, beta=-1, alpha=2)
    closeness, nearest = closeness.topk(min(NEIGHBOURS, len(known)))
    to_row = (closeness - rows.square().sum(1, keepdim=True)).clamp_(max=0).exp_()
    near, own = known[nearest], lengths[nearest]
    gram = (2 * near @ near.mT - own[:, :, None] - own[:, None]).clamp_(max=0).exp_()
    gram.diagonal(dim1=1, dim2=2).add_(RIDGE)
    weights: Tensor = torch.linalg.solve(gram, to_row)
    return (weights[:, None] @ targets[nearest])[:, 0]
