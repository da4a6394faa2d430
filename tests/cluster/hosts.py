"""Test hosts, made from Linux namespaces, on a network that has no route to the outside.

Each host has its own processes, name, address, /tmp and home. It shares this checkout and its venv,
and so their compiled kernels and bytecode.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.commands import eventually

CHECKOUT = Path(__file__).parents[2]
TOOLS = Path(sys.prefix, "tools").resolve()  # install.sh puts the programs from conda-forge here
HOME = "/home/sweeper"
PATIENCE_SECONDS = 600  # it ends a hang, and is no speed target
ACCOUNTS = f"""\
root:*:0:0::{HOME}:/bin/bash
sshd:*:100:65534::/run/sshd:/bin/false
sweeper:*:1000:1000::{HOME}:/bin/bash
"""
ETC = {"hosts": "", "passwd": ACCOUNTS, "shadow": "root:*:20000::::::\n", "resolv.conf": ""}
ENVIRONMENT = {
    "HOME": HOME,
    "LANG": "C.UTF-8",
    "PATH": f"{Path(sys.executable).parent}:{TOOLS}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
}
# The log monitor forwards workers' logs, which no driver here listens to.
RAY_START = ["python", "-m", "sweeps.cluster.start_ray", "start", "--include-log-monitor=false"]
RAY_AGENT_PORT = 52365  # the agent, which starts jobs, is the last part of a node to come up


def require(*programs):
    missing = [name for name in programs if not shutil.which(name, path=ENVIRONMENT["PATH"])]
    if missing:
        pytest.skip(f"{', '.join(missing)} is not installed. See tests/cluster/install.sh")


class Network:
    """A bridge in a network namespace of its own, and the hosts that are plugged into it."""

    def __init__(self, folder):
        self.folder, self.hosts = folder, []
        if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
            pytest.skip("namespaces can't be made here: it takes root, and a kernel that allows it")
        require("bwrap", "ip", "nsenter")
        for name, text in ETC.items():
            (folder / name).write_text(text)
        self._switch = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        own = Path("/proc/self/ns/net").readlink()
        eventually(lambda: Path(f"/proc/{self._switch.pid}/ns/net").readlink() != own)
        _ip(self._switch.pid, "link add switch up type bridge")

    def add(self, name, mounts=(), read_only=()):
        """Start a host. Each mount is a pair: a folder on this machine, and its path there."""
        number = len(self.hosts) + 10
        host = Host(self.folder, name, f"10.99.0.{number}", mounts, read_only)
        self.hosts.append(host)
        _ip(
            self._switch.pid,
            f"link add port{number} type veth peer name eth0 netns {host.pid}",
            f"link set port{number} master switch up",
        )
        _ip(host.pid, f"address add {host.ip}/24 dev eth0", "link set eth0 up")
        names = [f"{each.ip} {each.name}\n" for each in self.hosts if each.is_up]
        (self.folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *names]))
        assert "default" not in host.run("ip", "route").stdout
        return host

    def close(self):
        for host in self.hosts:
            host.kill()
        self._switch.communicate()


class Host:
    def __init__(self, network_folder, name, ip, mounts, read_only):
        self.name, self.ip, self.is_up, self._started = name, ip, True, []
        self.folder = network_folder / f"{name}-{ip}"
        self.home = self.folder / "home"
        for own in self.home, self.folder / "tmp":
            own.mkdir(parents=True)
        # Where this file exists, Ray doesn't ask cloud metadata addresses where it runs.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        binds = [(self.folder / "tmp", "/tmp"), (self.home, HOME), *mounts]
        binds += [(path, path) for path in (CHECKOUT, sys.base_prefix, sys.prefix)]
        fixed = [(network_folder / name, f"/etc/{name}") for name in ETC]
        command = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        for fresh in "/dev/shm", "/home", "/mnt", "/run", "/var/lib":
            command += ["--tmpfs", fresh]
        command += [word for pair in binds for word in ("--bind", *pair)]
        command += [word for pair in (*fixed, *read_only) for word in ("--ro-bind", *pair)]
        command += ["--ro-bind-try", TOOLS, TOOLS]  # it may be a link that leads out of the venv
        command += ["--unshare-net", "--unshare-pid", "--unshare-uts", "--hostname", name]
        self._holder = subprocess.Popen(
            [*map(str, command), "sh", "-c", "echo up; exec cat"],
            stdin=subprocess.PIPE,  # `cat`, and so the host, ends when this process does
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid

    def _command(self, command, env, cwd, user):
        variables = [f"{name}={value}" for name, value in (ENVIRONMENT | (env or {})).items()]
        entering = ["nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid"]
        becoming = ["unshare", f"--map-user={user}", f"--map-group={user}"] if user else []
        return list(map(str, [*entering, *becoming, "env", "-i", "-C", cwd, *variables, *command]))

    def run(self, *command, env=None, cwd=HOME, user=0, status=0, timeout=PATIENCE_SECONDS):
        """Run a command to its end. It must exit with `status`, unless that is None."""
        result = subprocess.run(
            self._command(command, env, cwd, user),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def python(self, code, *arguments, env=None):
        """Run the code, and return the JSON that it prints."""
        return json.loads(self.run("python", "-c", code, *arguments, env=env).stdout)

    def start(self, *command, env=None, cwd=HOME, user=0):
        log = self.folder / f"output-{len(self._started)}.txt"
        self._started.append(Background(self._command(command, env, cwd, user), log))
        return self._started[-1]

    def wait_for_port(self, port):
        waiting = f"until : </dev/tcp/{self.ip}/{port}; do sleep 0.5; done"
        self.run("bash", "-c", waiting)

    def kill(self):
        """End all its processes at once, as a power cut would, by killing its process 1."""
        if self.is_up:
            self.is_up = False
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            for process in self._started:
                process.wait()
            self._holder.communicate()


class Background(subprocess.Popen):
    """A command that runs on a host while the test goes on."""

    def __init__(self, command, log):
        self._log = log
        with log.open("w") as file:
            super().__init__(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )

    @property
    def output(self):
        """Its standard output and error so far."""
        return self._log.read_text()

    def wait_until(self, look, pause=1, patience=PATIENCE_SECONDS):
        """Return the first true value of `look()`. Fail at once if the command ends without one.

        The pause keeps a costly `look` from taking the processor from what it waits for.
        """
        deadline = time.monotonic() + patience
        while True:
            has_ended = self.poll() is not None
            if found := look():
                return found
            assert not has_ended, f"it ended with status {self.returncode}:\n{self.output}"
            assert time.monotonic() < deadline, f"it never happened:\n{self.output}"
            time.sleep(pause)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.output, pause=0.1)

    def signal(self, number):
        """Signal the command itself, and not the nsenter that is its parent."""
        psutil.Process(self.pid).children()[0].send_signal(number)


def _ip(pid, *commands):
    entering = ["nsenter", "--target", str(pid), "--net"]
    script = "\n".join(commands).encode()
    subprocess.run([*entering, "ip", "-batch", "-"], input=script, check=True, env=ENVIRONMENT)
