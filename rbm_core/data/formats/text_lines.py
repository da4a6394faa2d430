"""A text file's lines, whatever its Unicode encoding and its line ends."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbm_core.data.formats.compression import unpacked
from rbm_core.errors import InputError

MAX_LINE = 1 << 25


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    with unpacked(path) as stream:
        encoding = json.detect_encoding(stream.read(4))
    with unpacked(path) as stream:
        yield _lines(path, io.TextIOWrapper(stream, encoding, errors="surrogateescape"))


def _lines(path: Path, text: io.TextIOWrapper) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), start=1):
        if len(line) == MAX_LINE:
            raise InputError(
                f"{path}, line {number} is past the limit of {MAX_LINE:,} characters. "
                "Give each case a line of its own."
            )
        if "\0" in line or not (line.isascii() or _is_unicode(line)):
            raise InputError(
                f"{path} is not Unicode text (line {number}). Save it as CSV in UTF-8."
            )
        yield line.rstrip("\n")


def _is_unicode(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
