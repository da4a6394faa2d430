"""A length of time as people write it: 5400, 90m, 1h30m or 1:30:00."""

import re
from typing import Any

UNITS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
UNITS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
UNITS |= {f"{name}s": seconds for name, seconds in UNITS.items() if len(name) > 1}
PART = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+) *")
CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")  # as Slurm has it


def seconds_of(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    text = given.strip().lower()
    if clock := CLOCK.fullmatch(text):
        return sum(int(n or 0) * UNITS[u] for n, u in zip(clock.groups(), "dhms", strict=True))
    parts = PART.findall(text)
    if parts and not PART.sub("", text) and all(unit in UNITS for _, unit in parts):
        return sum(float(count) * UNITS[unit] for count, unit in parts)
    if text.isdecimal():
        return int(text)
    raise ValueError(f"{given!r} is no length of time. Give seconds, or 90m, 1h30m or 1:30:00.")
