"""Plain words for the terms that the report uses, so that it can be read without the manual."""

from collections.abc import Iterable

from sweeps.config.schema import Trial
from sweeps.console.display import setting_title
from sweeps.folder.repair import LOST
from sweeps.results.facts import Facts

# What each entry of the leaderboard's `stop` column means, as said of one trial or of several.
STOPS = {
    "xi_peak": "peaked and then fell",
    "xi_plateau": "levelled off",
    "max_epochs": "reached the cap on epochs",
    "max_time": "ran out of time",
    "pruned": "fell too far behind to go on",
    "diverged": "blew up",
    "error": "failed with an error",
    LOST: "lost files and will be trained again",
    "unfinished": "had not ended",
}
AIS = (
    "AIS is annealed importance sampling. It estimates the model's normalising constant Z, and "
    "± is the standard error of that estimate alone."
)
RECHECK = "A recheck is a longer estimate, made in both directions, of a leading trial's score."


def stop_counts(facts: Facts) -> str:
    """How the trials ended, as in "20 levelled off, 4 ran out of time"."""
    return ", ".join(f"{count:,} {STOPS[stop]}" for stop, count in facts.stops.most_common())


def leaderboard_terms(facts: Facts) -> str:
    sentences = ["Scores are of the weights from the “peak” epoch, and training ended at “last”."]
    if stops := [f"{stop} means that a trial {STOPS[stop]}" for stop in facts.stops]:
        sentences.append(f"Under “stop”, {'; '.join(stops)}.")
    if any(record.log_likelihood_method != "exact" for record in facts.finished):
        sentences.append(AIS)
    if any(record.is_rechecked for record in facts.finished):
        sentences.append(RECHECK)
    if any(len(record.replica_scores) > 1 for record in facts.finished):
        sentences.append("A score is a mean over seeds, and “sd” is their standard deviation.")
    if any(record.is_rerun for record in facts.finished):
        sentences.append("“Fresh seeds” is a leader's mean score when trained again on new seeds.")
    return " ".join(sentences)


def setting_terms(names: Iterable[str]) -> dict[str, str]:
    """The config's own description of each setting, by its title."""
    described = {field.alias or name: field for name, field in Trial.model_fields.items()}
    texts = {name: str(described[name].description).partition(" Default:")[0] for name in names}
    return {setting_title(name): text.replace("`", "") for name, text in texts.items()}
