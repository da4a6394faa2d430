"""Reword pydantic's errors as sentences that name the key and the fix."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from rbm_core.errors import did_you_mean
from sweeps.config.known_keys import fields_by_key
from sweeps.config.space import FORM_TAGS, Range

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
# For a column, which is an index or a name, pydantic adds these to the location of an error.
UNION_MEMBERS = ("int", "str")


def explain(error: ValidationError) -> str:
    """Return one line for each faulty key, as `key: what is wrong, and how to fix it`."""
    sentences = {_key(fault): _sentence(fault) for fault in error.errors()}
    return "\n".join(f"{key}: {sentence}" for key, sentence in sentences.items())


def _key(fault: ErrorDetails) -> str:
    """Return the location of an error as the user would write it, such as `trial.k[1]`."""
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
    """Return a hint for an unknown key: the key that was probably meant, or else the valid ones."""
    section, _, name = key.rpartition(".")
    if in_range:
        return f"{did_you_mean(name, Range.model_fields)} A range has low, high and log."
    if name in OTHER_NAMES:
        return f" Did you mean {OTHER_NAMES[name]}?"
    for known in fields_by_key():
        if known.rpartition(".")[2] == name:  # the right name, in the wrong section
            return f" Did you mean {known}?"
    prefix = f"{section}." if section else ""
    if nearest := did_you_mean(name.lower(), _names_under(section)):
        return nearest.replace("mean ", f"mean {prefix}")
    return _keys_under(section)


def _names_under(section: str) -> list[str]:
    pairs = (key.rpartition(".") for key in fields_by_key())
    return [name for parent, _, name in pairs if parent == section]


def _keys_under(section: str) -> str:
    names = _names_under(section)
    return f" The keys there are {', '.join(names)}." if names else ""
