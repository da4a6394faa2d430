"""Injecting a fault, or another process's write, just as a file is read."""

import errno
import itertools
from pathlib import Path


def input_output_error():
    raise OSError(errno.EIO, "Input/output error")


def before_reading(monkeypatch, file, act, skipping=0):
    """Call `act` once, as `file` is opened. The first `skipping` openings are left alone."""
    openings, really_open = itertools.count(), Path.open

    def open_path(path, *arguments, **options):
        if path == file and next(openings) == skipping:
            act()
        return really_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_path)
