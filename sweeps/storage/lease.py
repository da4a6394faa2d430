"""Lets one process at a time write a sweep folder.

A local folder is held by an operating-system lock, which ends with its process. S3 and some network
file systems have no locks. There the folder is held by a lease: a file that its holder keeps
rewriting, and that another process may take over once it has stopped changing.
"""

import _thread
import errno
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rbm_core.errors import InputError
from sweeps.storage.places import Place, write_atomically

logger = logging.getLogger(__name__)

LOCK, LEASE = ".lock", ".lease"
RENEW_SECONDS = 5.0  # between two rewrites of a lease by its holder
LAPSE_SECONDS = 20.0  # a lease that stays unchanged for this long may be taken over
POLL_SECONDS = 1.0  # between two reads of another process's lease
NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


_lost: set[Place] = set()


def is_lost(folder: Place) -> bool:
    """Whether another process took this folder's lease over while this one held it."""
    return folder in _lost


@contextmanager
def held(folder: Place, say: Callable[[str], None] = logger.warning) -> Iterator[None]:
    """Hold a folder for the length of the block, so that no other process writes it.

    Args:
        folder: A local folder that exists, or a prefix on S3.
        say: Tells the user about a wait for a lease, or about its loss. A loss also raises
            `KeyboardInterrupt` in the main thread.

    Raises:
        InputError: Another process holds the folder.
    """
    holder = f"process {os.getpid()} on {socket.gethostname()}"
    _lost.discard(folder)
    with ExitStack() as stack:
        is_locked = isinstance(folder, Path) and stack.enter_context(_locked(folder, holder))
        if not is_locked:
            stack.enter_context(_leased(folder, holder, say))
        yield


@contextmanager
def _locked(folder: Path, holder: str) -> Iterator[bool]:
    """Hold the folder's lock file. Yields False if the file system has no locks."""
    path = folder / LOCK

    def sign(descriptor: int) -> None:
        # The last holder may just have removed this file. filelock detects that by the count of
        # links, which NFS keeps above 0 for a file that is still open.
        if not _is_at(path, descriptor):
            raise _in_use(folder, _read(path))
        with suppress(OSError):  # on a full disk, the lock holds without the holder's name
            os.ftruncate(descriptor, 0)
            os.write(descriptor, holder.encode())

    # A soft lock is a marker file, which could outlive a process that is killed.
    lock = FileLock(path, blocking=False, fallback_to_soft=False, on_acquired=sign)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except Timeout:
            raise _in_use(folder, _read(path)) from None
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
            path.unlink(missing_ok=True)
        else:
            stack.callback(path.unlink, missing_ok=True)  # it runs while the lock is still held
        yield lock.is_locked


def _is_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


@contextmanager
def _leased(folder: Place, holder: str, say: Callable[[str], None]) -> Iterator[None]:
    """Hold the folder's lease. It lapses when it stops changing, so no clocks have to agree."""
    place, own = folder / LEASE, f"{holder}\n{secrets.token_hex(8)}\n".encode()
    if earlier := _read(place):
        say(f"Watching for up to {LAPSE_SECONDS:g} s whether {_holder(earlier)} still runs.")
        deadline = time.monotonic() + LAPSE_SECONDS
        while (current := _read(place)) and time.monotonic() < deadline:
            if current != earlier:
                raise _in_use(folder, current)
            time.sleep(POLL_SECONDS)
    write_atomically(place, own)
    time.sleep(POLL_SECONDS)  # if two processes have just written it, the later one wins
    current = _read(place)
    if not current.startswith(own):
        raise _in_use(folder, current)
    is_released = threading.Event()
    thread = threading.Thread(target=_renew, args=(place, own, is_released, say), daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_released.set()
        thread.join()
        with suppress(OSError):
            if _read(place).startswith(own):
                place.unlink()


def _renew(
    place: Place, own: bytes, is_released: threading.Event, say: Callable[[str], None]
) -> None:
    while not is_released.wait(RENEW_SECONDS):
        with suppress(OSError):  # the storage may come back
            current = _read(place)
            if current and not current.startswith(own):
                say(f"Warning: {_holder(current)} has taken the folder over, so this one stops.")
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
