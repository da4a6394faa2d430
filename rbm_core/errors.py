"""The one error that means "fix your input"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A config, a file or an argument can't be used. The message names the cause and the fix.

    It is a `ValueError`. The command line prints its message without a traceback, and exits with
    status 2.

    Example:
        >>> import sweeps
        >>> try:
        ...     sweeps.run("digits", {"search.trails": 8})
        ... except sweeps.InputError as error:
        ...     print(error)
        search.trails: ... Did you mean search.trials?
    """


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, offering the nearest known name. Empty if none is near."""
    nearest = difflib.get_close_matches(typed, list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""
