"""`search.start`: the settings that a search tries first, checked against its lists and ranges."""

from typing import Any

from pydantic import ValidationError

from rbm_core.data.dataset import Dataset
from rbm_core.errors import InputError, did_you_mean
from sweeps.config.messages import explain
from sweeps.config.schema import Config, Trial
from sweeps.config.space import Range, choices, is_searched
from sweeps.config.yaml_text import flow_yaml
from sweeps.planning.known_settings import good_settings


def start_points(config: Config, data: Dataset) -> list[dict[str, Any]]:
    """Return each entry's values for the searched settings, in those settings' own types."""
    search, settings = config.search, config.trial.settings()
    runs_every_point = search.method in ("grid", "table")
    if search.start is None:
        good = [] if runs_every_point else good_settings(data, choices(search.objective)[0])
        # The other settings of its point suit no other sampler.
        good = [p for p in good if p["sampler"] != "ptt" or "ptt" in choices(settings["sampler"])]
        nearest = [_nearest_in_search(point, settings) for point in good]
        return [point for n, point in enumerate(nearest) if point and point not in nearest[:n]]
    if search.start and runs_every_point:
        raise InputError(
            f"search.start: a {search.method} runs all its points, in a fixed order. "
            "Set search.start=[], or search.method=tpe."
        )
    points = []
    for number, entry in enumerate(search.start):
        key = f"search.start[{number}]"
        point = {name: _checked(key, name, value, settings) for name, value in entry.items()}
        points.append({name: v for name, v in point.items() if is_searched(settings[name])})
    return points


def _nearest_in_search(point: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Move each value to the nearest one that is searched, or leave it out if there is none."""
    if "sgd" not in choices(settings["optimizer"]):  # the known rates are SGD's
        point = {name: value for name, value in point.items() if name != "learning_rate"}
    nearest = {}
    for name, value in (point | {"optimizer": "sgd"}).items():
        setting = settings.get(name)
        if isinstance(setting, Range):
            rounded = type(setting.low)(value if isinstance(value, int) else float(f"{value:.2g}"))
            nearest[name] = min(max(rounded, setting.low), setting.high)
        elif isinstance(setting, list) and not isinstance(value, str):
            nearest[name] = min((abs(each - value), each) for each in setting)[1]
        elif isinstance(setting, list) and value in setting:
            nearest[name] = value
    return nearest


def _checked(key: str, name: str, given: Any, settings: dict[str, Any]) -> Any:
    if name not in settings:
        fix = did_you_mean(name, settings) or " Remove it."
        raise InputError(f"{key}.{name}: no trial of this sweep has such a setting.{fix}")
    try:
        value = Trial.model_validate({name: given}).model_dump()[name]
    except ValidationError as error:
        raise InputError(f"{key}.{explain(error)}") from None
    if value is None or isinstance(value, list | dict):
        raise InputError(f"{key}.{name}: give one value, or leave it out to have it searched.")
    setting = settings[name]
    if isinstance(setting, Range):
        if setting.low <= value <= setting.high:
            return value
        allowed = f"runs from {setting.low:g} to {setting.high:g}"
    elif value in choices(setting):
        return value
    else:
        allowed = f"is {flow_yaml(setting)}"
    raise InputError(
        f"{key}.{name}: {flow_yaml(value)} is outside the search, in which trial.{name} {allowed}. "
        f"Change the value, or widen trial.{name}."
    )
