"""How a command ends: its exit status, and the line on standard error that explains a fault."""

import io
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rbm_core.errors import InputError
from sweeps.storage import full_disk
from sweeps.system.credentials import without_evident_secrets
from sweeps.system.process_state import ENDING_SIGNALS

SUCCESS, FAILURE, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def print_error(message: object) -> None:
    """Print an error on standard error. `submit` recognises it by its start, "Error: "."""
    from sweeps.console.display import printable  # it loads pyarrow, which would slow `--help`

    print(f"Error: {printable(without_evident_secrets(str(message)))}", file=sys.stderr)


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Turn the errors that a user can fix into a message and an exit status, with no traceback."""
    # A scheduler's SIGTERM and a closed terminal get the same orderly end as Ctrl-C.
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) == signal.SIG_DFL:  # under nohup, a hang-up stays ignored
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may have no λ or ξ
    try:
        yield
    except InputError as error:
        print_error(error)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        print_error(f"{error}. {full_disk.FIX}" if full_disk.is_full_disk(error) else error)
        sys.exit(FAILURE)
