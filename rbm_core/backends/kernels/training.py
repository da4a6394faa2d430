"""The training loop on the CPU. It makes the update of `rbm_core.training.loop`.

A step fills the batch's stacks (`batch`), and then moves the parameters (`ascent`). Threads share
both stages, and their number changes no result.

An epoch's key gives sub-stream 0 to the shuffle, and the next ones to its batches.
"""

import numpy as np
from numpy import float32, uint64

from rbm_core.backends.kernels import ascent
from rbm_core.backends.kernels.arrays import views
from rbm_core.backends.kernels.batch import fill_stacks
from rbm_core.backends.kernels.compilation import kernel, routine
from rbm_core.backends.kernels.elementwise import random_bits, split_key
from rbm_core.backends.kernels.optimizers import rate_factor
from rbm_core.backends.kernels.products import Workspace, new_workspace
from rbm_core.backends.kernels.step import (
    Adam,
    Data,
    Indices,
    Layout,
    Position,
    Stacks,
    Step,
    Sums,
    Views,
)
from rbm_core.backends.kernels.team import Member, alone, meet, run_as_team, team_size
from rbm_core.backends.kernels.trading import BLOCKS_DRAWN, Trading, trade
from rbm_core.settings import ADAM_BETA2, ADAM_EPSILON, SCHEDULE_POWERS, Training, term_weights
from rbm_core.training import loop
from rbm_core.training.loop import TrainingRows
from rbm_core.training.state import State

SAMPLERS = ("cd", "pcd", "ptt")
ROWS_PER_THREAD = 12  # of a batch. Each thread reads all of W, however few its rows


def trainer(state: State, rows: TrainingRows, settings: Training, seed: int) -> loop.Train:
    """As `rbm_core.training.loop.trainer`, which takes over for the rarer samplers."""
    if settings.sampler not in SAMPLERS:
        return loop.trainer(state, rows, settings, seed)
    if settings.lambda_ and not len(rows.pair_table.pool):
        raise ValueError("λ > 0 needs at least one neighbour for each row")
    step = _step(settings, len(rows.values), rows.sampled)
    data = Data(rows.values.contiguous().numpy(), *(part.numpy() for part in rows.pair_table))
    arrays = Views(
        views(state.model),
        views(state.velocity),
        views(state.mean_square),
        views(state.average),
        state.chains.numpy(),
        state.visible_offset.numpy(),
        state.hidden_offset.numpy(),
    )
    bound = arrays, data, step, uint64(seed), *_shared(arrays, step), _trading(state)
    work = step.batch_size * state.model.weights.numel()
    most_threads = max(1, step.batch_size // ROWS_PER_THREAD)
    train_alone = alone(_train, *bound)

    def train(epochs: range, batches: range) -> None:
        spans = (epochs.start, epochs.stop), (batches.start, batches.stop)
        if (size := min(team_size(work), most_threads)) == 1:
            train_alone(*spans)
        else:
            run_as_team(size, _train, *bound, *spans)

    return train


def _step(settings: Training, rows: int, is_sampled: bool) -> Step:
    likelihood_weight, term_weight = term_weights(settings.lambda_)
    is_adam = settings.optimizer == "adam"
    with np.errstate(over="ignore"):  # an absurd setting becomes inf, and the trial diverges
        return Step(
            float32(settings.learning_rate),
            float32(0 if is_adam else settings.momentum),
            float32(settings.weight_decay),
            float32(settings.l1),
            Adam(is_adam, settings.adam_beta1, ADAM_BETA2, float32(ADAM_EPSILON)),
            SCHEDULE_POWERS[settings.schedule],
            settings.schedule_updates,
            float32(likelihood_weight),
            float32(term_weight),
            settings.gibbs_steps,
            min(settings.batch_size, rows),
            settings.averaging,
            is_sampled,
            settings.last_visible == "probabilities",
            settings.centered,
            float32(loop.OFFSET_RATE),
            loop.LONGEST_MEMORY,
        )


def _shared(state: Views, step: Step) -> tuple[Stacks, Sums]:
    (visible, hidden), size = state.model[0].shape, step.batch_size
    chains, groups = len(state.chains) or size, -(-visible // ascent.GROUP)
    rows = 2 * size + chains
    stacks = (rows, visible), (rows, hidden), (size, hidden), (chains * step.probabilities, visible)
    return (
        Stacks(*(np.empty(shape, float32) for shape in stacks)),
        Sums(*(np.empty(shape, float32) for shape in ([visible], [hidden], [groups, hidden]))),
    )


def _trading(state: State) -> Trading | None:
    """None for the other samplers, whose kernel is then compiled without the trade."""
    if not len(state.reservoir.states):
        return None
    (chains, hidden), visible = state.chains.shape, len(state.visible_offset)
    room = (np.empty(shape, float32) for shape in ((chains, hidden), (chains, visible), chains))
    return Trading(views(state.frozen), *(tensor.numpy() for tensor in state.reservoir), *room)


@kernel
def _train(
    state: Views,
    data: Data,
    step: Step,
    seed: uint64,
    stacks: Stacks,
    sums: Sums,
    trading: Trading | None,
    epochs: tuple[int, int],
    part: tuple[int, int],
    member: Member,
) -> None:
    space, block = new_workspace(), ascent.new_block(stacks)
    order = np.arange(len(data.values))
    batches = -(-len(order) // step.batch_size)
    for epoch in range(epochs[0], epochs[1]):
        epoch_key = split_key(seed, epoch)
        if batches > 1:  # the order within a batch is of no account
            shuffle(order, split_key(epoch_key, 0))
        is_repeat = batches == 1 and not step.sampled and epoch > epochs[0]
        for index in range(part[0], min(part[1], batches)):
            number, key = epoch * batches + index + 1, split_key(epoch_key, 1 + index)
            draws, pace = 0, float32(1)
            if trading is not None:
                trade(state.model, state.chains, trading, key, member, space)
                draws, pace = BLOCKS_DRAWN, trading.pace[0]
            position = Position(index, number, key, draws, pace, is_repeat)
            if not _update(state, data, order, position, step, stacks, sums, member, block, space):
                return


@routine
def _update(
    state: Views,
    data: Data,
    order: Indices,
    position: Position,
    step: Step,
    stacks: Stacks,
    sums: Sums,
    member: Member,
    block: ascent.Block,
    space: Workspace,
) -> bool:
    """False means that the team has given up."""
    batch = order[position.batch * step.batch_size : (position.batch + 1) * step.batch_size]
    n, is_leader = len(batch), member.number == 0
    given = 2 * n if step.term_weight > 0 else n
    used = given + (len(state.chains) or n) if step.likelihood_weight > 0 else given
    layout = Layout(n, given, used)
    memory = min(step.averaging, step.longest_memory * position.update)
    rate = step.rate * position.pace
    if step.schedule_power or step.adam.is_used:
        rate *= rate_factor(position.update, step.schedule_power, step.schedule_updates, step.adam)
    move = ascent.Move(float32(1 / n), rate, step.momentum, float32(1 / max(1, memory)))

    fill_stacks(state, data, batch, step, position, stacks, layout, member, space)
    if meet(member) and is_leader:
        ascent.sum_biases(state, step, stacks, layout, sums)
    if meet(member):
        visible, hidden = stacks.visible[:used], stacks.hidden[:used]
        ascent.move_weights(state, step, move, visible, hidden, sums, member, block, space)
    if meet(member) and is_leader:
        ascent.move_biases(state, step, move, sums)
    return meet(member)


@kernel
def shuffle(order: Indices, key: uint64) -> None:
    """Fill `order` with a random permutation, by the inside-out form of Fisher–Yates."""
    for i in range(len(order)):
        j = (uint64(random_bits(key, i)) * uint64(i + 1)) >> uint64(32)
        order[i] = order[j]
        order[j] = i
