"""What travels to a cluster: the config, its overrides and its local files, in one folder.

None of it is ever on a command line, so no shell expands it, and no log or listing shows it.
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

# Heads of other releases read these names, and the fields of `Submission`, so they must stay.
SUBMISSION_FILE, INPUTS = "order.yaml", "inputs"
HEAD_LINE = "Head: "  # starts a job's output, and shows that the head could import rbm-sweep
ON_THE_CLUSTER = "If it lies on the cluster, name it as file:///FOLDER/NAME."


@dataclass(frozen=True)
class Submission:
    """The sweep that the head is asked to run.

    Attributes:
        job_id: Names the job, and the sweep folder unless `out` is given.
        config: The keys of the config file. None where a data file was given in its place.
        overrides: The KEY=VALUE arguments, as they were typed.
        inputs: For each key of `data` that names a file or folder: a URI, or a path below INPUTS.
        tracking_uri: The config's `tracking.uri`, which the head resolves.
        out: The sweep folder, as it was typed.
        resume: Whether to go on with a sweep that is in that folder already.
    """

    job_id: str
    config: dict[str, Any] | None
    overrides: list[str]
    inputs: dict[str, str]
    tracking_uri: str | None
    out: str | None
    resume: bool = False

    @classmethod
    def read(cls, upload: Path) -> "Submission":
        return cls(**parse_yaml((upload / SUBMISSION_FILE).read_bytes(), SUBMISSION_FILE))


def home() -> Path:
    """Where a cluster's head keeps what must outlast a job."""
    return Path.home() / "rbm-sweep"


def kept_inputs(submission: Submission) -> Path:
    """Where the head keeps a job's data files, so that its sweep can be resumed."""
    return home() / INPUTS / submission.job_id


def pack(
    source: str, overrides: Sequence[str], out: str | None, upload: Path, resume: bool = False
) -> Submission:
    """Fill the empty folder `upload` with all that the head needs to run a sweep.

    The other arguments are those of `rbm-sweep submit`, whose CONFIG is `source`.

    Raises:
        InputError: A key is bad or a file is missing. Only the head reads the data and checks it.
    """
    is_bare = is_bare_data(source)
    config = load_config(source, overrides, WIDEST_SEARCH if is_bare else None)
    if resume and not out:
        raise InputError("--resume: it needs --out, the folder to start in or to go on with.")
    if out:
        place_of(out, "--out")  # refuses a URI that the head could not use either
    plain_name = re.sub(r"[^A-Za-z0-9_-]+", "_", name_of(config)).strip("_-") or "sweep"
    submission = Submission(
        job_id=default_name(plain_name, new_sweep_id()),
        config=None if is_bare else load_document(source),
        overrides=list(overrides),
        inputs={each.key: _copy_input(each, upload / INPUTS) for each in inputs_of(config.data)},
        tracking_uri=config.tracking.uri,
        out=out,
        resume=resume,
    )
    (upload / SUBMISSION_FILE).write_text(dump_yaml(asdict(submission)), encoding="utf-8")
    return submission


def _copy_input(each: Input, inputs: Path) -> str:
    """Copy a local file or folder into `inputs`, and return its path there. A URI is left as is."""
    if is_uri(each.name):
        return each.name
    path = Path(str(model_file(Path(each.name)))) if each.key == "through" else Path(each.name)
    files = each.files_in(path)
    if not files:
        problem = "has none of the files" if each.is_folder else "is not a file"
        raise InputError(f"data.{each.key}: {path} {problem}. {ON_THE_CLUSTER}")
    below = Path(each.key, path.resolve().name if path.is_dir() else path.name)
    for name in files:
        (inputs / below / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path / name, inputs / below / name)
    return str(below)
