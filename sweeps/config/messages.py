"""pydantic's errors, as sentences that name the key and the fix."""

from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rbm_core.errors import did_you_mean
from sweeps.config.schema import Config
from sweeps.config.space import FORM_TAGS, Range, Section

# What other tools call the same thing.
OTHER_NAMES = {
    "lr": "trial.learning_rate",
    "wd": "trial.weight_decay",
    "λ": "trial.lambda",
    "centred": "trial.centered",
    "n_components": "trial.hidden_units",
    "n_hidden": "trial.hidden_units",
    "epochs": "stop.max_epochs",
    "n_iter": "stop.max_epochs",
    "C": "classifier.c",
    "n_trials": "search.trials",
    "num_samples": "search.trials",
    "timeout": "search.max_time",
    "time_budget_s": "search.max_time",
}
UNION_MEMBERS = ("int", "str")


def explain(error: ValidationError) -> str:
    sentences = {_key(fault): _sentence(fault) for fault in error.errors()}
    return "\n".join(f"{key}: {sentence}" for key, sentence in sentences.items())


def known_keys(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        yield key
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from known_keys(field.annotation, f"{key}.")


def _key(fault: ErrorDetails) -> str:
    parts = [part for part in fault["loc"] if part not in FORM_TAGS]
    if fault["type"] in ("int_type", "string_type") and parts[-1] in UNION_MEMBERS:
        parts.pop()
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in parts).removeprefix(".")


def _sentence(fault: ErrorDetails) -> str:
    key, given = _key(fault), fault["input"]
    match fault["type"]:
        case "extra_forbidden":
            return "no such key." + _suggestion(key, in_range="<range>" in fault["loc"])
        case "missing" if key == "data.source":
            return (
                "this key is required. Give a data file's path, or a built-in name such as digits."
            )
        case "missing":
            return "this value is required. Add it."
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type" | "dict_type":
            return f"must hold keys of its own, not {_short(given)}.{_keys_under(key)}"
        case "too_short" | "string_too_short":
            return "can't be empty. Give a value, or remove the key."
        case "int_type" | "string_type" if fault["loc"][-1] in UNION_MEMBERS:
            return f"must be a column's name or index, not {_short(given)}."
    demand = fault["msg"].replace("Input should", "must").split(", unable to parse")[0]
    return f"{demand}, not {_short(given)}."


def _short(given: object) -> str:
    text = "null" if given is None else repr(given)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _suggestion(key: str, in_range: bool) -> str:
    section, _, name = key.rpartition(".")
    if in_range:
        return f"{did_you_mean(name, Range.model_fields)} A range has low, high and log."
    keys = list(known_keys())
    elsewhere = [known for known in keys if known.rpartition(".")[2] == name]
    if meant := OTHER_NAMES.get(name) or next(iter(elsewhere), None):
        return f" Did you mean {meant}?"
    prefix = f"{section}." if section else ""
    if nearest := did_you_mean(name.lower(), _names_under(section)):
        return nearest.replace("mean ", f"mean {prefix}")
    return _keys_under(section)


def _names_under(section: str) -> list[str]:
    pairs = (key.rpartition(".") for key in known_keys())
    return [name for parent, _, name in pairs if parent == section]


def _keys_under(section: str) -> str:
    names = _names_under(section)
    return f" The keys there are {', '.join(names)}." if names else ""
