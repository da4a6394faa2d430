import os
import subprocess
import sys

import ray

from sweeps.tune.ray_connection import LOCAL, QUIET, connected_to_ray, preloading_fault

COLLECTING_THREAD = """
import gc, threading, time, ray
from sweeps.tune.ray_connection import connected_to_ray

def litter(references):
    while references:
        cycle = [references.pop()]
        cycle.append(cycle)
        time.sleep(0.0002)

with connected_to_ray(None, {"CPU": 1}):
    references = [ray.put(number) for number in range(5000)]
    gc.set_threshold(1, 1, 1)
    threading.Thread(target=litter, args=[references], daemon=True).start()
print("survived")
"""


def test_garbage_collected_by_another_thread_does_not_end_the_process_during_shutdown():
    result = subprocess.run(
        [sys.executable, "-c", COLLECTING_THREAD], capture_output=True, text=True, timeout=240
    )
    assert (result.returncode, result.stdout) == (0, "survived\n"), result.stderr


def test_the_callers_connection_and_environment_are_left_as_they_were(monkeypatch):
    for name in QUIET | LOCAL:  # or one that was set to the same value would hide a leak
        monkeypatch.delenv(name, raising=False)
    with connected_to_ray(None, {"CPU": 1}):
        with connected_to_ray(None):
            reference = ray.put(1)
        assert ray.get(reference) == 1
    assert not ray.is_initialized()
    assert not os.environ.keys() & (QUIET | LOCAL)


def test_a_library_that_fails_as_it_loads_is_named(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise OSError('libgone.so: no such file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    for preloaded, fault in [
        (["json"], None),
        (
            ["json", "broken"],
            "a worker can't load its libraries (OSError: libgone.so: no such file)",
        ),
    ]:
        monkeypatch.setattr("sweeps.tune.ray_connection.PRELOADED", preloaded)
        assert preloading_fault.__wrapped__() == fault
