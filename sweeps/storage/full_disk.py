"""Telling a lack of room from other faults of the storage."""

import errno
import re

CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
FIX = "Free some space, or move the sweep folder. What it already holds is whole."


def is_full_disk(error: BaseException | str) -> bool:
    """By its text, which is all that is left of a worker's error."""
    return any(int(code) in CODES for code in re.findall(r"\[Errno (\d+)\]", str(error)))
