"""Turning a file's bytes into lines of text. Only Unicode encodings are read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from rbm_core.data.formats.compression import unpacked
from rbm_core.errors import InputError

MAX_LINE = 1 << 25  # in characters
ENCODING_SAMPLE_BYTES = 4096
# A byte-order mark or a pattern of zero bytes shows these. Any other text is read as UTF-8, so a
# legacy encoding, which could only be guessed, fails to decode and is refused.
ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
)


def text_preview(start: bytes) -> str:
    """Decode the start of a file of any kind, to see what it looks like. Bad bytes are skipped."""
    return start.decode(_encoding_of(start), "ignore")


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """Yield an iterator over a file's lines, without their line ends.

    The file may be compressed. Bytes that don't decode raise an `InputError` that names their line.
    """
    with unpacked(path) as stream:
        encoding = _encoding_of(stream.read(ENCODING_SAMPLE_BYTES))
    with unpacked(path) as stream:
        yield _lines(path, io.TextIOWrapper(stream, encoding, errors="surrogateescape"))


def _encoding_of(start: bytes) -> str:
    found = chardet.detect(
        start[:ENCODING_SAMPLE_BYTES], include_encodings=ENCODINGS, no_match_encoding="utf-8"
    )
    return found["encoding"] or "utf-8"  # None means binary content, which `_lines` refuses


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
    """Whether the line decoded cleanly. `surrogateescape` turns bad bytes into surrogates."""
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
