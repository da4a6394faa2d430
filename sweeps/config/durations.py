"""A length of time as people write it: 5400, 90m, 1h30m or 1:30:00."""

import re
from typing import Any

SECONDS_IN = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
PART = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+) *")  # a number and its unit
CLOCK = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")  # Slurm's [DAYS-]HH:MM:SS


def seconds_of(given: Any) -> Any:
    """Return the seconds in a length of time. Anything but text is left for pydantic to check."""
    if not isinstance(given, str):
        return given
    text = given.strip().lower()
    if clock := CLOCK.fullmatch(text):
        days, hours, minutes, seconds = map(int, clock.groups(default="0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    parts = PART.findall(text)
    if parts and not PART.sub("", text) and all(unit in SECONDS_IN for _, unit in parts):
        return sum(float(count) * SECONDS_IN[unit] for count, unit in parts)
    if text.isdecimal():
        return int(text)
    raise ValueError(f"{given!r} is not a length of time. Give seconds, or 90m, 1h30m or 1:30:00.")
