"""A step's first stage: filling the batch's `Stacks`. Rows are independent, so threads split them.

Each block of random numbers has its own key, which is split off the batch's key. The blocks come in
the order in which the torch path asks for them, so that the two can be compared.
"""

import numpy as np
from numpy import float32, uint64

from rbm_core.backends.kernels.arrays import Arrays, Floats, flattened
from rbm_core.backends.kernels.compilation import routine, stage
from rbm_core.backends.kernels.elementwise import sigmoid, split_key, uniform
from rbm_core.backends.kernels.lanes import as_floats, filled, load, store
from rbm_core.backends.kernels.products import STRIP, Workspace, affine, row_by_row
from rbm_core.backends.kernels.step import Data, Indices, Layout, Position, Stacks, Step, Views
from rbm_core.backends.kernels.team import Member, own_part
from rbm_core.backends.kernels.units import activate, binarise, copy, sample


@stage
def fill_stacks(
    state: Views,
    data: Data,
    batch: Indices,
    step: Step,
    position: Position,
    stacks: Stacks,
    layout: Layout,
    member: Member,
    space: Workspace,
) -> None:
    (values, pool, runs), (visible, hidden, means, drawn) = data, stacks
    (weights, _, hidden_bias), (n, given, used) = state.model, layout
    first, last = own_part(n, member)
    x, h, key, draws = visible[first:last], hidden[first:last], position.key, position.draws
    if not position.is_repeat:
        for i in range(first, last):
            _copy_row(values, batch[i], visible, i)
    if step.sampled:
        binarise(x, split_key(key, draws), first)
        draws += 1
    affine(x, weights, False, hidden_bias, h, space)

    if step.term_weight > 0:
        choices, draws = split_key(key, draws), draws + 1
        for i in range(first, last):
            choice = int(np.float64(uniform(choices, i)) * runs[batch[i], 1])
            _copy_row(values, pool[runs[batch[i], 0] + choice], visible, n + i)
        partners, h_partners = visible[n + first : n + last], hidden[n + first : n + last]
        if step.sampled:
            binarise(partners, split_key(key, draws), first)
            draws += 1
        affine(partners, weights, False, hidden_bias, h_partners, space)
        _pair_derivatives(flattened(h), flattened(h_partners), flattened(means[first:last]), step)
    else:
        activate(h, float32(1))
        copy(h, means[first:last])

    if used > given:
        first, last = own_part(used - given, member)
        y, h = visible[given + first : given + last], hidden[given + first : given + last]
        kept = state.chains[first:last]
        if len(state.chains):
            copy(kept, h)
        else:
            copy(means[first:last], h)
            binarise(h, split_key(key, draws), first)
            draws += 1
        part = first, used - given
        _run_chains(state.model, step, key, draws, part, y, h, kept, drawn[first:last], space)
        activate(h, float32(-n / (used - given)))


@stage
def _run_chains(
    model: Arrays,
    step: Step,
    key: uint64,
    draws: int,
    part: tuple[int, int],  # the first of these chains, and the number of all
    x: Floats,
    h: Floats,
    kept: Floats,
    spare: Floats,
    space: Workspace,
) -> None:
    """Run the Gibbs chains that start at the hidden states in `h`.

    It leaves their last visible rows in `x`, those rows' hidden inputs in `h`, and in `kept` the
    hidden states from which PCD goes on.
    """
    (weights, _, hidden_bias), (first, chains) = model, part
    _visible_inputs(model, h, x, chains, space)
    for _ in range(step.gibbs_steps - 1):
        sample(x, split_key(key, draws), first)
        affine(x, weights, False, hidden_bias, h, space)
        sample(h, split_key(key, draws + 1), first)
        _visible_inputs(model, h, x, chains, space)
        draws += 2
    if not step.probabilities or len(kept):
        drawn = spare if step.probabilities else x
        if step.probabilities:
            copy(x, drawn)
        sample(drawn, split_key(key, draws), first)
        affine(drawn, weights, False, hidden_bias, h, space)
    if len(kept):
        copy(h, kept)
        sample(kept, split_key(key, draws + 1), first)
    if step.probabilities:
        activate(x, float32(1))
        affine(x, weights, False, hidden_bias, h, space)


@stage
def _visible_inputs(model: Arrays, h: Floats, x: Floats, chains: int, space: Workspace) -> None:
    if chains == 1 and h.shape[1] >= STRIP:
        row_by_row(h, model[0], model[1], x)
    else:
        affine(h, model[0], True, model[1], x, space)


@stage
def _copy_row(source: Floats, row: int, target: Floats, position: int) -> None:
    """Copy one row as floats. The source may hold bytes."""
    units, eight = source.shape[1], filled(float32(0), 8)
    for j in range(0, units - 7, 8):
        store(target, position * units + j, as_floats(load(source, row * units + j, eight)))
    for j in range(uint64(units - units % 8), uint64(units)):
        target[position, j] = source[row, j]


@routine
def _pair_derivatives(a: Floats, a_partners: Floats, means: Floats, step: Step) -> None:
    """Replace the pairs' hidden inputs by the objective's derivatives."""
    half_weight = step.term_weight * float32(0.5)
    for i in range(len(a)):
        own, partner = sigmoid(a[i]), sigmoid(a_partners[i])
        midpoint = sigmoid((a[i] + a_partners[i]) * float32(0.5))
        a[i] = step.likelihood_weight * own - half_weight * (midpoint - own)
        a_partners[i] = -half_weight * (midpoint - partner)
        means[i] = own
