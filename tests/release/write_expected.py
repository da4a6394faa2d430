"""Keeps the installed release's answers to program.py beside its fixtures.

    .venv/bin/python -m tests.release.write_expected

Run it only with the release that wrote those fixtures. A later one has to give the same answers.
"""

import contextlib
import json
import shutil
import socket
import tempfile
from pathlib import Path

from tests.release import program


def main():
    with tempfile.TemporaryDirectory() as scratch:
        study = shutil.copytree(program.FIXTURES, Path(scratch, "study"))
        with contextlib.chdir(study):
            answers = {name: program.answer(name) for name in program.PROBES}
            answers["tracked_runs"] = program.tracked_runs(f"sqlite:///{study}/store.db")
    lines = [f"{json.dumps(name)}: {json.dumps(seen)}" for name, seen in answers.items()]
    text = ",\n".join(lines).replace(json.dumps(socket.gethostname()), '"localhost"')
    (program.FIXTURES / "expected.json").write_text(f"{{\n{text}\n}}\n")


if __name__ == "__main__":
    main()
