"""Makes tune_configs/schema.json, for editors. `make schema` runs it.

The types are pydantic's, and the descriptions come from the tables of docs/config.md.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from sweeps.config.schema import Config

AUTO, OFF = {"const": "auto"}, {"const": False}
# pydantic leaves limits under its own names where a validator comes before them.
KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
KEYWORDS |= {"oneOf": "anyOf", "min_length": "minLength", "max_length": "maxLength"}
ONE_COLUMN = {"type": ["integer", "string"]}
# What our own validators accept beyond the types.
SHARED_FORMS = {
    "data.range data.header data.transpose data.split.valid data.split.test trial.chains": AUTO,
    "stop.term stop.every search.assess resources.gpus resources.wait": AUTO,
    "data.binarize stop.xi tracking.uri": OFF,
    "data.drop data.scale data.one_hot": ONE_COLUMN,
    "classifier.c classifier.gamma name": {"type": "number"},
}
OTHER_FORMS: dict[str, list[Any]] = {
    **{key: [form] for keys, form in SHARED_FORMS.items() for key in keys.split()},
    "data.label": [OFF, {"type": "null"}],
    "trial.lambda": [
        {"const": "inf"},
        {"type": "array", "items": {"anyOf": [{"type": "number", "minimum": 0}, {"const": "inf"}]}},
    ],
    "search.max_time": [{"type": "string"}],
    "tags": [{"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}}],
}


def json_schema(manual: str) -> dict[str, Any]:
    schema, descriptions = Config.model_json_schema(), dict[str, str]()
    for keys, default, meaning in re.findall(
        r"^\| (`.*?) \| (.*?) ?\| ?(.*?) ?\|$", manual, re.MULTILINE
    ):
        plain = re.sub(
            r"\[([^]]*)\]\([^)]*\)", r"\1", f"{meaning}. Default: {default}" if default else meaning
        )
        descriptions |= dict.fromkeys(re.findall(r"`(.*?)`", keys), plain.removeprefix(". "))
    definitions = schema.pop("$defs")

    def inlined(node: Any, key: str) -> Any:
        if isinstance(node, list):
            return [inlined(each, key) for each in node]
        if not isinstance(node, dict):
            return node
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        own = {
            KEYWORDS.get(name, name): inlined(value, key)
            for name, value in node.items()
            if name not in ("title", "description", "properties")
        }
        for name, value in node.get("properties", {}).items():
            path = f"{key}.{name}".removeprefix(".")
            found = inlined(value, path)
            if "properties" in found and not key and name != "data":  # its keys may all be comments
                found["type"] = ["object", "null"]
            found = {"anyOf": [found, *OTHER_FORMS[path]]} if path in OTHER_FORMS else found
            about = {"description": descriptions[path]} if path in descriptions else {}
            own.setdefault("properties", {})[name] = about | found
        return own

    header = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "rbm-sweep config",
    }
    return header | dict(inlined(schema, ""))


if __name__ == "__main__":
    print(json.dumps(json_schema(Path(sys.argv[1]).read_text("utf-8")), indent=1))
