"""Where a sweep runs: on a cluster, on the caller's own Ray, or on a Ray that is started here."""

import socket
import sys
from dataclasses import dataclass
from urllib.parse import urlsplit

from rbm_core.errors import InputError
from sweeps.cluster.slots import Amounts, request_on, unmet
from sweeps.config.schema import Resources
from sweeps.system.cpu_allocation import allocated_cpus

CONNECT_SECONDS = 3


@dataclass(frozen=True)
class Site:
    address: str | None = None
    machine: Amounts | None = None  # what this machine offers, if Ray is to be started on it

    @classmethod
    def choose(cls, resources: Resources, address: str | None) -> "Site":
        if address is not None:
            _check_address(address)
            return cls(address)
        return cls() if _is_connected() else cls(machine=this_machine(resources))


def this_machine(resources: Resources) -> Amounts:
    """What it offers, provided that a trial fits."""
    machine = {"CPU": allocated_cpus()}
    if resources.gpus != 0:
        import torch

        machine["GPU"] = torch.cuda.device_count()
    if not (request := request_on(resources, [machine])).slots_on(machine):
        raise InputError(unmet(request, [machine], "on this machine"))
    return machine


def _check_address(address: str) -> None:
    """Ray would keep trying a wrong address for minutes."""
    if address == "auto":
        return
    try:
        target = urlsplit(f"//{address}")
        if not target.hostname or not target.port:
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((target.hostname, target.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"--address: {address} can't be reached ({error}). Give the HOST:PORT of the cluster's "
            "head, or leave --address out to run on this machine."
        ) from None


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())
