"""Where the work after the search is done: on Ray's workers, or in this process."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

from sweeps.trial.job import Job

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(Protocol):
    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterable[Result]:
        """Call `task(job, item, *common)` for each item. The results come in any order."""


@dataclass(frozen=True)
class ThisProcess:
    """Runs the tasks one by one, in the calling process."""

    job: Job

    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterable[Result]:
        return (task(self.job, item, *common) for item in items)


@dataclass
class OnDemand:
    """Starts workers only at the first task, since a resumed sweep may have none to run."""

    start: Callable[[], Workers]

    @cached_property
    def _started(self) -> Workers:
        return self.start()

    def map(self, task: Callable[..., Result], items: list[Item], *common: Any) -> Iterable[Result]:
        return self._started.map(task, items, *common)


@dataclass
class Attempt:
    has_failed: bool = False


@contextmanager
def failure_as_warning(what: str, warn: Callable[[str], None]) -> Iterator[Attempt]:
    """Turn an error in the block into a warning that starts with `what`, and note the failure.

    It guards the steps after the search, so that their failure doesn't fail a sweep whose trials
    are done.
    """
    attempt = Attempt()
    try:
        yield attempt
    except Exception as error:
        attempt.has_failed = True
        logger.exception(what)
        cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
        warn(f"{what} ({cause}). `rbm-sweep resume` tries again.")
