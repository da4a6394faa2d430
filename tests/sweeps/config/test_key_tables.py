import re
from pathlib import Path

from sweeps.config.key_tables import with_current_tables
from sweeps.config.known_keys import fields_by_key

PAGE = (Path(__file__).parents[3] / "docs/reference/config.md").read_text("utf-8")


def test_the_tables_are_current():
    assert with_current_tables(PAGE) == PAGE, "run `make schema`"


def test_every_key_has_one_row():
    keys = list(fields_by_key())
    leaves = [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]
    rows = re.findall(r"^\| `([\w.]+)` \|", PAGE, re.MULTILINE)
    assert sorted(rows) == sorted(leaves)


def test_a_table_is_rewritten_and_the_prose_is_kept():
    page = with_current_tables("Before\n<!-- keys: stop -->\nstale\n<!-- end -->\nAfter")
    lines = page.splitlines()
    assert (lines[0], lines[-1]) == ("Before", "After")
    assert "stale" not in lines
    assert "| `stop.max_epochs` | `2000` | The most epochs" in page
    assert "| `stop.every` | `auto` | The number of epochs" in page
