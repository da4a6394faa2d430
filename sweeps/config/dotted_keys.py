"""Flatten a nested config into dotted keys, such as `search.trials`."""

from collections.abc import Iterator, Mapping
from typing import Any


def dotted_items(document: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of nested mappings with its dotted key, in the document's order.

    `{"search": {"trials": 8}}` yields `("search.trials", 8)`. A list counts as one value, and
    an empty mapping yields nothing.
    """
    for key, value in document.items():
        if isinstance(value, Mapping):
            yield from dotted_items(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
