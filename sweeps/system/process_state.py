"""Process-wide settings that a sweep borrows, and gives back."""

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
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def signal_handlers_kept(*, defer: bool) -> Iterator[None]:
    """Put back the handlers that end a sweep. With `defer`, their signals wait until then."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers = {number: signal.getsignal(number) for number in map(int, ENDING_SIGNALS)}
    arrived: list[int] = []
    is_over = False

    def put_off(number: int, frame: FrameType | None) -> None:
        if is_over and callable(handler := handlers[number]):  # putting it back was interrupted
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


class _Discreet(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_credentials(super().format(record))


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk, each line would print a traceback."""


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Send the libraries' chatter to a file. Import them first, since that resets their loggers."""
    handler = _LogFile(path, encoding="utf-8")
    handler.setFormatter(_Discreet("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    loggers = [logging.getLogger(name) for name in LIBRARY_LOGGERS]
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    try:
        yield
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            if logger.handlers == [handler]:  # else its library has been imported since
                logger.handlers, logger.propagate = handlers, propagate
            logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()
