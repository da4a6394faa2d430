"""Compose without an engine: each service's own command, environment and volumes, on a test host.

Our image is stood in for by this checkout's venv. PostgreSQL's is stood in for by Debian's server,
set up from the service's environment as that image's entry script does it.
"""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.cluster.hosts import CHECKOUT, TOOLS
from tests.commands import eventually

COMPOSE_FILE = CHECKOUT / "docker/compose.yaml"
USER = 1000
WORK = "/mnt/work"  # for the image's /work, which a test host can't make
POSTGRES = """
set -e
data=/var/lib/postgresql/data
if [ ! -s $data/PG_VERSION ]; then
    initdb -D $data --username "$POSTGRES_USER" --pwfile "$POSTGRES_PASSWORD_FILE"
    echo "host all all all scram-sha-256" >> $data/pg_hba.conf
    echo "CREATE DATABASE $POSTGRES_DB" | postgres --single -D $data postgres
fi
exec postgres -D $data -c listen_addresses='*' -c unix_socket_directories=/tmp
"""


def resolved(*files, **variables):
    """The file as docker-compose itself validates and resolves it."""
    named = [word for file in files or [COMPOSE_FILE] for word in ("--file", file)]
    command = [TOOLS / "bin/docker-compose", *named, "--profile", "*", "config", "--format", "json"]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def postgres_programs():
    return next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), None)


class Project:
    def __init__(self, network, **variables):
        self._network, self.services = network, resolved(**variables)["services"]
        self.volumes = network.folder / "volumes"
        self.running = {}

    def up(self, *names):
        """These services, after all that they depend on, each waited for as its condition says."""
        for name in names:
            if name not in self.running:
                self._start(name)
        for name in names:
            service, (host, process) = self.services[name], self.running[name]
            if "healthcheck" in service:
                eventually(lambda s=service, h=host, p=process: self._is_healthy(s, h, p))
            else:
                assert process.wait() == 0, process.output.read_text()

    def run(self, name, *command, status=0, env=None):
        service = self.services[name]
        self.up(*service["depends_on"])
        host = self._host(name)
        try:
            words = [*service["entrypoint"], *(command or service["command"])]
            env = service["environment"] | (env or {})
            return host.run(*words, env=env, cwd=WORK, user=USER, status=status)
        finally:
            host.kill()

    def down(self):
        """Containers go, and named volumes stay."""
        for host, _ in reversed(self.running.values()):
            host.kill()
        self.running = {}

    def _start(self, name):
        service = self.services[name]
        self.up(*service.get("depends_on", ()))
        if re.match("postgres:", service["image"]):
            command = ["sh", "-c", POSTGRES]
        else:
            command = [*service["entrypoint"], *service["command"]]
        host = self._host(name)
        self.running[name] = host, host.start(*command, env=self._environment(service), user=USER)

    def _host(self, name):
        writable, read_only = [], []
        for mount in self.services[name].get("volumes", ()):
            source = self.volumes / mount["source"]  # a bind's source is a whole path
            source.mkdir(mode=0o700, parents=True, exist_ok=True)
            target = WORK if mount["target"] == "/work" else mount["target"]
            (read_only if mount.get("read_only") else writable).append((source, target))
        return self._network.add(name, writable, read_only)

    def _is_healthy(self, service, host, process):
        assert process.poll() is None, process.output.read_text()
        kind, *command = service["healthcheck"]["test"]
        assert kind == "CMD"
        env = self._environment(service)
        return not host.run(*command, env=env, user=USER, status=None).returncode

    def _environment(self, service):
        own = {"PATH": f"{postgres_programs()}:/usr/bin:/bin"}
        return (own if "postgres" in service["image"] else {}) | service.get("environment", {})
