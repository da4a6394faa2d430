"""How the sweeps on one cluster learn of each other: each keeps a named actor with its wish."""

import contextlib
from typing import Any

import ray
from ray.util import list_named_actors
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sweeps.cluster.slots import Amounts

NAMESPACE = "rbm-sweep"
ANSWER_SECONDS = 2


class Wish:
    def __init__(self) -> None:
        self._amounts: Amounts = {}

    def set(self, amounts: Amounts) -> None:
        self._amounts = amounts

    def get(self) -> Amounts:
        return self._amounts


class Neighbours:
    """The actor lives beside its driver and ends with it, so no wish outlasts its sweep."""

    def __init__(self, sweep_id: str) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        options = {"name": sweep_id, "namespace": NAMESPACE, "scheduling_strategy": here}
        self._name = sweep_id
        self._own: Any = ray.remote(Wish).options(num_cpus=0, **options).remote()
        self._heard: dict[str, Amounts] = {}

    def exchange(self, wish: Amounts) -> list[Amounts]:
        """Tell this sweep's wish, and get those of the others."""
        self._own.set.remote(wish)
        listed: Any = list_named_actors(all_namespaces=True)
        names = {actor["name"] for actor in listed if actor["namespace"] == NAMESPACE}
        self._heard = {name: amounts for name, amounts in self._heard.items() if name in names}
        for name in names - {self._name}:
            with contextlib.suppress(ValueError, ray.exceptions.RayError):  # it starts, or ends
                actor: Any = ray.get_actor(name, NAMESPACE)
                self._heard[name] = ray.get(actor.get.remote(), timeout=ANSWER_SECONDS)
        return list(self._heard.values())

    def leave(self) -> None:
        ray.kill(self._own)
