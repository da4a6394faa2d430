import os
import shutil
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

from filelock import FileLock

import rbm_core
from rbm_core.backends.kernels import compilation
from rbm_core.backends.kernels.elementwise import split_key

PROBE = """
import numpy as np
from rbm_core.backends.kernels.training import shuffle
order = np.empty(20, np.int64)
shuffle(order, np.uint64(1))
print(sum(shuffle.stats.cache_hits.values()), *order)
"""
AT_A_SIGNAL = """
import sys
import numpy as np
from rbm_core.backends.kernels.elementwise import uniform
uniform.targetctx.refresh()
print("ready", flush=True)
sys.stdin.read()
uniform(np.uint64(1), 0)
print(sum(uniform.stats.cache_hits.values()))
"""


def test_kernels_are_cached_until_any_of_their_sources_changes(tmp_path):
    package = tmp_path / "rbm_core"
    shutil.copytree(
        Path(rbm_core.__file__).parent, package, ignore=shutil.ignore_patterns("*cache*")
    )

    def probe():
        hits, *order = subprocess.check_output(
            [sys.executable, "-c", PROBE], cwd=tmp_path, env=os.environ | {"NUMBA_CACHE_DIR": ""}
        ).split()
        return int(hits), order

    hits, order = probe()
    assert hits == 0
    assert probe() == (1, order)

    inlined = package / "backends" / "kernels" / "elementwise.py"
    inlined.write_text(inlined.read_text().replace("0x85EBCA6B", "0x85EBCA6D"))
    hits, changed = probe()
    assert hits == 0
    assert changed != order


def test_of_workers_that_start_together_only_one_compiles(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", AT_A_SIGNAL], stdin=PIPE, stdout=PIPE, env=variables
        )
        for _ in range(3)
    ]
    assert all(worker.stdout.readline() for worker in workers)
    for worker in workers:
        worker.stdin.close()
    hits = [int(worker.stdout.read()) for worker in workers]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert sorted(hits) == [0, 1, 1]


def test_a_stuck_holder_of_the_lock_is_waited_for_only_once(monkeypatch):
    monkeypatch.setattr(compilation, "LONGEST_WAIT_SECONDS", 0.05)
    monkeypatch.setattr(compilation._Compiled, "takes_turns", True)
    with FileLock(
        Path(split_key.stats.cache_path, "rbm_core.backends.kernels.elementwise.split_key.lock")
    ):
        split_key.compile("(uint64, int64)")
        monkeypatch.setattr(compilation, "LONGEST_WAIT_SECONDS", 10**6)
        split_key.compile("(uint64, int64)")
    assert not compilation._Compiled.takes_turns
