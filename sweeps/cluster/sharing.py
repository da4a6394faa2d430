"""How the sweeps on one cluster learn what resources the others want, so that they can share."""

import contextlib
from typing import Any

import ray
from ray.util import list_named_actors

from sweeps.cluster.nodes import beside_the_driver
from sweeps.cluster.slots import Amounts

NAMESPACE = "rbm-sweep"
ANSWER_SECONDS = 2


class WantedResources:
    """The named actor in which a sweep publishes the resources that it could use."""

    def __init__(self) -> None:
        self._amounts: Amounts = {}

    def set(self, amounts: Amounts) -> None:
        self._amounts = amounts

    def get(self) -> Amounts:
        return self._amounts


class OtherSweeps:
    """Publishes what this sweep wants, and reads what the cluster's other sweeps want.

    This sweep's actor runs on the driver's node and ends with the driver, so a sweep that is
    killed stops counting.
    """

    def __init__(self, sweep_id: str) -> None:
        options = beside_the_driver() | {"name": sweep_id, "namespace": NAMESPACE}
        self._name = sweep_id
        self._own: Any = ray.remote(WantedResources).options(**options).remote()
        self._last_answers: dict[str, Amounts] = {}

    def exchange(self, wanted: Amounts) -> list[Amounts]:
        """Publish what this sweep wants, and return what each of the others last said it wants."""
        self._own.set.remote(wanted)
        listed: Any = list_named_actors(all_namespaces=True)
        names = {actor["name"] for actor in listed if actor["namespace"] == NAMESPACE}
        self._last_answers = {
            name: self._last_answers[name] for name in names & self._last_answers.keys()
        }
        for name in names - {self._name}:
            # A sweep that is just starting or ending may not answer.
            with contextlib.suppress(ValueError, ray.exceptions.RayError):
                actor: Any = ray.get_actor(name, NAMESPACE)
                self._last_answers[name] = ray.get(actor.get.remote(), timeout=ANSWER_SECONDS)
        return list(self._last_answers.values())

    def leave(self) -> None:
        ray.kill(self._own)
