"""Progress of one long computation, on standard error: a bar in a terminal, and lines in a log."""

import time
from typing import Self

from rich.progress import Progress, TaskID

from sweeps.console.display import plain_console, printable

LOG_LINE_SECONDS = 10


class ProgressMeter:
    """A context manager that shows a bar for each title that is passed to `show`."""

    def __init__(self) -> None:
        self._console = plain_console(stderr=True)
        self._bars = Progress(
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        self._console.print(printable(line))

    def show(self, title: str, share: float) -> None:
        """Report that `share`, from 0 to 1, of the work named `title` is done."""
        is_new = title not in self._tasks
        if is_new:
            self._tasks[title] = self._bars.add_task(title, total=1)
        self._bars.update(self._tasks[title], completed=share)
        is_due = is_new or time.monotonic() - self._last_line > LOG_LINE_SECONDS
        if is_due and not self._console.is_terminal:
            self.say(f"{title}: {share:.0%}")
