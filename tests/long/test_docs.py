"""The commands and examples of the docs are run as they stand, on sweeps that are cut short."""

import contextlib
import re
import shlex
from pathlib import Path

import nbclient
import nbformat
import pytest
import typer.main
import yaml

from sweeps import api
from sweeps.cli import commands
from sweeps.config.loading import load_config
from sweeps.driver import resuming
from sweeps.tune.ray_connection import connected_to_ray
from tests.builders import labelled_frame

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHORT = ["stop.max_epochs=20", "stop.every=5", "search.ais_steps=100", "search.recheck=0"]
SHORT += ["trial.hidden_units=12"]
# These need a cluster, public data or minutes, and other tests run their like. They are parsed.
ELSEWHERE = re.compile(r"^(submit|jobs|reproduce|ui) ?|s3://|DATA/|mnist|\$SLURM|runs/layer")
NOT_OURS = re.compile(r"(make|docker|python|ray|export|source|RBM_SWEEP_FILES=|optuna-dashboard)")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    def short_plan(config, overrides, scope):
        is_table = "search.method=table" in overrides
        count = ["search.per_cell=1", "trial.k=3"] if is_table else ["search.trials=2"]
        return plan_sweep(config, [*overrides, *SHORT, *count], scope)

    plan_sweep, resized = api.plan_sweep, resuming.resized
    home = tmp_path_factory.mktemp("docs")
    with (
        contextlib.chdir(home),
        connected_to_ray(None, {"CPU": 1}),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(api, "plan_sweep", short_plan)
        patch.setattr(resuming, "resized", lambda plan, trials: resized(plan, min(trials, 8)))
        labelled_frame(150, 16).to_csv("mydata.csv", index=False)
        labelled_frame(30, 16, seed=1).to_csv("test.csv", index=False)
        Path("mine.yaml").write_text("data: {source: mydata.csv}")
        yield home


def run_line(line):
    words = shlex.split(line.removeprefix("exec "), comments=True)
    if not words or NOT_OURS.match(words[0]):
        return
    assert words[0] == "rbm-sweep", line
    command, arguments = typer.main.get_command(commands.app), words[1:]
    if ELSEWHERE.search(" ".join(arguments)):
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context("rbm-sweep", arguments)
    elif "--resume" in arguments:  # its folder is the README's, of another config
        assert not command.main(
            [a.replace("runs/mine", "runs/job") for a in arguments], standalone_mode=False
        )
    else:
        assert not command.main(arguments, standalone_mode=False), line


def test_each_page_in_turn(home):
    ran = []
    for page in PAGES:
        names = {}
        (home / "mydata.yaml").unlink(missing_ok=True)  # two pages show `init`
        for kind, text in BLOCK.findall(page.read_text()):
            if kind == "yaml":
                load_config(yaml.safe_load(text))
            elif kind == "sh":
                for line in text.splitlines():
                    run_line(line)
            elif page.name != "stacking.md":  # its own test checks the error that it prints
                exec(text, names)
            ran.append(kind)
    assert min(map(ran.count, ("sh", "python", "yaml"))) >= 2
    for made in ("runs/mine/report.html", "runs/tutorial/report.html"):
        assert (home / made).exists()


NOTEBOOK = """
import mlflow, numpy as np, sweeps
mlflow.set_tracking_uri({store!r})
rows = np.random.default_rng(0).random((60, 9)) < 0.3
with mlflow.start_run() as mine:
    small = {{"search.trials": 2, "trial.hidden_units": 12, "stop.max_epochs": 20}}
    sweep = sweeps.run(rows, small)
    assert mlflow.active_run() is mine
    after = mlflow.get_run(mine.info.run_id)
    assert (after.info.status, after.data.metrics) == ("RUNNING", {{}})
    assert after.outputs.model_outputs == []
assert mlflow.get_tracking_uri() == {store!r}
assert len(mlflow.search_runs(experiment_names=["rows"])) == 3
assert len(sweeps.resume(sweep.path).trials) == 2
sweep.best_model.transform(rows).shape
"""


def test_a_notebook_sweeps_an_array_and_keeps_its_own_mlflow_run(tmp_path, store_uri):
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(NOTEBOOK.format(store=store_uri))]
    )
    nbclient.NotebookClient(notebook, timeout=400).execute(cwd=tmp_path)
    assert notebook.cells[0].outputs[-1]["data"]["text/plain"] == "(60, 12)"
