"""Independent random streams from one seed."""

import hashlib


def derive_seed(seed: int, *purpose: str | int) -> int:
    """A 48-bit seed for one purpose. It is the same on every machine, and survives JSON."""
    name = "/".join(str(part) for part in (seed, *purpose))
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=6).digest(), "big")


def replica_seed(seed: int, replica: int) -> int:
    """The first replica keeps the trial's own seed, so adding others doesn't change it."""
    return derive_seed(seed, "replica", replica) if replica else seed
