import re
import shlex
from pathlib import Path

from tests.commands import rbm_sweep


def test_the_worked_example(workdir, capsys):
    page = (Path(__file__).parents[2] / "docs/guides/stacking.md").read_text()
    commands, script = (
        re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("sh", "python")
    )
    for line in commands.replace("\\\n", "").splitlines():
        rbm_sweep(
            *shlex.split(line)[1:], "search.trials=1", "tracking.uri=none", "stop.max_epochs=200"
        )
    exec(script, {})
    assert float(re.search(r"([\d.]+)%", capsys.readouterr().out)[1]) < 8
