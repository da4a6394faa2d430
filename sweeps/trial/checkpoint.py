"""A running trial's state in the sweep folder, and when to save it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import safetensors.torch
import torch
from torch import Tensor

from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.places import write_atomically

# Saving takes this share of a trial's time, unless that would put its saves outside these bounds.
SAVING_SHARE = 0.01
SHORTEST_SECONDS, LONGEST_SECONDS = 5.0, 30.0
STATE_VERSION = 1  # another release's state is passed over, and its trial starts again


class Checkpoint:
    def __init__(self, folder: SweepFolder, record: TrialRecord) -> None:
        self._place = folder.state(record.trial_id)
        owner = f"{STATE_VERSION} {record.identity}".encode()
        self._owner = torch.tensor(list(owner), dtype=torch.uint8, device="cpu")
        self._saved_at, self._cost = time.monotonic(), 0.0

    def load(self) -> dict[str, Tensor] | None:
        """None if there is no whole state of this trial, whose seed then gives the same again."""
        if not self._place.exists():
            return None
        try:
            state = safetensors.torch.load(self._place.read_bytes())
        except safetensors.SafetensorError:
            return None
        return state if "owner" in state and state.pop("owner").equal(self._owner) else None

    def is_due(self, before_a_wait: bool) -> bool:
        interval = 0 if before_a_wait else min(self._cost / SAVING_SHARE, LONGEST_SECONDS)
        return time.monotonic() - self._saved_at >= max(SHORTEST_SECONDS, interval)

    @contextmanager
    def saving(self, state: dict[str, Tensor]) -> Iterator[None]:
        """What the block saves beside the state counts towards the cost."""
        started = time.monotonic()
        try:
            write_atomically(self._place, safetensors.torch.save(state | {"owner": self._owner}))
            yield
        finally:
            self._saved_at = time.monotonic()
            self._cost = self._saved_at - started
