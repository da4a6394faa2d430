"""What travels to a cluster: the config, its overrides and its local files, in one folder.

None of it is ever an argument, so no shell expands it, and no log or listing shows it.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rbm_core.errors import InputError
from sweeps.config.inputs import Input, inputs_of
from sweeps.config.loading import is_bare_data, load_config, load_document
from sweeps.config.yaml_text import dump_yaml, parse_yaml
from sweeps.folder.new_folder import default_name, new_sweep_id
from sweeps.folder.saved_models import model_file
from sweeps.planning.plan import name_of
from sweeps.planning.starter import WIDEST_SEARCH
from sweeps.storage.places import place_of
from sweeps.system.paths import is_uri

ORDER, INPUTS = "order.yaml", "inputs"
ON_THE_CLUSTER = "If it lies on the cluster, name it as file:///FOLDER/NAME."


@dataclass(frozen=True)
class Submission:
    job_id: str
    config: dict[str, Any] | None  # None where CONFIG is a data file
    overrides: list[str]
    inputs: dict[str, str]  # for keys of `data`: a URI, or a path below INPUTS
    tracking_uri: str | None
    out: str | None
    resume: bool = False

    @classmethod
    def read(cls, upload: Path) -> "Submission":
        return cls(**parse_yaml((upload / ORDER).read_bytes(), ORDER))


def home() -> Path:
    """Where a cluster's head keeps what must outlast a job."""
    return Path.home() / "rbm-sweep"


def kept_inputs(order: Submission) -> Path:
    return home() / INPUTS / order.job_id


def pack(
    source: str, overrides: Sequence[str], out: str | None, upload: Path, resume: bool = False
) -> Submission:
    """Bad keys and missing files are refused here, and the rest by the head."""
    is_bare = is_bare_data(source)
    config = load_config(source, overrides, WIDEST_SEARCH if is_bare else None)
    if resume and not out:
        raise InputError("--resume: it needs --out, the folder to start in or to go on with.")
    if out:
        place_of(out, "--out")
    plain_name = re.sub(r"[^A-Za-z0-9_-]+", "_", name_of(config)).strip("_-") or "sweep"
    order = Submission(
        default_name(plain_name, new_sweep_id()),
        None if is_bare else load_document(source),
        list(overrides),
        {each.key: _carry(each, upload / INPUTS) for each in inputs_of(config.data)},
        config.tracking.uri,
        out,
        resume,
    )
    (upload / ORDER).write_text(dump_yaml(asdict(order)), encoding="utf-8")
    return order


def _carry(each: Input, inputs: Path) -> str:
    if is_uri(each.name):
        return each.name
    path = Path(str(model_file(Path(each.name)))) if each.key == "through" else Path(each.name)
    if not (files := each.files_in(path)):
        problem = "has none of the files" if each.is_folder else "is not a file"
        raise InputError(f"data.{each.key}: {path} {problem}. {ON_THE_CLUSTER}")
    below = Path(each.key, path.resolve().name if path.is_dir() else path.name)
    for name in files:
        (inputs / below / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path / name, inputs / below / name)
    return str(below)
