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
from sweeps.submission.upload import INPUTS, Submission, home, kept_inputs
from sweeps.system.paths import joined

JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


class RunArguments(NamedTuple):
    config: str
    overrides: list[str]
    out: str
    resume: bool


def run_arguments(upload: Path) -> RunArguments:
    """The arguments for `api.run`, with every path in a place that outlasts the job."""
    order = Submission.read(upload)
    home().mkdir(exist_ok=True)
    if (upload / INPUTS).exists():
        shutil.copytree(upload / INPUTS, kept_inputs(order), dirs_exist_ok=True)
    inputs = {key: joined(str(kept_inputs(order)), name) for key, name in order.inputs.items()}
    with contextlib.chdir(home()):
        store = choose_store(order.tracking_uri)
    settings = {f"data.{key}": name for key, name in ({"root": None} | inputs).items()}
    settings["tracking.uri"] = store.uri if store else "none"
    if order.config is None:
        config = inputs["source"]
    else:
        config = str(upload / "config.yaml")
        Path(config).write_text(dump_yaml(order.config), encoding="utf-8")
    runs = joined(str(home()), os.environ.get(PARENT_VARIABLE) or str(DEFAULT_PARENT))
    out = joined(runs, order.out or order.job_id)
    settled = [f"{key}={json.dumps(name, ensure_ascii=False)}" for key, name in settings.items()]
    return RunArguments(config, [*order.overrides, *settled], out, order.resume)


def _keep_upload_from_workers() -> None:
    """Each node would fetch the job's folder, and the rows reach it through the object store."""
    job = json.loads(os.environ.get(JOB_VARIABLE, "{}"))
    os.environ[JOB_VARIABLE] = json.dumps(job | {"runtime_env": {}})


def main() -> None:
    print(f"Head: {socket.gethostname()}. The paths below are its own.", flush=True)
    _keep_upload_from_workers()
    with exit_statuses():
        config, overrides, out, resume = run_arguments(Path.cwd())
        sweep = api.run(config, overrides, out=out, address="auto", resume=resume)
        sys.exit(print_conclusion(sweep))


if __name__ == "__main__":
    main()
