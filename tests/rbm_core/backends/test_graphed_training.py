"""Replayed training equals eager training: with a stand-in for graphs, and on a GPU if there is."""

import gc
import math
import weakref
from dataclasses import replace

import pytest
import torch

from rbm_core.backends import cuda_graph, graphed_training
from rbm_core.backends.backend import torch_backend
from rbm_core.fitting.fit import Fit
from rbm_core.measures import ais_walk
from rbm_core.peak import PeakRule
from rbm_core.settings import Training, Watching
from rbm_core.training import loop
from rbm_core.training.loop import TrainingRows
from rbm_core.training.pair_table import PairTable
from rbm_core.training.state import initial_state
from tests.builders import (
    chains_at,
    clustered_dataset,
    needs_gpu,
    random_ladder,
    random_model,
    random_rows,
)
from tests.recorded_graphs import RecordedGraph, StaysOnDevice, stand_in_for_cuda

PLAIN = Training(5, 0.1, 8)
RICH = replace(PLAIN, weight_decay=0.01, momentum=0.5, lambda_=0.7, centered=True, averaging=9)
SETTINGS = {
    "plain": PLAIN,
    "term alone": replace(RICH, lambda_=math.inf),
    "probabilities": replace(RICH, sampler="pcd", chains=3, last_visible="probabilities"),
    "one short batch": replace(RICH, batch_size=50),
    "no short batch": replace(RICH, batch_size=7),
    "adam": replace(RICH, optimizer="adam", l1=0.01, sampler="fpcd"),
    "ptt": replace(RICH, sampler="ptt"),
    "schedule": replace(RICH, schedule="inverse", schedule_updates=3),
} | {
    name: replace(RICH, sampler=name, gibbs_steps=2, temperatures=3)
    for name in ("cd", "pcd", "fpcd", "pt", "rdm")
}
every_setting = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
DATA = clustered_dataset()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch, caplog):
    if request.param == "cpu":
        stand_in_for_cuda(monkeypatch)
    yield request.param
    assert not caplog.get_records("call"), "a fall back to eager training would pass any comparison"


@pytest.fixture
def captured(monkeypatch):
    """Weak references to the graphs made so far."""
    graphs, capture = [], cuda_graph.capture

    def noting(*arguments):
        graphs.append(weakref.ref(graph := capture(*arguments)))
        return graph

    monkeypatch.setattr(cuda_graph, "capture", noting)
    return graphs


def rows_for(settings, device, seed=0, shape=(21, 6)):
    is_grey = settings != PLAIN
    values = random_rows(*shape, seed, is_grey).to(torch.float32 if is_grey else torch.uint8)
    neighbours = torch.randint(
        shape[0], (shape[0], 3), generator=torch.Generator().manual_seed(seed)
    )
    return TrainingRows(values.to(device), PairTable.of_table(neighbours.to(device)), is_grey)


def two_states(rows, settings):
    return [initial_state(rows.values, settings, 0) for _ in range(2)]


def assert_same(first, second):
    torch.testing.assert_close(first.tensors(), second.tensors(), rtol=0, atol=0)


def graphed_trainer(state, rows, settings):
    trainer = graphed_training.Trainer(state, rows, settings, 7)
    return lambda epochs, batches=loop.ALL_BATCHES: trainer(epochs, batches)


def fit_on(device, trainer, settings):
    backend = torch_backend(device)._replace(trainer=trainer)
    return Fit(DATA, settings, Watching(3, PeakRule(patience=None, max_epochs=6)), 3, backend)


def test_only_a_gpu_gets_graphs():
    assert torch_backend("cuda").trainer is graphed_training.Trainer
    assert torch_backend("cpu").trainer is loop.trainer


@every_setting
def test_replays_equal_eager_training_however_they_are_cut(device, settings, captured):
    rows = rows_for(settings, device)
    eager, graphed = two_states(rows, settings)
    loop.train_epochs(eager, rows, settings, 7, range(12))
    train = graphed_trainer(graphed, rows, settings)
    train(range(1), range(1))
    train(range(1), range(1, 9))
    train(range(1, 12))
    assert_same(graphed, eager)
    assert len(captured) == (2 if settings.batch_size == 8 else 1)


@pytest.mark.parametrize("pairs", ["nearest", "all", "hard"])
def test_a_restored_fit_with_changing_pairs_equals_an_eager_one(device, pairs, captured):
    settings = replace(RICH, batch_size=32, k=2, pairs=pairs, pairs_every=2, replicas=2)
    eager = fit_on(device, loop.trainer, settings)
    first, second = (fit_on(device, graphed_training.Trainer, settings) for _ in range(2))
    for _ in range(5):
        first.advance(4)
    second.restore(first.state())
    del first
    for fit in (eager, second):
        while not fit.verdict.reason:
            fit.advance(5)
    for ours, expected in zip(second.replicas, eager.replicas, strict=True):
        assert_same(ours, expected)
    assert len(captured) == 2 * 2 * 2  # fits, replicas and sizes of batch


def test_graphs_end_with_their_fit_and_need_no_garbage_collection(device, captured):
    fit = fit_on(device, graphed_training.Trainer, replace(RICH, batch_size=32, k=2))
    fit.advance()
    fit.advance()
    assert [graph() is not None for graph in captured] == [True, True]
    gc.disable()
    try:
        del fit
        assert [graph() for graph in captured] == [None, None]
    finally:
        gc.enable()


def wait_for_the_device(monkeypatch):
    gradient = loop.gradient

    def waiting(state, *arguments):
        state.hidden_offset.add_(1).sum().item()
        return gradient(state, *arguments)

    monkeypatch.setattr(loop, "gradient", waiting)


def lose_the_last_operation(monkeypatch):
    replay = RecordedGraph.replay

    def faulty(graph):
        graph.calls.pop()
        replay(graph)

    monkeypatch.setattr(RecordedGraph, "replay", faulty)


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("cpu", wait_for_the_device),
        ("cpu", lose_the_last_operation),
        pytest.param("cuda", wait_for_the_device, marks=needs_gpu),
    ],
)
def test_a_failed_or_wrong_graph_gives_one_warning_and_the_same_results(
    place, fault, monkeypatch, caplog
):
    if place == "cpu":
        stand_in_for_cuda(monkeypatch)
    fault(monkeypatch)
    rows = rows_for(RICH, place)
    eager, graphed = two_states(rows, RICH)
    loop.train_epochs(eager, rows, RICH, 7, range(2))
    train = graphed_trainer(graphed, rows, RICH)
    for epoch in range(2):
        train(range(epoch, epoch + 1))
    assert_same(graphed, eager)
    assert ["without CUDA graphs" in message for message in caplog.messages] == [True]
    assert gc.isenabled()
    assert place == "cpu" or torch.cuda.current_stream() == torch.cuda.default_stream()


@every_setting
def test_an_epoch_stays_on_the_device(settings, monkeypatch, caplog):
    stand_in_for_cuda(monkeypatch)
    rows = rows_for(settings, "cpu")
    state = initial_state(rows.values, settings, 0)
    train = graphed_trainer(state, rows, settings)
    train(range(0))
    with StaysOnDevice():
        loop.train_epochs(state, rows, settings, 7, range(1))
        train(range(1))
    assert not caplog.records, "it fell back to eager training"


@every_setting
def test_an_update_needs_no_value_and_no_tensor_of_the_hosts(settings):
    # A tensor on `meta` has no values to read or copy, and can't be mixed with the CPU's.
    rows = rows_for(settings, "meta")
    state = initial_state(rows.values, settings, 0)
    batch = torch.arange(8, device="meta")
    loop.update(state, rows, batch, 1, settings, lambda shape: torch.rand(shape, device="meta"))


def test_ais_stays_on_the_device():
    walk = random_model(6, 5), random_ladder(6, 5), chains_at(random_rows(8, 6), 5)
    with StaysOnDevice():
        ais_walk.walk_chains(*walk, [0, 0.5, 1], 0)


@pytest.mark.parametrize("leave", [float, torch.nonzero, lambda x: x[x > 0], lambda x: x.new([1])])
def test_leaving_the_device_is_noticed(leave):
    x = torch.ones(1)
    with pytest.raises(RuntimeError, match="does not stay"), StaysOnDevice():
        leave(x)


@pytest.mark.parametrize("sampler", ["cd", "pcd"])
def test_a_plain_step_has_few_operations(sampler, monkeypatch):
    stand_in_for_cuda(monkeypatch)
    rows, settings = rows_for(PLAIN, "cpu"), replace(PLAIN, sampler=sampler)
    update = graphed_training.GraphedUpdate(
        initial_state(rows.values, settings, 0), rows, 8, settings
    )
    names = [operation.overloadpacket.__name__ for operation, *_ in update._graph.calls]
    assert sum("mm" in name for name in names) == 5
    assert len([name for name in names if "empty" not in name]) <= 22


@needs_gpu
@every_setting
def test_an_epoch_never_waits_for_the_gpu(settings, caplog):
    rows = rows_for(settings, "cuda")
    state = initial_state(rows.values, settings, 0)
    train = graphed_trainer(state, rows, settings)
    train(range(0))
    torch.cuda.set_sync_debug_mode("error")
    try:
        train(range(2))
        loop.train_epochs(state, rows, settings, 7, range(2))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not caplog.messages


@needs_gpu
def test_a_large_graph_outlives_others_and_gpu_memory_stays_flat(caplog):
    settings = replace(RICH, hidden_units=500, batch_size=100)
    rows = rows_for(settings, "cuda", shape=(1050, 784))
    (eager, lasting), reserved = two_states(rows, settings), []
    train = graphed_trainer(lasting, rows, settings)
    for trial in range(8):
        state = initial_state(rows.values, settings, trial)
        graphed_trainer(state, rows, settings)(range(1))
        train(range(trial, trial + 1))
        del state
        reserved.append(torch.cuda.memory_reserved())
    loop.train_epochs(eager, rows, settings, 7, range(8))
    assert_same(lasting, eager)
    assert max(reserved[4:]) <= max(reserved[:4])
    assert not caplog.messages
