"""Print the JSON Schema from which editors complete and check a config.

`make schema` stores it as tune_configs/schema.json. It is pydantic's schema of `Config`, widened by
the spellings that our own validators accept.
"""

import json
from typing import Any

from sweeps.config.known_keys import fields_by_key, meaning_and_default
from sweeps.config.schema import Config

# pydantic leaves a limit under its own name when a validator comes before it. Its `oneOf` would
# refuse a value that fits two forms.
RENAMED_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "oneOf": "anyOf",
}

AUTO = {"const": "auto"}
OFF = {"const": False}
INFINITY = {"const": "inf"}
NUMBER = {"type": "number"}
ONE_COLUMN = {"type": ["integer", "string"]}
# What our validators accept for a key, beyond its type.
OTHER_FORMS: dict[str, list[Any]] = {
    "name": [NUMBER],
    "tags": [{"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}],
    "data.split.valid": [AUTO],
    "data.split.test": [AUTO],
    "data.label": [OFF, {"type": "null"}],
    "data.drop": [ONE_COLUMN],
    "data.header": [AUTO],
    "data.transpose": [AUTO],
    "data.range": [AUTO],
    "data.scale": [ONE_COLUMN],
    "data.one_hot": [ONE_COLUMN],
    "data.binarize": [OFF],
    "trial.lambda": [
        INFINITY,
        {"type": "array", "items": {"anyOf": [{"type": "number", "minimum": 0}, INFINITY]}},
    ],
    "trial.chains": [AUTO],
    "stop.xi": [OFF],
    "stop.term": [AUTO],
    "stop.features": [AUTO],
    "stop.every": [AUTO],
    "stop.max_epochs": [AUTO],
    "search.max_time": [{"type": "string"}],
    "search.start": [AUTO],
    "search.prune": [AUTO],
    "search.assess": [AUTO],
    "classifier.c": [NUMBER],
    "classifier.gamma": [NUMBER],
    "resources.gpus": [AUTO],
    "resources.wait": [AUTO],
    "tracking.uri": [OFF],
}


def json_schema() -> dict[str, Any]:
    generated = Config.model_json_schema()
    definitions = generated.pop("$defs")
    schema = _inlined(generated, definitions)
    _complete(schema, "")
    for name, section in schema["properties"].items():
        # A section is null if its keys are all commented out. Only `data` has a required key.
        if "properties" in section and name != "data":
            section["type"] = ["object", "null"]
    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "rbm-sweep config",
    }
    return {**header, **schema}


def _inlined(node: Any, definitions: dict[str, Any]) -> Any:
    """Return a part of pydantic's schema with each `$ref` written out, and with no prose."""
    if isinstance(node, list):
        return [_inlined(each, definitions) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        node = definitions[node["$ref"].removeprefix("#/$defs/")]
    inlined = {
        RENAMED_KEYWORDS.get(keyword, keyword): _inlined(value, definitions)
        for keyword, value in node.items()
        if keyword not in ("title", "description", "properties")
    }
    if "properties" in node:
        inlined["properties"] = {
            name: _inlined(value, definitions) for name, value in node["properties"].items()
        }
    return inlined


def _complete(section: dict[str, Any], prefix: str) -> None:
    """Add its other forms, and its description with its default, to each key of a section."""
    fields = fields_by_key()
    for name, node in section["properties"].items():
        key = prefix + name
        if "properties" in node:
            _complete(node, f"{key}.")
            continue
        meaning, default = meaning_and_default(fields[key])
        description = f"{meaning} Default: {default}." if default else meaning
        forms = {"anyOf": [node, *OTHER_FORMS[key]]} if key in OTHER_FORMS else node
        section["properties"][name] = {"description": description, **forms}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
