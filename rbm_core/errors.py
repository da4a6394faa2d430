"""The one error that means "fix your input"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A config, file or argument can't be used. The message names the cause and the fix."""


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
