"""Runs compose.yaml without Docker: each service's command, environment and volumes on a test host.

This checkout's venv stands in for our image. Debian's PostgreSQL stands in for that image, and is
set up from the service's environment, as the image's entry script would do it.
"""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.cluster.hosts import CHECKOUT, TOOLS

COMPOSE_FILE = CHECKOUT / "docker/compose.yaml"
USER = 1000
WORK = "/mnt/work"  # stands in for the image's /work, as a test host's root is read-only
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
    """The compose files, validated, merged and filled in by docker-compose itself."""
    named = [word for file in files or [COMPOSE_FILE] for word in ("--file", file)]
    command = [TOOLS / "bin/docker-compose", *named, "--profile", "*", "config", "--format", "json"]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def postgres_programs():
    return next(iter(sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), None)


def seconds_in(duration):
    """Read a duration as docker-compose writes it, such as 10m0s."""
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(int(count) * units[unit] for count, unit in re.findall(r"(\d+)([hms])", duration))


class Project:
    """The services of compose.yaml, with `up`, `run` and `down` as in `docker compose`."""

    def __init__(self, network, **variables):
        self._network, self.services = network, resolved(**variables)["services"]
        self.volumes = network.folder / "volumes"
        self.running = {}

    def up(self, *names):
        """Start these services and all they depend on. Wait until each is healthy or has ended."""
        for name in names:
            if name not in self.running:
                self._start(name)
        for name in names:
            service, (host, process) = self.services[name], self.running[name]
            if "healthcheck" in service:
                self._wait_until_healthy(service, host, process)
            else:
                assert process.wait() == 0, process.output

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
        """Remove the containers, and keep the named volumes."""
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
            source = self.volumes / mount["source"]  # a bind mount's absolute path stays as it is
            source.mkdir(mode=0o700, parents=True, exist_ok=True)
            target = WORK if mount["target"] == "/work" else mount["target"]
            (read_only if mount.get("read_only") else writable).append((source, target))
        return self._network.add(name, writable, read_only)

    def _wait_until_healthy(self, service, host, process):
        """The service gets only the time that its health check allows."""
        check = service["healthcheck"]
        kind, *command = check["test"]
        assert kind == "CMD"
        env, timeout = self._environment(service), seconds_in(check["timeout"])

        def is_healthy():
            with suppress(subprocess.TimeoutExpired):
                result = host.run(*command, env=env, user=USER, status=None, timeout=timeout)
                return result.returncode == 0
            return False

        process.wait_until(is_healthy, patience=seconds_in(check["start_period"]))

    def _environment(self, service):
        own = {"PATH": f"{postgres_programs()}:/usr/bin:/bin"}
        return (own if "postgres" in service["image"] else {}) | service.get("environment", {})
