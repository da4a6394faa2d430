"""Reading and writing JSON files, with a hidden spare copy of those that can't be rebuilt."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.storage.places import Place, write_atomically

logger = logging.getLogger(__name__)

_reported: set[Place] = set()  # the damaged files that the user has been warned of


class DamageError(InputError):
    """A file is cut off or gone, so it may be made again."""


class UnreadableError(InputError, OSError):
    """The storage failed to read a file. The file may be intact, so it must not be replaced.

    This is an `OSError` too, so that code which waits out an outage also waits this out.
    """


def write(place: Place, document: dict[str, Any], with_copy: bool = False) -> None:
    content = f"{json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)}\n".encode()
    if with_copy and isinstance(place, Path):  # an object on S3 is never cut off
        write_atomically(_copy_of(place), content)
    write_atomically(place, content)


def read(place: Place, fix: str) -> dict[str, Any]:
    """Read a JSON object, from the spare copy if the file itself is damaged.

    `fix` is the sentence that tells the user what to do if a `DamageError` is raised.
    """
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
    """Replace a damaged or missing file with its spare copy. Returns whether it did so."""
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
