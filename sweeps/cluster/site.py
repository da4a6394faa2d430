"""Where a sweep runs: on a cluster, on the caller's own Ray, or on a Ray that is started here."""

import socket
import sys
from dataclasses import dataclass
from urllib.parse import urlsplit

from rbm_core.errors import InputError
from sweeps.cluster.slots import Amounts, request_on, why_no_node_fits
from sweeps.config.schema import Resources
from sweeps.system.cpu_allocation import allocated_cpus

CONNECT_SECONDS = 3


@dataclass(frozen=True)
class Site:
    """Where a sweep runs. With neither attribute, it uses the caller's own connection to Ray.

    Attributes:
        address: The cluster to join.
        machine: The resources of this machine, if Ray is to be started on it.
    """

    address: str | None = None
    machine: Amounts | None = None

    @classmethod
    def choose(cls, resources: Resources, address: str | None) -> "Site":
        """Raises `InputError` if the address doesn't answer, or no trial fits on this machine."""
        if address is not None:
            _check_address(address)
            return cls(address)
        return cls() if _is_connected() else cls(machine=this_machine(resources))


def this_machine(resources: Resources) -> Amounts:
    """Return this machine's CPUs and GPUs. Raises `InputError` if a trial needs more."""
    machine = {"CPU": allocated_cpus()}
    if resources.gpus != 0:
        import torch  # only here, so that the driver of a sweep on CPUs never loads it

        machine["GPU"] = torch.cuda.device_count()
    request = request_on(resources, [machine])
    if not request.slots_on(machine):
        raise InputError(why_no_node_fits(request, [machine], "on this machine"))
    return machine


def _check_address(address: str) -> None:
    """Refuse an address at which nothing listens. Ray would keep trying it for minutes."""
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
    """Whether the caller has connected to Ray, found without the slow import of Ray."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())
