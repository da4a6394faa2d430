"""A step's second stage: the gradient from the `Stacks`, centring, the step and the average.

W's gradient never exists whole. Each block of its rows is made and used while it is in the cache,
and threads split the blocks.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from rbm_core.backends.kernels.arrays import Floats, flattened, shaped
from rbm_core.backends.kernels.compilation import allocating_routine, routine, stage
from rbm_core.backends.kernels.lanes import filled, load, multiply_add, plus, store
from rbm_core.backends.kernels.listing import list_nonzero
from rbm_core.backends.kernels.optimizers import NEGLIGIBLE, adam_direction, penalise
from rbm_core.backends.kernels.products import STRIP, Workspace, affine, listed_row
from rbm_core.backends.kernels.step import Layout, Stacks, Step, Sums, Views
from rbm_core.backends.kernels.team import Member, own_part
from rbm_core.backends.kernels.transposing import transpose
from rbm_core.backends.kernels.units import dot

# Centring keeps a separate sum for each group of W's rows, so that the order of the additions does
# not depend on how threads split the rows.
GROUP = 8
BLOCK = 14 * GROUP
NARROW = 16  # fewer hidden units than this leave vectors half empty
# The most rows in a stack, the fewest hidden units and the most terms a row, for `_is_thin`.
THIN_DEPTH, THIN_WIDTH, THIN_TERMS = 32, 4 * STRIP, 8
# Decay would shrink a weight that gets no gradient down to denormal numbers, which many CPUs handle
# slowly. So this much is added to every gradient.
TRACE = float32(1e-20)


class Block(NamedTuple):
    """One thread's scratch memory for a block of W's rows. The arrays are flat."""

    units: Floats  # their columns of the visible stack
    gradient: Floats  # with room for its transpose, if the hidden layer is narrow
    trace: Floats


class Move(NamedTuple):
    """The factors of one step."""

    share: float32  # of each row in the batch's mean
    rate: float32
    momentum: float32
    recency: float32  # the new parameters' share of the average


@allocating_routine
def new_block(stacks: Stacks) -> Block:
    rows, units = stacks.hidden.shape
    size = min(BLOCK, stacks.visible.shape[1])
    gradient = np.empty(size * units * (2 if units < NARROW else 1), float32)
    return Block(np.empty(size * rows, float32), gradient, np.full(max(units, size), TRACE))


@stage
def sum_biases(state: Views, step: Step, stacks: Stacks, layout: Layout, sums: Sums) -> None:
    n, given, used = layout
    sums.visible[:], sums.hidden[:] = 0, 0
    _add_rows(stacks.hidden[:used], float32(1), sums.hidden)
    if used > given:
        _add_rows(stacks.visible[given:used], float32(1), sums.visible)
        for i in range(len(sums.visible)):  # once, since many roundings of one factor add up
            sums.visible[i] *= float32(-n / (used - given))
        _add_rows(stacks.visible[:n], float32(1), sums.visible)
    if step.centered:
        offset = state.hidden_offset
        for j in range(len(offset)):
            offset[j] *= float32(1) - step.offset_rate
        _add_rows(stacks.means[:n], step.offset_rate / float32(n), offset)


@stage
def move_weights(
    state: Views,
    step: Step,
    move: Move,
    visible: Floats,
    hidden: Floats,
    sums: Sums,
    member: Member,
    block: Block,
    space: Workspace,
) -> None:
    weights, velocity = flattened(state.model[0]), flattened(state.velocity[0])
    average, width = flattened(state.average[0]), hidden.shape[1]
    # Unless the gradient is rewritten first, decay costs least as part of the step.
    is_rewritten = step.centered or step.adam.is_used or step.l1 > 0
    decay = float32(0) if is_rewritten else step.decay
    first_group, last_group = own_part(len(sums.centring), member)
    end = min(GROUP * last_group, visible.shape[1])
    for first in range(GROUP * first_group, end, BLOCK):
        count = min(BLOCK, end - first)
        units = shaped(block.units, count, len(visible))
        is_narrow = width < min(count, NARROW) and count == visible.shape[1]
        if not is_narrow:
            transpose(visible, first, count, block.units)
        size = 1 if _is_thin(units, hidden, space) else count
        for top in range(0, count, size):
            gradient = block.gradient[: size * width]
            if is_narrow:
                _turned_product(visible, hidden, block, space)
            elif size == count:
                affine(units, hidden, False, block.trace, shaped(gradient, count, width), space)
            elif space.counts[top] or is_rewritten:
                listed_row(units, top, hidden, block.trace, gradient, space)
            else:
                gradient = block.trace
            if is_rewritten:
                _rewrite(state, step, move.share, gradient, first + top, sums)
            low, high = (first + top) * width, (first + top + size) * width
            ascend(weights[low:high], velocity[low:high], average[low:high], gradient, move, decay)


@stage
def _turned_product(visible: Floats, hidden: Floats, block: Block, space: Workspace) -> None:
    """All of W's gradient, as (hiddenᵀ · visible)ᵀ. With few hidden units, this order is faster."""
    (depth, count), width = visible.shape, hidden.shape[1]
    turned = shaped(block.gradient[count * width :], width, count)
    transpose(hidden, 0, width, block.units)
    affine(shaped(block.units, width, depth), visible, False, block.trace, turned, space)
    transpose(turned, 0, count, block.gradient)


@stage
def _is_thin(units: Floats, hidden: Floats, space: Workspace) -> bool:
    """Whether the batch is so small and sparse that W's rows are best updated one at a time.

    Many visible units are then off in every row, and their gradient needs no product at all.
    """
    count, depth = units.shape
    if depth > THIN_DEPTH or hidden.shape[1] < THIN_WIDTH:
        return False
    return bool(list_nonzero(units, 0, depth, space.places, space.counts) < THIN_TERMS * count)


@stage
def move_biases(state: Views, step: Step, move: Move, sums: Sums) -> None:
    """Step both biases. Weight decay does not apply to them."""
    if step.adam.is_used:
        adam_direction(sums.hidden, state.velocity[2], state.mean_square[2], move.share, step.adam)
    if step.centered:
        _add_rows(sums.centring, float32(-1), sums.hidden)
    ascend(state.model[1], state.velocity[1], state.average[1], sums.visible, move, float32(0))
    ascend(state.model[2], state.velocity[2], state.average[2], sums.hidden, move, float32(0))


@routine
def _rewrite(
    state: Views, step: Step, share: float32, gradient: Floats, first: int, sums: Sums
) -> None:
    """Turn the gradient of some of W's rows, and of their visible biases, into a step's direction.

    It adds the penalties, and then does as `rbm_core.training.loop.direction`.
    """
    width = len(sums.hidden)
    last = first + len(gradient) // width
    low, high, decay = first * width, last * width, step.decay / share
    if step.l1 > 0 or not step.centered:
        penalise(gradient, flattened(state.model[0])[low:high], decay, step.l1 / share)
        decay = float32(0)
    if step.centered:
        _as_centred_gradient(state, gradient, first, decay, sums)
    if step.adam.is_used:
        means, squares = flattened(state.velocity[0]), flattened(state.mean_square[0])
        adam_direction(gradient, means[low:high], squares[low:high], share, step.adam)
        means, squares = state.velocity[1][first:last], state.mean_square[1][first:last]
        adam_direction(sums.visible[first:last], means, squares, share, step.adam)
    if step.centered:
        _as_plain_step(state, gradient, first, sums)


@routine
def _as_centred_gradient(
    state: Views, gradient: Floats, first: int, decay: float32, sums: Sums
) -> None:
    """Subtract decay·W, and then do as `rbm_core.training.contrastive.as_centred_gradient`."""
    by_hidden, hidden_offset = sums.hidden, state.hidden_offset
    rows = gradient.reshape(-1, len(by_hidden))
    for i in range(first, first + len(rows)):
        row, weights = rows[i - first], state.model[0][i]
        offset, slope = state.visible_offset[i], sums.visible[i]
        for j in range(len(row)):
            row[j] -= decay * weights[j] + offset * by_hidden[j] + slope * hidden_offset[j]


@routine
def _as_plain_step(state: Views, direction: Floats, first: int, sums: Sums) -> None:
    """As `rbm_core.training.contrastive.as_plain_step`. `move_biases` finishes it."""
    rows = direction.reshape(-1, len(sums.hidden))
    for i in range(first, first + len(rows)):
        row, taken, offset = rows[i - first], sums.centring[i // GROUP], state.visible_offset[i]
        if i % GROUP == 0:
            taken[:] = 0
        for j in range(len(row)):
            taken[j] += offset * row[j]
        sums.visible[i] -= dot(row, state.hidden_offset)


@routine
def ascend(
    parameter: Floats, velocity: Floats, average: Floats, total: Floats, move: Move, decay: float32
) -> None:
    """Step `parameter` along `total`, the gradient summed over the batch, and move its average."""
    share, rate, momentum, recency = move
    pull, shrink = rate * share, rate * decay
    if momentum:
        for i in range(len(parameter)):
            speed = momentum * velocity[i] + (pull * total[i] - shrink * parameter[i])
            velocity[i] = speed = float32(0) if abs(speed) < NEGLIGIBLE else speed
            parameter[i] += speed
    else:
        for i in range(len(parameter)):
            parameter[i] += pull * total[i] - shrink * parameter[i]
    for i in range(len(average)):
        average[i] += recency * (parameter[i] - average[i])


@routine
def _add_rows(rows: Floats, factor: float32, total: Floats) -> None:
    (count, columns), eight = rows.shape, filled(float32(0), 8)
    by_hand = columns - columns % 8 if columns < 32 else 0  # LLVM's loop needs a longer row
    for j in range(0, by_hand, 8):
        a = b = c = d = eight  # four sums, which don't wait for each other
        for i in range(0, count - 3, 4):
            at = i * columns + j
            a, b = plus(a, load(rows, at, eight)), plus(b, load(rows, at + columns, eight))
            c = plus(c, load(rows, at + 2 * columns, eight))
            d = plus(d, load(rows, at + 3 * columns, eight))
        for i in range(count - count % 4, count):
            a = plus(a, load(rows, i * columns + j, eight))
        whole = plus(plus(a, b), plus(c, d))
        store(total, j, multiply_add(factor, whole, load(total, j, eight)))
    for i in range(count if by_hand < columns else 0):
        for j in range(uint64(by_hand), uint64(columns)):
            total[j] += factor * rows[i, j]
