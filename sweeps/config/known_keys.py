"""The config's keys as one flat list, for error messages, the JSON Schema and the manual."""

import json

from pydantic.fields import FieldInfo

from sweeps.config.schema import Config
from sweeps.config.space import Section


def fields_by_key(section: type[Section] = Config, prefix: str = "") -> dict[str, FieldInfo]:
    """Return the field of every dotted key. A section is listed too, before its own keys."""
    fields = {}
    for name, field in section.model_fields.items():
        key = prefix + (field.alias or name)
        fields[key] = field
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            fields |= fields_by_key(field.annotation, f"{key}.")
    return fields


def meaning_and_default(field: FieldInfo) -> tuple[str, str | None]:
    """Return a key's description and its default, in Markdown. A required key's default is None."""
    meaning, _, stated_default = (field.description or "").partition(" Default: ")
    if stated_default:
        return meaning, stated_default.removesuffix(".")
    if field.is_required():
        return meaning, None
    default = field.get_default(call_default_factory=True)
    return meaning, f"`{default if isinstance(default, str) else json.dumps(default)}`"
