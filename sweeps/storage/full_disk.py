"""Telling a lack of room from other faults of the storage."""

import errno

CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FIX = "Free some space, or move the sweep folder. What it already holds is whole."


class FullDiskError(OSError):
    """A full disk, reported in a message of our own, which has no `errno`."""


def is_full_disk(error: BaseException) -> bool:
    """Whether a write failed for lack of space, or at a quota or a limit on a file's size."""
    if isinstance(error, FullDiskError):
        return True
    return isinstance(error, OSError) and error.errno in CODES
