"""Files that grow, such as the log, in a place where nothing can be appended."""

import logging
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sweeps.storage.places import Place

logger = logging.getLogger(__name__)

UPLOAD_SECONDS = 15


@contextmanager
def appendable(place: Place) -> Iterator[Path]:
    """The file itself, or for S3 a local one, whose whole lines are sent up as it grows."""
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        path, is_closed = Path(scratch) / place.name, threading.Event()
        path.write_bytes(place.read_bytes() if place.exists() else b"")

        def follow() -> None:
            sent, is_last = -1, False
            while not is_last:
                is_last = is_closed.wait(UPLOAD_SECONDS)
                content = path.read_bytes()
                content = content[: content.rfind(b"\n") + 1]
                try:
                    if len(content) != sent:
                        place.write_bytes(content)
                        sent = len(content)
                except OSError as error:
                    logger.warning("%s could not be written: %s", place, error)

        thread = threading.Thread(target=follow, name=f"upload-{place.name}", daemon=True)
        thread.start()
        try:
            yield path
        finally:
            is_closed.set()
            thread.join()
