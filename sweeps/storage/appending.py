"""Appending to a file, such as the log, that may be on S3, where objects can't grow."""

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
    """Yield a local path to append to: the file itself, or a stand-in for an object on S3.

    The stand-in's complete lines are uploaded at intervals, and once more when the block ends.
    """
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="rbm-sweep-") as scratch:
        path, is_closed = Path(scratch) / place.name, threading.Event()
        path.write_bytes(place.read_bytes() if place.exists() else b"")

        def upload_until_closed() -> None:
            uploaded_bytes, is_last = -1, False
            while not is_last:
                is_last = is_closed.wait(UPLOAD_SECONDS)
                content = path.read_bytes()
                content = content[: content.rfind(b"\n") + 1]
                try:
                    if len(content) != uploaded_bytes:
                        place.write_bytes(content)
                        uploaded_bytes = len(content)
                except OSError as error:
                    logger.warning("%s could not be written: %s", place, error)

        thread = threading.Thread(
            target=upload_until_closed, name=f"upload-{place.name}", daemon=True
        )
        thread.start()
        try:
            yield path
        finally:
            is_closed.set()
            thread.join()
