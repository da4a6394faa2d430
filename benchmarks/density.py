"""The ready density sweeps, beside scikit-learn's BernoulliRBM given the same search time.

scikit-learn gets our sweep's whole wall time on the same cores, with the same TPE over its own
settings. Trials that are running when the time is up may finish, and its rechecks are free. Both
sides get the same most epochs, choose on validation rows by the same estimators, and end with
`evaluate` on test rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from sklearn.neural_network import BernoulliRBM

from rbm_core.model.equations import Parameters, free_energy
from rbm_core.stored.model_file import read_model
from rbm_core.system.threads import one_thread
from sweeps.config.space import Range
from sweeps.folder.records import TrialRecord
from sweeps.models.evaluation import evaluate
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import Plan, plan_sweep
from sweeps.results.progress import Progress
from sweeps.search.ledger import Ledger
from sweeps.selection.likelihood_recheck import recheck_leaders
from sweeps.selection.workers import ThisProcess
from sweeps.trial.job import Job
from sweeps.trial.scoring import save_and_score

# scikit-learn has no stopper, so its epochs need a range, and our trials are held to the same.
MOST_EPOCHS = {"nltcs": 300, "plants": 200, "dna": 1000, "mushrooms": 1000, "nips": 2000}
CORES = os.cpu_count() or 1


def our_sweep(name: str, overrides: list[str], out: Path) -> float:
    command = [str(Path(sys.executable).with_name("rbm-sweep")), "run", name, *overrides]
    started = time.monotonic()
    subprocess.run([*command, "--out", str(out)], check=True, stdout=sys.stderr)
    return time.monotonic() - started


def peer_trial(job: Job, record: TrialRecord) -> TrialRecord:
    with one_thread():
        # It doesn't shuffle, and rows in a file's order would be a handicap.
        rows = np.random.default_rng(0).permutation(job.data.train.values)
        rbm = BernoulliRBM(**record.settings, random_state=record.trial_id).fit(rows)
        arrays = rbm.components_.T, rbm.intercept_visible_, rbm.intercept_hidden_
        return save_and_score(job, record, [Parameters(*map(torch.tensor, arrays))])


def peer_settings(proposal: optuna.Trial, plan: Plan) -> dict[str, Any]:
    hidden, most_epochs = plan.config.trial.hidden_units, plan.config.stop.max_epochs
    assert isinstance(hidden, Range)
    proposal.suggest_int("n_components", hidden.low, hidden.high, log=True)
    proposal.suggest_float("learning_rate", 0.002, 0.3, log=True)
    proposal.suggest_categorical("batch_size", [10, 50, 100])
    proposal.suggest_int("n_iter", most_epochs // 30, most_epochs, log=True)
    return proposal.params


def peer_search(plan: Plan, seconds: float, out: Path) -> int:
    folder = create_folder(plan, out, None)
    job = Job(plan.data.dataset, plan.watching, folder, "cpu", kernels=True)
    ledger = Ledger(folder, plan.objectives, [])
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    deadline = time.monotonic() + seconds
    running: set[Future[TrialRecord]] = set()
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        while running or time.monotonic() < deadline:
            while len(running) < CORES and time.monotonic() < deadline:
                proposal = study.ask()
                record = TrialRecord.new(0, proposal.number, peer_settings(proposal, plan))
                ledger.propose(record)
                running.add(pool.submit(peer_trial, job, record))
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for record in (future.result() for future in done):
                ledger.report(record, {}, "max_epochs")
                study.tell(record.trial_id, record.log_likelihood)
    recheck_leaders(plan, ledger, Progress(plan, folder), ThisProcess(job))
    print(f"scikit-learn's best: {ledger.best and ledger.best.settings}", file=sys.stderr)
    return len(ledger.records)


def on_test_rows(sweep: Path, test: str) -> tuple[torch.Tensor, float, str]:
    """Each row's log-likelihood, the standard error of log Z, and the table's cell."""
    result = evaluate(str(sweep), test)
    model = Parameters(*map(torch.tensor, read_model(sweep / "best/model.safetensors").arrays))
    rows = torch.tensor(np.loadtxt(test, delimiter=","))
    cell = f"{result['log_likelihood']:.3f}"
    if reverse := result["reverse_ais"]:
        cell += f" ({reverse['log_likelihood']:.2f}{'*' if result['estimators_disagree'] else ''})"
    if result["estimators_disagree"]:  # as in a sweep, the lower counts
        result = min(result, reverse, key=lambda estimate: estimate["log_likelihood"])
    return -free_energy(model.double(), rows) - result["log_z"], result["stderr"], cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds density/")
    parser.add_argument("sets", nargs="*", default=list(MOST_EPOCHS))
    options, behind = parser.parse_args(), []
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    print(
        "| Set | Seconds | Trials | rbm-sweep | Trials | scikit-learn | Lead |\n"
        + "| --- " * 7
        + "|"
    )
    for name in options.sets:
        with tempfile.TemporaryDirectory() as scratch:
            overrides = [
                f"data.root={options.data / 'density'}",
                f"stop.max_epochs={MOST_EPOCHS[name]}",
                f"tracking.uri=sqlite:///{scratch}/db",
            ]
            plan, ours, theirs = plan_sweep(name, overrides), Path(scratch, "a"), Path(scratch, "b")
            seconds = our_sweep(name, overrides, ours)
            trials = peer_search(plan, seconds, theirs)
            own, own_error, own_cell = on_test_rows(ours, str(plan.config.data.test))
            peer, peer_error, peer_cell = on_test_rows(theirs, str(plan.config.data.test))
        lead = float((own - peer).mean())
        error = np.sqrt(float((own - peer).var()) / len(own) + own_error**2 + peer_error**2)
        cells = (
            name,
            f"{seconds:.0f}",
            plan.trials,
            own_cell,
            trials,
            peer_cell,
            f"{lead:.3f} ± {error:.3f}",
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        behind += [name] if lead <= 0 else []
    if behind:
        sys.exit(f"Missed: not ahead on {', '.join(behind)}.")


if __name__ == "__main__":
    main()
