"""Test hosts on a network with no way out. Each has its own processes, name, /tmp and home."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.commands import eventually

CHECKOUT = Path(__file__).parents[2]
TOOLS = Path(sys.prefix) / "tools"  # where install.sh puts what conda-forge has
HOME = "/home/sweeper"
PATIENCE_SECONDS = 600  # against hangs, not a speed target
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
    "RAY_worker_niceness": "0",  # else the other test process starves the trials
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
}


def require(*programs):
    missing = [name for name in programs if not shutil.which(name, path=ENVIRONMENT["PATH"])]
    if missing:
        pytest.skip(f"{', '.join(missing)} is not installed. See tests/cluster/install.sh")


class Network:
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
        """Mounts are pairs of a folder here and its path there."""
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
        # With this file, Ray doesn't ask metadata addresses which cloud it is on.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        binds = [(self.folder / "tmp", "/tmp"), (self.home, HOME), *mounts]
        binds += [(path, path) for path in (CHECKOUT, sys.base_prefix, sys.prefix)]
        fixed = [(network_folder / name, f"/etc/{name}") for name in ETC]
        command = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        for fresh in "/dev/shm", "/home", "/mnt", "/run", "/var/lib":
            command += ["--tmpfs", fresh]
        command += [word for pair in binds for word in ("--bind", *pair)]
        command += [word for pair in (*fixed, *read_only) for word in ("--ro-bind", *pair)]
        command += ["--unshare-net", "--unshare-pid", "--unshare-uts", "--hostname", name]
        self._holder = subprocess.Popen(
            [*map(str, command), "sh", "-c", "echo up; exec cat"],
            stdin=subprocess.PIPE,  # so it ends with the tests, however they end
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = psutil.Process(self._holder.pid).children()[0].pid

    def _command(self, command, env, cwd, user):
        variables = [f"{name}={value}" for name, value in (ENVIRONMENT | (env or {})).items()]
        entering = ["nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid"]
        becoming = ["unshare", f"--map-user={user}", f"--map-group={user}"] if user else []
        return list(map(str, [*entering, *becoming, "env", "-i", "-C", cwd, *variables, *command]))

    def run(self, *command, env=None, cwd=HOME, user=0, status=0):
        result = subprocess.run(
            self._command(command, env, cwd, user),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert status in (None, result.returncode), result.stdout + result.stderr
        return result

    def python(self, code, *arguments, env=None):
        """The JSON that the code prints."""
        return json.loads(self.run("python", "-c", code, *arguments, env=env).stdout)

    def start(self, *command, env=None, cwd=HOME, user=0):
        """In the background. Its output goes to the file that is its `output`."""
        path = self.folder / f"output-{len(self._started)}.txt"
        with path.open("w") as output:
            process = subprocess.Popen(
                self._command(command, env, cwd, user),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.output = path
        self._started.append(process)
        return process

    def signal(self, process, number):
        """To the command itself, and not to the nsenter that waits for it."""
        psutil.Process(process.pid).children()[0].send_signal(number)

    def reaches(self, address, port):
        return not self.run("bash", "-c", f": </dev/tcp/{address}/{port}", status=None).returncode

    def kill(self):
        """As by a power cut: the end of its first process ends all the others."""
        if self.is_up:
            self.is_up = False
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
            for process in self._started:
                process.wait()
            self._holder.communicate()


def _ip(pid, *commands):
    entering = ["nsenter", "--target", str(pid), "--net"]
    script = "\n".join(commands).encode()
    subprocess.run([*entering, "ip", "-batch", "-"], input=script, check=True, env=ENVIRONMENT)
