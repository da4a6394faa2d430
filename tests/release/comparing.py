"""A later release may add keys. It may not drop one, or change its type or its value."""

import math

# Float32 sums round differently on another CPU.
TOLERANCE = {"rel_tol": 1e-4, "abs_tol": 1e-5}


def differences(then, now, types_only=False, place="answer"):
    """A line for each way in which `now` falls short of `then`."""
    if then is None and types_only:
        return []
    if type(now) is not type(then) and not (type(then) is float and type(now) is int):
        return [f"{place} was {then!r:.80}, and is {now!r:.80}"]
    if isinstance(then, list):
        if len(now) != len(then):
            return [f"{place} had {len(then)} items, and has {len(now)}"]
        then, now = dict(enumerate(then)), dict(enumerate(now))
    if isinstance(then, dict):
        lines = [f"{place}[{key!r}] is gone" for key in then if key not in now]
        for key in filter(now.__contains__, then):
            lines += differences(then[key], now[key], types_only, f"{place}[{key!r}]")
        return lines
    is_same = math.isclose(then, now, **TOLERANCE) if isinstance(then, float) else then == now
    return [] if types_only or is_same else [f"{place} was {then!r:.80}, and is {now!r:.80}"]
