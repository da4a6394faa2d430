"""Saving a running trial's state in the sweep folder, and deciding when to do so."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import safetensors.torch
import torch
from torch import Tensor

from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.places import write_atomically

# Saves are spaced to take this share of a trial's time, with the interval kept within the bounds.
SAVING_SHARE = 0.01
SHORTEST_SECONDS, LONGEST_SECONDS = 5.0, 30.0
STATE_VERSION = 1  # a state of another version is ignored, and its trial starts again
STAMP_KEY = "owner"  # part of the stored format


class Checkpoint:
    """One trial's state file.

    The file is stamped with the state's version and the trial's seed and settings, so that no other
    trial resumes from it.
    """

    def __init__(self, folder: SweepFolder, record: TrialRecord) -> None:
        self._place = folder.state(record.trial_id)
        stamp = f"{STATE_VERSION} {record.identity}".encode()
        self._stamp = torch.tensor(list(stamp), dtype=torch.uint8, device="cpu")
        self._saved_at, self._saving_seconds = time.monotonic(), 0.0

    def load(self) -> dict[str, Tensor] | None:
        """The saved state, or None if it is missing, cut off or another trial's.

        Without one the trial starts again, and its seed leads it to the same result.
        """
        if not self._place.exists():
            return None
        try:
            state = safetensors.torch.load(self._place.read_bytes())
        except safetensors.SafetensorError:
            return None
        stamp = state.pop(STAMP_KEY, None)
        return state if stamp is not None and stamp.equal(self._stamp) else None

    def is_due(self, before_scoring: bool) -> bool:
        """Whether to save now. Scoring is one long step, so a save falls due sooner before it."""
        interval = (
            0 if before_scoring else min(self._saving_seconds / SAVING_SHARE, LONGEST_SECONDS)
        )
        return time.monotonic() - self._saved_at >= max(SHORTEST_SECONDS, interval)

    @contextmanager
    def saving(self, state: dict[str, Tensor]) -> Iterator[None]:
        """Save the state and then run the block, whose time also counts as time spent saving."""
        started = time.monotonic()
        try:
            write_atomically(self._place, safetensors.torch.save(state | {STAMP_KEY: self._stamp}))
            yield
        finally:
            self._saved_at = time.monotonic()
            self._saving_seconds = self._saved_at - started
