"""`rbm-sweep init`: a data file's starter config, with comments, as a file to edit."""

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.config.inputs import FILE_KEYS
from sweeps.config.loading import SCHEMA_FILE, validated
from sweeps.config.yaml_text import flow_yaml
from sweeps.folder.new_folder import safe_name
from sweeps.planning.plan import Plan, plan_of
from sweeps.planning.starter import starter_for
from sweeps.system.credentials import without_credentials
from sweeps.system.paths import typed_path

# Hints beside the values that are written. The editor shows each key's full description.
COMMENTS = {
    "data": "`rbm-sweep inspect` shows how this is read. Paths start from this file.",
    "data.label": "a column, one-hot columns as FIRST..LAST, a labels file, or none",
    "data.split": "shares or numbers of rows. `group: COLUMN` keeps groups together",
    "data.binarize": "for grey values: sample, threshold or none",
    "trial": "A number is fixed. A list or a range is searched.",
    "trial.lambda": "the weight of the Bhattacharyya term",
    "trial.k": "the rows of other classes that each row is paired with",
    "trial.sampler": "cd starts its chains at the data, pcd keeps them running, ptt tempers them",
    "trial.balanced": "gives each cluster its share of the probability, after training",
    "trial.gibbs_steps": "the n of CD-n",
    "trial.centered": "measures each unit from its mean",
    "trial.averaging": "the updates that a running average of the weights remembers",
    "stop": "A trial ends once its curve has peaked, and keeps the weights from the peak.",
    "stop.features": "watch the error of the features, in place of ξ",
    "stop.tolerance": "the least further gain worth training for, as a share of the gain so far",
    "stop.xi": "or complement, the paper's, or none, to train up to the cap",
    "stop.max_epochs": "a safety cap, or with `xi: none` the length of training",
    "search.objective": "validation_error, log_likelihood, fidelity, or a list of two",
    "search.trials": "`rbm-sweep resume` can raise this, and `max_time`, later",
    "search.max_time": "such as 90m. The search ends at this or at `trials`",
    "search.start": "open with settings that are known to be good, or list your own",
    "search.prune": "end a trial early once it can't catch up",
    "search.ais_steps": "the effort of each trial's estimate of its likelihood",
    "search.recheck": "the leaders whose likelihood gets a stronger estimate",
}
# The keys that are written out even where they have their defaults.
SHOWN = {
    "data": ("source", "label", "split", "binarize"),
    "trial": ("sampler", "gibbs_steps"),
    "stop": ("xi", "max_epochs"),
    "search": ("objective", "trials", "max_time"),
}


def write_config(data: str, overrides: Sequence[str], out: str | None) -> tuple[Path, str]:
    """Write the starter config of a data file, and return the new file's path and text.

    Args:
        data: The data file, or the name of a built-in set.
        overrides: Changes to the starter config, each as `KEY=VALUE`.
        out: The file to write, or None to name it after the sweep.
    """
    document, loaded, *_ = starter_for(data, overrides)
    plan = plan_of(validated(document), loaded, finds_pairs=False)
    path = typed_path(out or f"{safe_name(plan.name)}.yaml").absolute()
    # An empty file may be overwritten: `init > FILE` has the shell create one first.
    if path.exists() and (not path.is_file() or path.stat().st_size):
        raise InputError(f"--out: {path} exists, and is left as it is. Name a new file with --out.")
    text = "\n".join([*_preface(plan), *_lines(_document(document, plan, path.parent)), ""])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path, text


def _preface(plan: Plan) -> Iterator[str]:
    """Yield the opening comments: the schema for editors, and how the data was read."""
    data, classes = plan.data, plan.data.classes
    shape = f"{len(data.splits):,} rows of {data.raw.units:,} units"
    shape += f", in {len(classes)} classes." if classes else ", with no labels."
    yield f"# yaml-language-server: $schema={SCHEMA_FILE.as_uri()}"
    for note in (shape, *data.notes, *data.caveats):
        plain = "".join(c if c.isprintable() else "?" for c in note)
        yield from textwrap.wrap(plain, 100, initial_indent="# ", subsequent_indent="# ")


def _document(given: dict[str, Any], plan: Plan, folder: Path) -> dict[str, Any]:
    """Return the keys to write: those given and those of `SHOWN`, with paths from `folder`."""
    filled = plan.config.model_dump()
    sizes = {
        key: filled["data"]["split"][key] for key in ("valid", "test") if not filled["data"][key]
    }
    filled["data"]["split"] = sizes | {"seed": plan.config.data.split.seed}
    document: dict[str, Any] = {"name": plan.name, "seed": plan.config.seed} | given
    document["name"] = plan.name  # a name that was given has had any secrets removed
    for section, keys in SHOWN.items():
        own = given.get(section) or {}
        defaults = {key: filled[section][key] for key in keys}
        if section == "trial":  # the searched settings come first
            document[section] = own | {key: defaults[key] for key in keys if key not in own}
        else:
            document[section] = defaults | own
    data = document["data"]
    start = data.get("root") or folder
    for key in (*FILE_KEYS, "root", "through"):
        if isinstance(data.get(key), str):
            data[key] = _as_typed(data[key], Path(start if key in FILE_KEYS else folder))
    if uri := (document.get("tracking") or {}).get("uri"):
        document["tracking"] = {"uri": without_credentials(uri)}
    return document


def _as_typed(name: str, start: Path) -> str:
    """Return a path relative to `start` if it lies below that, and a URI without credentials."""
    if not name.startswith("/"):
        return without_credentials(name)
    if not Path(name).is_relative_to(start):
        return name
    relative = os.path.relpath(name, start)
    # A bare word could be taken for a built-in set, such as digits.
    return relative if re.search(r"[./]", relative) else f"./{relative}"


def _lines(document: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of YAML with their comments: the plain keys, and then the sections."""
    for section, value in sorted(document.items(), key=lambda item: isinstance(item[1], dict)):
        if not isinstance(value, dict) or section == "tags":
            yield f"{section}: {flow_yaml(value)}"
            continue
        yield ""
        if section in COMMENTS:
            yield f"# {COMMENTS[section]}"
        yield f"{section}:"
        for key, setting in value.items():
            comment = COMMENTS.get(f"{section}.{key}")
            yield f"  {key}: {flow_yaml(setting)}" + (f"  # {comment}" if comment else "")
