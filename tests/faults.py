"""Something that happens just as a file is read."""

import errno
import itertools
from pathlib import Path


def input_output_error():
    raise OSError(errno.EIO, "Input/output error")


def before_reading(monkeypatch, file, act, skipping=0):
    """It acts once, when the file has been opened `skipping` times."""
    openings, really_open = itertools.count(), Path.open

    def open_path(path, *arguments, **options):
        if path == file and next(openings) == skipping:
            act()
        return really_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_path)
