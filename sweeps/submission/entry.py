"""What a submitted sweep runs on the head, in the temporary folder that Ray unpacked it to."""

import contextlib
import json
import os
import shutil
import socket
import sys
from pathlib import Path
from typing import NamedTuple

from sweeps import api
from sweeps.config.yaml_text import dump_yaml
from sweeps.console.exit_status import exit_statuses
from sweeps.driver.conclusion import print_conclusion
from sweeps.folder.mlflow_store import choose_store
from sweeps.folder.new_folder import DEFAULT_PARENT, PARENT_VARIABLE
from sweeps.submission.upload import HEAD_LINE, INPUTS, Submission, home, kept_inputs
from sweeps.system.paths import joined

JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


class RunArguments(NamedTuple):
    config: str
    overrides: list[str]
    out: str
    resume: bool


def run_arguments(upload: Path) -> RunArguments:
    """Copy the data to a place that outlasts the job, and return the arguments for `api.run`."""
    submission = Submission.read(upload)
    home().mkdir(exist_ok=True)
    kept = kept_inputs(submission)
    if (upload / INPUTS).exists():
        shutil.copytree(upload / INPUTS, kept, dirs_exist_ok=True)
    inputs = {key: joined(str(kept), name) for key, name in submission.inputs.items()}
    with contextlib.chdir(home()):
        store = choose_store(submission.tracking_uri)
    # A data.root that was not sent is a folder on the client, so it is unset.
    settings = {f"data.{key}": name for key, name in ({"root": None} | inputs).items()}
    settings["tracking.uri"] = store.uri if store else "none"
    if submission.config is None:
        config = inputs["source"]
    else:
        config = str(upload / "config.yaml")
        Path(config).write_text(dump_yaml(submission.config), encoding="utf-8")
    runs = joined(str(home()), os.environ.get(PARENT_VARIABLE) or str(DEFAULT_PARENT))
    out = joined(runs, submission.out or submission.job_id)
    on_the_head = [
        f"{key}={json.dumps(name, ensure_ascii=False)}" for key, name in settings.items()
    ]
    return RunArguments(config, [*submission.overrides, *on_the_head], out, submission.resume)


def _keep_upload_from_workers() -> None:
    """Stop each node from fetching the job's folder. The rows come through the object store."""
    job = json.loads(os.environ.get(JOB_VARIABLE, "{}"))
    os.environ[JOB_VARIABLE] = json.dumps(job | {"runtime_env": {}})


def main() -> None:
    print(f"{HEAD_LINE}{socket.gethostname()}. The paths below are its own.", flush=True)
    _keep_upload_from_workers()
    with exit_statuses():
        config, overrides, out, resume = run_arguments(Path.cwd())
        sweep = api.run(config, overrides, out=out, address="auto", resume=resume)
        sys.exit(print_conclusion(sweep))


if __name__ == "__main__":
    main()
