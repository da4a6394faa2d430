"""One process at a time writes a sweep folder."""

import _thread
import errno
import fcntl
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rbm_core.errors import InputError
from sweeps.storage.places import Place, write_atomically

logger = logging.getLogger(__name__)

LOCK, LEASE = ".lock", ".lease"
RENEW_SECONDS, LAPSE_SECONDS, LOOK_SECONDS = 5.0, 20.0, 1.0
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


_lost: set[Place] = set()


def is_lost(folder: Place) -> bool:
    return folder in _lost


@contextmanager
def held(folder: Place, say: Callable[[str], None] = logger.warning) -> Iterator[None]:
    """By a lock, which ends with its process. Where there are none, as on S3, by a lease."""
    holder = f"process {os.getpid()} on {socket.gethostname()}"
    _lost.discard(folder)
    with ExitStack() as stack:
        if not (isinstance(folder, Path) and stack.enter_context(_locked(folder, holder))):
            stack.enter_context(_leased(folder, holder, say))
        yield


@contextmanager
def _locked(folder: Path, holder: str) -> Iterator[bool]:
    path = folder / LOCK
    while True:
        with path.open("a+b", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.seek(0)
                raise _in_use(folder, file.read()) from None
            except OSError as error:
                if error.errno not in NO_LOCKS:
                    raise
                path.unlink(missing_ok=True)
                break
            if not _is_at(path, file.fileno()):  # its last holder has just removed it
                continue
            with suppress(OSError):  # on a full disk, the lock holds without the name
                file.truncate(0)
                file.write(holder.encode())
            try:
                yield True
            finally:
                path.unlink(missing_ok=True)
            return
    yield False


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


@contextmanager
def _leased(folder: Place, holder: str, say: Callable[[str], None]) -> Iterator[None]:
    """A lease lapses once it stops changing, so no two clocks have to agree."""
    place, own = folder / LEASE, f"{holder}\n{secrets.token_hex(8)}\n".encode()
    if earlier := _read(place):
        say(f"Watching for up to {LAPSE_SECONDS:g} s whether {_holder(earlier)} still runs.")
        deadline = time.monotonic() + LAPSE_SECONDS
        while (now := _read(place)) and time.monotonic() < deadline:
            if now != earlier:
                raise _in_use(folder, now)
            time.sleep(LOOK_SECONDS)
    write_atomically(place, own)
    time.sleep(LOOK_SECONDS)  # of two that have just written, the later one stays
    if not (now := _read(place)).startswith(own):
        raise _in_use(folder, now)
    is_over = threading.Event()
    thread = threading.Thread(target=_renew, args=(place, own, is_over, say), daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        with suppress(OSError):
            if _read(place).startswith(own):
                place.unlink()


def _renew(place: Place, own: bytes, is_over: threading.Event, say: Callable[[str], None]) -> None:
    while not is_over.wait(RENEW_SECONDS):
        with suppress(OSError):  # the storage may come back
            if (now := _read(place)) and not now.startswith(own):
                say(f"Warning: {_holder(now)} has taken the folder over, so this one stops.")
                _lost.add(place.parent)
                _thread.interrupt_main()
                return
            write_atomically(place, own + secrets.token_hex(8).encode())


def _read(place: Place) -> bytes:
    try:
        return place.read_bytes()
    except FileNotFoundError:
        return b""


def _holder(content: bytes) -> str:
    return content.decode(errors="replace").partition("\n")[0] or "another process"


def _in_use(folder: Place, content: bytes) -> InputError:
    return InputError(
        f"{folder} is in use by {_holder(content)}. Wait for that to end, or stop it. "
        "`rbm-sweep results` can read the folder meanwhile."
    )
