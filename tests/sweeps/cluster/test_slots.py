import pytest
from hypothesis import given
from hypothesis import strategies as st

from rbm_core.errors import InputError
from sweeps.cluster.slots import TrialResources, fair_slots, request_on, why_no_node_fits
from sweeps.config.loading import load_config

PLAIN, WITH_GPUS = {"CPU": 16}, {"CPU": 8, "GPU": 2}


@pytest.mark.parametrize(
    ("cpus", "gpus", "slots"),
    [(1, 0, 8), (3, 0, 2), (9, 0, 0), (1, 0.4, 4), (1, 0.1, 8), (1, 1, 2)],
)
def test_slots_on_a_node(cpus, gpus, slots):
    assert TrialResources(cpus, gpus).slots_on(WITH_GPUS) == slots


@pytest.mark.parametrize(
    ("resources", "nodes", "gpus"),
    [
        ("{}", [WITH_GPUS], 0),
        ("{gpus: auto}", [PLAIN], 0),
        ("{gpus: auto}", [PLAIN, WITH_GPUS], 0.25),
        ("{gpus: auto, cpus: 12}", [PLAIN, WITH_GPUS], 0),
        ("{gpus: auto, device: cpu}", [WITH_GPUS], 0),
        ("{gpus: 0.5}", [PLAIN], 0.5),
    ],
)
def test_auto_takes_a_gpu_only_where_one_can_be_had(resources, nodes, gpus):
    config = load_config("digits", [f"resources={resources}"])
    assert request_on(config.resources, nodes).gpus == gpus


@pytest.mark.parametrize("resources", ["{device: cuda}", "{device: cpu, gpus: 1}", "{gpus: 1e-6}"])
def test_a_device_and_a_share_that_disagree_are_refused(resources):
    with pytest.raises(InputError, match=r"resources: .*Set"):
        load_config("digits", [f"resources={resources}"])


def test_the_reason_names_the_key_that_cannot_be_met():
    assert why_no_node_fits(TrialResources(1, 0.5), [PLAIN], "here").startswith(
        "resources.gpus: there is no GPU"
    )
    assert "the most here is 8 CPUs and 2 GPUs" in why_no_node_fits(
        TrialResources(12, 1), [PLAIN, WITH_GPUS], "here"
    )


@given(st.integers(1, 60), st.lists(st.integers(0, 60), max_size=5))
def test_a_share_is_what_dealing_slots_in_turn_gives(total, wishes):
    held = [0] * (len(wishes) + 1)
    while sum(held) < total:
        for sweep, wish in enumerate([total, *wishes]):
            held[sweep] += held[sweep] < wish and sum(held) < total
    others = [{"CPU": wish} for wish in wishes]
    assert fair_slots(TrialResources(1, 0), {"CPU": total}, others) == held[0]


@pytest.mark.parametrize(("gpus", "slots"), [(0.25, 16), (0.3, 12), (0.4, 8), (0.6, 4), (1, 4)])
def test_two_sweeps_halve_the_slots_of_shared_gpus(gpus, slots):
    request, total = TrialResources(1, gpus), {"CPU": 64, "GPU": 4}
    assert request.slots_on(total) == fair_slots(request, total, []) == slots
    assert fair_slots(request, total, [{"CPU": slots, "GPU": slots * gpus}]) == slots / 2


def test_a_sweep_on_the_gpus_leaves_the_other_cores_alone():
    total = {"CPU": 64, "GPU": 1}
    assert fair_slots(TrialResources(1, 0), total, [{"CPU": 4, "GPU": 1}]) == 60
    assert fair_slots(TrialResources(1, 0.25), total, [{"CPU": 64}]) == 4
