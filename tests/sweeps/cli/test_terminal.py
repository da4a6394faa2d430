import json
import re
from dataclasses import replace

import jsonschema
import pytest
import typer.main

from sweeps.cli import commands
from sweeps.config.json_schema import json_schema
from sweeps.config.known_keys import fields_by_key
from sweeps.config.loading import READY_FOLDER, ready_sweeps
from sweeps.config.yaml_text import parse_yaml
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.planning.starter_file import write_config
from sweeps.results import progress
from tests.commands import rbm_sweep


def test_help_has_examples_and_imports_nothing_heavy():
    result = rbm_sweep("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "rbm-sweep run digits" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pyarrow", "pydantic", "rich"}
    for name, command in typer.main.get_command(commands.app).commands.items():
        assert hasattr(command, "commands") or f"rbm-sweep {name}" in command.epilog


def test_the_ready_sweeps_are_listed_with_their_purposes():
    lines = rbm_sweep("list").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ready_sweeps()
    assert re.fullmatch(r"digits +Features for classifying .* digits", lines[1])


def test_a_log_line_has_the_count_the_best_and_the_time_left(workdir, capsys, monkeypatch):
    plan, now = plan_sweep("shifter", ["search.trials=10", "trial={}"]), [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    shown = progress.Progress(plan, create_folder(plan, "out", None))
    for number, score in enumerate([-7.0, -9.0]):
        record = replace(
            plan.new_record(number, {}), log_likelihood=score, log_likelihood_method="exact"
        )
        shown.update(record, {"epoch": []})
        now[0] += 30
        shown.update(record.stopped("xi_peak"), {})
    last = capsys.readouterr().err.splitlines()[-1]
    assert re.fullmatch(
        r"\[2/10\] trial 1: .*; best -7\.000 exact \(trial 0\), about 4 min left", last
    )


@pytest.fixture(scope="module")
def schema():
    return json.loads(rbm_sweep("schema").stdout)


def test_the_schema_is_current_and_knows_every_key(schema):
    assert schema == json_schema(), "run `make schema`"
    jsonschema.Draft202012Validator.check_schema(schema)
    for key in fields_by_key():
        node = schema
        for part in key.split("."):
            node = node["properties"][part]
        assert "properties" in node or re.match(r"\S.*\.$", node["description"]), key
        assert "](" not in node.get("description", ""), f"an editor can't follow the link of {key}"


def test_the_schema_takes_real_configs(schema, workdir):
    texts = [(READY_FOLDER / f"{name}.yaml").read_text() for name in ready_sweeps()]
    texts.append(create_folder(plan_sweep("digits"), "out", None).config.read_text())
    texts.append(write_config("digits", ["search.max_time=90m", "trial.lambda=[0, inf]"], None)[1])
    assert texts[-1].startswith(
        f"# yaml-language-server: $schema={READY_FOLDER.as_uri()}/schema.json"
    )
    for text in texts:
        jsonschema.validate(parse_yaml(text, "it"), schema)


@pytest.mark.parametrize(
    "trial", [{"lamda": 1}, {"sampler": "gibbs"}, {"momentum": 1}, {"k": {"low": 1}}]
)
def test_the_schema_flags_mistakes(schema, trial):
    with pytest.raises(jsonschema.ValidationError) as refusal:
        jsonschema.validate({"data": {"source": "digits"}, "trial": trial}, schema)
    [key] = trial
    assert key in refusal.value.absolute_path or key in refusal.value.message
