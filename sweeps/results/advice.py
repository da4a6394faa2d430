"""The one list of warnings about a sweep's result, each with the command to run next.

The terminal, `results --json`, MLflow, `Sweep.warnings` and the report all show this list.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sweeps.console.display import command_line, duration_text
from sweeps.folder.ranking import front_and_winner
from sweeps.folder.records import TrialRecord
from sweeps.results import next_sweep
from sweeps.results.doubtful_figures import faults_of_samples, lost_track
from sweeps.results.facts import Facts
from sweeps.results.failed_model import failures
from sweeps.results.search_edges import edges_of

NOTABLE_SHARE = 0.2  # of the trials, above which divergence or the epoch cap gets a warning
MORE_EPOCHS, MORE_TIME = 4, 3  # the factors by which advice raises a limit


@dataclass(frozen=True)
class SweepWarning:
    """One reason to doubt a result.

    Attributes:
        code: The kind of warning, which stays the same when its wording changes.
        text: What was found, and what may help.
        command: What to run next, if anything can be suggested.
        changes: Overrides for a new sweep. Those of all the warnings make one command.
        is_failure: Whether the winner is no use for what it was trained for.
    """

    code: str
    text: str
    command: str | None = None
    changes: tuple[str, ...] = ()
    is_failure: bool = False

    def to_json(self) -> dict[str, str | None]:
        return {"code": self.code, "text": self.text, "command": self.command}


def warnings_of(facts: Facts) -> list[SweepWarning]:
    """Return the warnings, the gravest first.

    A failed sweep gets one piece of advice. Tuning its ranges would pull against that, so the
    findings that suggest so are left out.
    """
    found = list(_failures(facts))
    if not any(warning.is_failure for warning in found):
        watching = [*_never_improved(facts)] or [*_unreliable_criterion(facts)]
        tuning = [*_epoch_cap(facts), *watching, *_many_diverged(facts)]
        changes = [change for warning in tuning for change in warning.changes]
        tuning += _winner_at_edge(facts, changes)
        command = next_sweep.with_changes(facts, [c for each in tuning for c in each.changes])
        found += _out_of_time(facts)
        tuning.sort(key=lambda warning: not warning.changes)  # so that they share one command
        found += [replace(each, command=command) if each.changes else each for each in tuning]
        if tuning and found[-1].changes and not next_sweep.is_local(facts):
            text = f"{found[-1].text} First download sweep.yaml from the sweep's folder."
            found[-1] = replace(found[-1], text=text)
        found += _control_stopped_earlier(facts)
        found += [SweepWarning(code, text) for code, text in faults_of_samples(facts)]
        found += [SweepWarning("lost_track", text) for text in [lost_track(facts)] if text]
    found += [*_trials_failed(facts), *_not_rechecked(facts), *_estimators_disagree(facts)]
    return found + [SweepWarning("caveat", text) for text in facts.manifest.get("caveats", ())]


def each_command_once(warnings: Sequence[SweepWarning]) -> list[SweepWarning]:
    """Return the warnings for display: of those that share a command, only the last has it."""
    last = {warning.command: warning for warning in warnings}
    return [
        each if last[each.command] is each else replace(each, command=None) for each in warnings
    ]


def _failures(facts: Facts) -> Iterator[SweepWarning]:
    for failure in failures(facts):
        if failure.concerns_objective:
            remedy, command = _remedy_for_failure(facts)
        else:
            remedy = "It was chosen for its features. To draw samples, search for likelihood."
            command = next_sweep.from_starter(facts, "log_likelihood")
        text = f"{failure.text} {remedy}"
        yield SweepWarning(failure.code, text, command, is_failure=failure.concerns_objective)


def _remedy_for_failure(facts: Facts) -> tuple[str, str | None]:
    if facts.finished and all(record.ran_out_of_time for record in facts.finished):
        return "No trial had the time to finish.", _with_more_time(facts)
    if facts.manifest.get("starter") != "whole":
        remedy = "The search that rbm-sweep chooses by itself opens with settings that seldom fail."
        return remedy, next_sweep.from_starter(facts, facts.objective)
    if facts.ending is None:
        return "The sweep has not ended, so a better trial may yet come.", None
    remedy = "The data may hold little to learn, or may have been misread. See how it is read."
    return remedy, next_sweep.inspection(facts)


def _with_more_time(facts: Facts) -> str:
    limit = facts.config.search.max_time
    more = [f"search.max_time={MORE_TIME * max(limit, 20):.0f}s"] if limit else []
    return command_line("resume", facts.folder.path, *more)


def _out_of_time(facts: Facts) -> Iterator[SweepWarning]:
    best, limit = facts.best, facts.config.search.max_time
    if best and best.ran_out_of_time and limit:
        yield SweepWarning(
            "winner_ran_out_of_time",
            f"The winner was still training when the {duration_text(limit)} of search were up, so "
            "it was scored at its best point so far. With more time it goes on from there.",
            _with_more_time(facts),
        )


def _epoch_cap(facts: Facts) -> Iterator[SweepWarning]:
    if facts.manifest["xi"] == "none":  # every trial is meant to run to the cap
        return
    at_cap = [record for record in facts.finished if record.stop_reason == "max_epochs"]
    cap = max((record.last_epoch or 0 for record in at_cap), default=0)
    # A trial that peaked in the first half of its run has nothing to gain from a higher cap.
    rising = [record for record in at_cap if 2 * (record.peak_epoch or 0) > cap]
    has_winner = facts.best in rising
    if has_winner or len(rising) > NOTABLE_SHARE * len(facts.records):
        among = ", the winner among them," if has_winner else ""
        yield SweepWarning(
            "winner_at_epoch_cap" if has_winner else "many_at_epoch_cap",
            f"{len(at_cap)} of the {len(facts.records)} trials ran to the cap of {cap:,} epochs, "
            f"and {len(rising)} of those{among} may have gone on improving. Raise the cap.",
            changes=(f"stop.max_epochs={MORE_EPOCHS * cap}",),
        )


def _never_improved(facts: Facts) -> Iterator[SweepWarning]:
    best, every = facts.best, facts.manifest["every"]
    if not best or best.peak_epoch != every or best.last_epoch == every:
        return
    text = (
        f"The winner's curve never rose after its first point, at epoch {every:,}, so its best "
        "weights may have come earlier."
    )
    if facts.manifest["xi"] != "tracked" and not facts.config.stop.features:
        text += " Stop on the tracked ξ, which follows the likelihood."
        yield SweepWarning("never_improved", text, changes=("stop.xi=tracked",))
    elif every > 1:
        closer = f"stop.every={max(1, every // 10)}"
        yield SweepWarning("never_improved", f"{text} Measure more often.", changes=(closer,))
    else:
        yield SweepWarning("never_improved", f"{text} A lower learning rate would spread them out.")


def _unreliable_criterion(facts: Facts) -> Iterator[SweepWarning]:
    best, xi = facts.best, facts.manifest["xi"]
    is_the_papers = xi not in ("tracked", "none") and not facts.config.stop.features
    if best and is_the_papers and best.settings.get("gibbs_steps", 1) > 1:
        yield SweepWarning(
            "unreliable_criterion",
            f"The winner was stopped by stop.xi={xi}, which its paper found unreliable with more "
            "than one Gibbs step. Stop on the tracked ξ, which follows the likelihood.",
            changes=("stop.xi=tracked",),
        )


def _control_stopped_earlier(facts: Facts) -> Iterator[SweepWarning]:
    assessment = facts.assessment or {}
    scores = assessment.get("lambda_0")
    if not scores or not scores["validation_error"]:  # a control that diverged has no figures
        return
    winner = assessment["winner"]
    error = "test_error" if winner["test_error"] else "validation_error"
    control, epoch = scores["epoch"], winner["epoch"]
    if 2 * control < epoch and winner[error]["value"] < scores[error]["value"]:
        yield SweepWarning(
            "control_stopped_earlier",
            f"The winner kept epoch {epoch:,}, and its control at λ = 0 only epoch {control:,}. So "
            "its gain may come from longer training and not from the Bhattacharyya term. To "
            f"compare them at equal length, set stop.xi=none and stop.max_epochs={epoch}.",
        )


def _many_diverged(facts: Facts) -> Iterator[SweepWarning]:
    diverged = [record for record in facts.records if record.status == "diverged"]
    if len(diverged) <= NOTABLE_SHARE * len(facts.records):
        return
    rate = min(record.settings["learning_rate"] for record in diverged)
    text = (
        f"{len(diverged)} of the {len(facts.records)} trials diverged, from a learning rate of "
        f"{rate:.3g} upwards."
    )
    if change := next_sweep.rates_below(facts, rate):
        yield SweepWarning("many_diverged", f"{text} Stay below that.", changes=(change,))
    else:
        yield SweepWarning("many_diverged", text)


def _winner_at_edge(facts: Facts, other_changes: Sequence[str]) -> list[SweepWarning]:
    """A setting that other advice changes is left to that advice."""
    taken = {change.partition("=")[0].split(".")[1] for change in other_changes}
    edges = [edge for edge in edges_of(facts) if edge.name not in taken]
    if not edges:
        return []
    changes = [edge.override for edge in edges]
    changes += next_sweep.opening(facts, {edge.name: edge.beyond for edge in edges})
    text = (
        f"The winner has {' and '.join(edge.text for edge in edges)} that the search allowed, "
        "so a better model may lie beyond. Search more widely."
    )
    return [SweepWarning("winner_at_edge", text, changes=tuple(changes))]


def _trials_failed(facts: Facts) -> Iterator[SweepWarning]:
    if failed := [record for record in facts.records if record.status == "failed"]:
        yield SweepWarning(
            "trials_failed",
            f"{len(failed)} of the {len(facts.records)} trials failed: {failed[-1].error}. "
            "Once the cause is fixed, they can be tried again.",
            command_line("resume", facts.folder.path),
        )


def _leaders(facts: Facts) -> list[TrialRecord]:
    """The trials whose figures a user would quote: the winner, and any Pareto front."""
    return front_and_winner(facts.records, facts.objectives) or facts.finished[:1]


def _not_rechecked(facts: Facts) -> Iterator[SweepWarning]:
    if "log_likelihood" not in facts.objectives:
        return
    if unchecked := [str(record.trial_id) for record in _leaders(facts) if record.awaits_recheck]:
        yield SweepWarning(
            "not_rechecked",
            f"Trial {', '.join(unchecked)} has not been rechecked with stronger estimators, so its "
            "log-likelihood may be too high. Evaluate it before you quote it.",
            _evaluation(facts, int(unchecked[0])),
        )


def _estimators_disagree(facts: Facts) -> Iterator[SweepWarning]:
    for record in _leaders(facts):
        if not record.estimators_disagree:
            continue
        text = (
            f"Trial {record.trial_id}: THE ESTIMATORS DISAGREE about its log-likelihood, so the "
            "lowest estimate is used. Annealed importance sampling (AIS) gave "
            f"{record.search_log_likelihood:.2f} in the search, {record.ais_log_likelihood:.2f} in "
            f"a longer run, and {record.reverse_log_likelihood:.2f} in reverse."
        )
        if record.log_likelihood_method == "floor":
            text += " The probability mass near the data shows that it is lower still."
        text += " Evaluate it with more steps before you quote it."
        command = _evaluation(facts, record.trial_id, "--steps", "100000")
        yield SweepWarning("estimators_disagree", text, command)


def _evaluation(facts: Facts, trial_id: int, *options: str) -> str:
    split = ("--split", facts.manifest["measured_rows"])
    return command_line("evaluate", facts.folder.model(trial_id), *split, *options)
