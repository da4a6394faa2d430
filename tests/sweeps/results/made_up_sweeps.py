"""Sweep folders of made-up records, for which nothing is trained."""

from dataclasses import replace

from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from sweeps.results.facts import Facts

SEARCH = "{learning_rate: {low: 0.01, high: 1, log: true}, "
SEARCH += "gibbs_steps: [1, 2, 4], momentum: {low: 0, high: 0.9}}"
MIDDLE = {"learning_rate": 0.1, "gibbs_steps": 2, "momentum": 0.4}


def facts_of(
    endings,
    chosen=lambda number: MIDDLE,
    score=lambda number, settings: -number,
    peak=70,
    overrides=(),
    **fields,
):
    """A sweep in ./out, with a trial for each stop reason in `endings`. By default trial 0 wins."""
    stop = "stop={max_epochs: 100, every: 5, xi: tracked}"
    plan = plan_sweep("shifter", [f"trial={SEARCH}", stop, *overrides])
    folder = create_folder(plan, "out", None)
    for number, reason in enumerate(endings):
        record = plan.new_record(number, chosen(number)).stopped(reason)
        own = {"log_likelihood": score(number, record.settings), "log_likelihood_method": "exact"}
        folder.write_record(replace(record, peak_epoch=peak, last_epoch=100, **own | fields))
    return Facts.of(folder)
