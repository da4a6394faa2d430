"""Context managers that change something for the whole process, and restore it afterwards."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

from sweeps.system.credentials import without_credentials

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LIBRARY_LOGGERS = ("ray", "ray.tune", "ray.train", "mlflow", "alembic", "optuna", "sweeps")


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set these environment variables for the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def replaced(target: object, name: str, value: object) -> Iterator[None]:
    """Replace an attribute of a module or class for the block. The attribute must exist."""
    original = getattr(target, name)
    setattr(target, name, value)
    try:
        yield
    finally:
        setattr(target, name, original)


@contextmanager
def signal_handlers_kept(*, defer: bool) -> Iterator[None]:
    """Restore the handlers of `ENDING_SIGNALS` after the block, whatever it has installed.

    With `defer`, such a signal can't interrupt the block, and is raised again after it. Outside the
    main thread, which alone may set handlers, this does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in map(int, ENDING_SIGNALS)}
    arrived: list[int] = []
    is_over = False

    def put_off(number: int, frame: FrameType | None) -> None:
        handler = handlers[number]
        if is_over and callable(handler):  # an interrupt came before this one was restored
            handler(number, frame)
        else:
            arrived.append(number)

    try:
        for number, handler in handlers.items():
            if defer and callable(handler):
                signal.signal(number, put_off)
        yield
    finally:
        is_over = True
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


class _FormatterWithoutCredentials(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_credentials(super().format(record))


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """Drop a line that can't be written. On a full disk, each would print a traceback."""


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Send our log and the libraries' to a file, and not to the terminal.

    Import the libraries first, since they set up their own loggers as they are imported.
    """
    handler = _LogFile(path, encoding="utf-8")
    handler.setFormatter(
        _FormatterWithoutCredentials("%(asctime)s %(levelname)s %(name)s: %(message)s")
    )
    loggers = [logging.getLogger(name) for name in LIBRARY_LOGGERS]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    try:
        yield
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            if logger.handlers == [handler]:  # else its library has set it up meanwhile
                logger.handlers, logger.propagate = handlers, propagate
            logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()
