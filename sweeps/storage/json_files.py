"""JSON files. One that nothing else could replace has a hidden copy, in case it is ever cut off."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.storage.places import Place, write_atomically

logger = logging.getLogger(__name__)

_reported: set[Place] = set()


class DamageError(InputError):
    """It is cut off or gone. Only then is it made again: one that can't be read may be whole."""


class UnreadableError(InputError, OSError):
    """The storage's fault, so whatever waits out an outage waits this out too."""


def write(place: Place, document: dict[str, Any], with_copy: bool = False) -> None:
    content = f"{json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()
    if with_copy and isinstance(place, Path):  # an object is whole or absent
        write_atomically(_copy_of(place), content)
    write_atomically(place, content)


def read(place: Place, fix: str) -> dict[str, Any]:
    try:
        return _parsed(place)
    except FileNotFoundError:
        raise DamageError(f"{place} is gone. {fix}") from None
    except OSError as error:
        raise UnreadableError(
            f"{place} can't be read ({error}). "
            "Check its permissions and that its storage is up, and try again."
        ) from None
    except (ValueError, TypeError) as error:
        fault = error
    with suppress(OSError, ValueError, TypeError):
        document = _parsed(_copy_of(place))
        if place not in _reported:
            logger.warning("Warning: %s is cut off or damaged, so its copy is used.", place)
        _reported.add(place)
        return document
    raise DamageError(f"{place} is cut off or damaged ({fault}). {fix}")


def restore(place: Place) -> bool:
    """Whether it was damaged or gone, and its copy has replaced it."""
    if not isinstance(place, Path) or _is_whole(place) or not _is_whole(_copy_of(place)):
        return False
    write_atomically(place, _copy_of(place).read_bytes())
    return True


def _parsed(place: Place) -> dict[str, Any]:
    return dict(json.loads(place.read_bytes()))


def _is_whole(place: Place) -> bool:
    try:
        _parsed(place)
    except (FileNotFoundError, ValueError, TypeError):
        return False
    return True


def _copy_of(place: Place) -> Place:
    return place.parent / f".{place.name}.copy"
