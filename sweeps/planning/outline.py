"""What a sweep is about to try, and for how long, in a few lines for the user."""

from typing import Any

from sweeps.config.space import Range
from sweeps.console.display import duration_text, setting_text, setting_title
from sweeps.planning.plan import Plan

MOST_LISTED = 6  # of a list's values


def outline(plan: Plan) -> list[str]:
    settings, search = plan.config.trial.settings(), plan.config.search
    searched = [f"{setting_title(name)} {_values(settings[name])}" for name in plan.searched]
    lines = [f"Searching: {'; '.join(searched)}."] if searched else []
    limits = [f"{plan.trials:,} trial{'s' * (plan.trials != 1)}"] if plan.trials else []
    limits += [f"{duration_text(search.max_time)} of search"] if search.max_time else []
    budget = f"Budget: {' or '.join(limits)}{', whichever ends first' * (len(limits) > 1)}."
    if plan.has_default_budget:
        budget += " search.max_time or search.trials sets another."
    if plan.start:
        origin = "that are known to be good" if search.start is None else "from search.start"
        budget += f" It opens with settings {origin}."
    if search.prune:
        budget += " Hopeless trials are pruned."
    return [*lines, budget]


def _values(setting: list[Any] | Range[Any]) -> str:
    if isinstance(setting, Range):
        return f"{setting_text(setting.low)} to {setting_text(setting.high)}"
    if len(setting) > MOST_LISTED:
        return f"one of {len(setting):,} values"
    *others, last = map(setting_text, setting)
    return f"{', '.join(others)} or {last}" if others else last
