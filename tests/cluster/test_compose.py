"""docker/compose.yaml, with each service on a test host of its name."""

import json
import re

import pytest

import sweeps
from tests.builders import labelled_frame
from tests.cluster.hosts import CHECKOUT, require
from tests.cluster.services import COMPOSE_FILE, Project, postgres_programs, resolved
from tests.commands import before_the_results

JOBS, MLFLOW = "http://ray-head:8265", "http://mlflow:5000"
STATUS_OF = """
import sys, urllib.error, urllib.request
request = urllib.request.Request(sys.argv[1], headers=dict(zip(sys.argv[2::2], sys.argv[3::2])))
try:
    print(urllib.request.urlopen(request).status)
except urllib.error.HTTPError as error:
    print(error.code)
"""


def test_the_file_is_valid_and_keeps_to_this_machine():
    require("docker-compose")
    services = resolved()["services"]
    ports = [(n, p) for n, service in services.items() for p in service.get("ports", ())]
    assert {(name, port.get("host_ip"), port["published"]) for name, port in ports} == {
        ("mlflow", "127.0.0.1", "5000"),
        ("ray-head", "127.0.0.1", "8265"),
    }
    # Any of these keys would keep `--scale` from starting a second worker.
    assert not {"container_name", "ports", "hostname"} & services["ray-worker"].keys()
    assert all(int(services[name]["shm_size"]) >= 2**30 for name in ("ray-head", "ray-worker"))
    lasting = {name for name, service in services.items() if service.get("restart")}
    assert lasting == {name for name, service in services.items() if "healthcheck" in service}
    with_gpu = resolved(
        COMPOSE_FILE, COMPOSE_FILE.with_name("compose.gpu.yaml"), RBM_SWEEP_TORCH="gpu"
    )
    assert with_gpu["services"]["secrets"]["build"]["args"] == {"TORCH": "gpu"}
    [device] = with_gpu["services"]["ray-worker"]["deploy"]["resources"]["reservations"]["devices"]
    assert device["capabilities"] == ["gpu"]


@pytest.fixture(scope="module")
def project(network):
    require("docker-compose")
    if not postgres_programs():
        pytest.skip("PostgreSQL is not installed. See tests/cluster/install.sh")
    (files := network.folder / "files").mkdir()
    labelled_frame(150).to_csv(files / "mine.csv", index=False)
    return Project(network, RBM_SWEEP_FILES=str(files))


@pytest.fixture(scope="module")
def output(project):
    """What the file's own command prints, for a smaller sweep. The services stay up."""
    documented = project.services["sweep"]["command"]
    return project.run("sweep", *documented, "search.trials=2", "stop.max_epochs=20").stdout


@pytest.fixture(scope="module")
def stranger(network):
    """A host on the services' network that has none of their volumes."""
    return network.add("stranger")


def token_of(project):
    return (project.volumes / "ray-token/token").read_text()


def test_the_documented_command_runs_a_sweep_on_the_worker(project, output):
    assert "digits: 2 of 2 trials" in output
    assert f"MLflow: {MLFLOW}" in output
    assert "Warning" not in before_the_results(output)
    [folder] = (project.volumes / "sweeps/runs").glob("digits-*")
    assert set(sweeps.load(folder).trials.host) == {"ray-worker"}


def test_the_services_refuse_strangers_and_log_no_secret(project, output, stranger):
    token = token_of(project)
    password = (project.volumes / "db-password/password").read_text()
    assert stranger.python(STATUS_OF, f"{JOBS}/api/jobs/") == 401
    assert (
        stranger.python(STATUS_OF, f"{JOBS}/api/jobs/", "Authorization", f"Bearer {token}") == 200
    )
    for env in {}, {"RAY_AUTH_TOKEN": "0" * 64}:
        refusal = stranger.run("rbm-sweep", "submit", JOBS, "digits", env=env, status=2)
        assert "RAY_AUTH_TOKEN" in refusal.stderr
    psql = [postgres_programs() / "psql", "postgresql://mlflow:guess@postgres/mlflow"]
    assert "authentication failed" in stranger.run(*psql, status=2).stderr
    # A browser that uses the published port sends this header, and MLflow must accept it.
    assert stranger.python(STATUS_OF, MLFLOW, "Host", "localhost:5000") == 200
    logs = [process.output for _, process in project.running.values()]
    assert not re.search(f"{token}|{password}", "".join([output, *logs]))


@pytest.mark.usefixtures("output")
def test_a_restart_keeps_the_token_and_the_results_and_runs_a_users_file(project, stranger):
    token = token_of(project)
    project.down()
    own = ["mine.csv", "search.trials=1", "trial.hidden_units=8", "stop.max_epochs=20"]
    assert "mine: 1 of 1 trials" in project.run("sweep", "submit", JOBS, *own).stdout
    assert token_of(project) == token
    reading = ["python", "-m", "tests.cluster.tracking", MLFLOW, "digits"]
    parent, children = json.loads(stranger.run(*reading, cwd=CHECKOUT).stdout)
    assert [run["status"] for run in (parent, *children)] == ["FINISHED"] * 3
    kept = project.run("sweep", "results", parent["tags"]["sweep_folder"], "--json").stdout
    assert len(json.loads(kept)[0]["trials"]) == 2
