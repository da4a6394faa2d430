"""Write the tables of keys in docs/reference/config.md from the fields' descriptions.

`make schema` runs this module. A table stands between `<!-- keys: NAME -->` and `<!-- end -->`.
NAME is a section, or `top` for the keys outside any section, or `conditional` for the trial
settings that only some samplers or pairs use. The rest of the page is written by hand.
"""

import re
import sys
from pathlib import Path

from pydantic.fields import FieldInfo

from rbm_core.settings import CONDITIONAL_SETTINGS
from sweeps.config.known_keys import fields_by_key, meaning_and_default

TABLE = re.compile(r"<!-- keys: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def with_current_tables(page: str) -> str:
    """Return the page with each of its marked tables written afresh."""
    return TABLE.sub(lambda match: _table(match[1]), page)


def _table(name: str) -> str:
    rows = [
        _row(key, field)
        for key, field in fields_by_key().items()
        if field.description and _table_of(key) == name  # a section has no description
    ]
    heading = ["| Key | Default | Meaning |", "|---|---|---|"]
    return "\n".join([f"<!-- keys: {name} -->", "", *heading, *rows, "", "<!-- end -->"])


def _table_of(key: str) -> str:
    section, _, setting = key.partition(".")
    if section == "trial" and setting in CONDITIONAL_SETTINGS:
        return "conditional"
    return section if setting else "top"


def _row(key: str, field: FieldInfo) -> str:
    meaning, default = meaning_and_default(field)
    return f"| `{key}` | {default or 'required'} | {meaning} |"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_tables(path.read_text("utf-8")), "utf-8")
