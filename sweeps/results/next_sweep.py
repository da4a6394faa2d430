"""The commands that advice ends with: a new sweep on the same rows, and its overrides."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rbm_core.data.published.built_in import BUILT_IN
from sweeps.config.loading import as_override
from sweeps.config.space import Range
from sweeps.console.display import command_line
from sweeps.planning.stored_config import as_started
from sweeps.results.facts import Facts


def with_changes(facts: Facts, changes: Sequence[str]) -> str:
    """The same sweep again, with these overrides."""
    narrows = any(change.startswith("trial.") for change in changes)
    opens_anew = any(change.startswith("search.start=") for change in changes)
    if facts.config.search.start and narrows and not opens_anew:
        changes = [*changes, "search.start=[]"]  # its points may lie outside the new search
    verb = facts.manifest.get("command", "run")
    return command_line(verb, facts.folder.config if is_local(facts) else "sweep.yaml", *changes)


def is_local(facts: Facts) -> bool:
    """A config on S3 can't be run where it is."""
    return isinstance(facts.folder.path, Path)


def from_starter(facts: Facts, objective: str) -> str:
    """A sweep of the same rows with no config, so that it gets the starter."""
    config, overrides = facts.config, []
    if objective != ("validation_error" if facts.manifest.get("classifier") else "log_likelihood"):
        overrides.append(f"search.objective={objective}")
    if facts.manifest["measured_rows"] == "train":
        overrides.append("stop.rows=train")
    if config.tracking.uri:
        overrides.append(as_override("tracking.uri", config.tracking.uri))
    source = config.data.source
    # `run` would take a built-in set's name for its ready sweep. `init` says how to go on.
    verb = "init" if source in BUILT_IN else "run"
    return command_line(verb, source, *_data_overrides(facts), *overrides)


def inspection(facts: Facts) -> str:
    return command_line("inspect", facts.config.data.source, *_data_overrides(facts))


def rates_below(facts: Facts, rate: float) -> str | None:
    """An override that ends the search below this learning rate, if the winner is below it."""
    searched = facts.space.get("learning_rate")
    if not searched or not facts.best or facts.best.settings["learning_rate"] >= rate:
        return None
    if isinstance(searched, Range):
        high = max(facts.best.settings["learning_rate"], rate / 2)
        return as_override("trial.learning_rate.high", _within(searched, high))
    return as_override("trial.learning_rate", [each for each in searched if each < rate])


def opening(facts: Facts, moved: Mapping[str, Any]) -> list[str]:
    """The override that opens a search with the winner's settings, some of them `moved`.

    The winner follows as it was, so that the new sweep keeps what this one has found.
    """
    if not facts.best or facts.config.search.method in ("grid", "table"):
        return []
    settings = facts.best.settings
    point = {n: _within(facts.space[n], v) for n, v in settings.items() if n in facts.space}
    return [as_override("search.start", [point | dict(moved), point])]


def _within(searched: list[Any] | Range[Any], value: Any) -> Any:
    """A value from a range with fewer digits, and still in that range."""
    if not isinstance(searched, Range) or isinstance(value, int):
        return value
    return min(max(float(f"{value:.2g}"), searched.low), searched.high)


def _data(facts: Facts) -> dict[str, Any]:
    """The keys of the `data` section that differ from their defaults."""
    stored = as_started(facts.folder)["data"]
    changed = facts.config.data.model_dump(exclude_defaults=True)
    return {
        key: {part: stored[key][part] for part in value} if key == "split" else stored[key]
        for key, value in changed.items()
    }


def _data_overrides(facts: Facts) -> list[str]:
    return [as_override(f"data.{k}", v) for k, v in _data(facts).items() if k != "source"]
