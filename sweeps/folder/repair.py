"""Repairing what a crash, a full disk or a broken copy has left in a sweep folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sweeps.folder.records import TrialRecord
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.integrity import is_whole
from sweeps.storage.json_files import DamageError

LOST = "files_lost"  # the stop reason of a trial that had ended, and must be trained again


def repair_folder(
    folder: SweepFolder, warn: Callable[[str], None]
) -> tuple[list[TrialRecord], list[int]]:
    """Restore damaged files from their copies, or remove them so that they are made again.

    Returns:
        The trials' records, and the ids of the trials that had ended but have lost a model or
        their curve. Those must be trained again from their seeds.
    """
    if isinstance(folder.path, Path):
        (folder.path / folder.subfolder).mkdir(exist_ok=True)
        for partial in folder.path.rglob(".*.partial"):
            partial.unlink(missing_ok=True)
    for place in folder.restore_from_copies():
        warn(f"{place} was cut off or damaged, and is restored from its copy.")
    if not _is_assessment_whole(folder):
        warn("the assessment is cut off or damaged, so the winner is assessed again.")
        folder.set_assessment_aside()
    repaired = (_repair_trial(folder, trial_id, warn) for trial_id in folder.trial_ids())
    records = [record for record in repaired if record]
    return records, [record.trial_id for record in records if record.stop_reason == LOST]


def _is_assessment_whole(folder: SweepFolder) -> bool:
    try:
        folder.read_assessment()
    except DamageError:
        return False
    return all(is_whole(p) for p in (folder.test_predictions, folder.classifier) if p.exists())


def _repair_trial(
    folder: SweepFolder, trial_id: int, warn: Callable[[str], None]
) -> TrialRecord | None:
    try:
        record = folder.read_record(trial_id)
    except DamageError:
        warn(f"the record of trial {trial_id} is damaged, so that trial is proposed again.")
        folder.record(trial_id).unlink(missing_ok=True)
        return None
    if record is None:
        return None
    if record.status == "pruned":  # it stays so, even if its curve is lost
        folder.state(trial_id).unlink(missing_ok=True)
    elif record.is_scored or record.status == "diverged":
        if folder.has_result(record):
            if record.has_ended:
                folder.state(trial_id).unlink(missing_ok=True)
        else:
            warn(
                f"a model or the curve of trial {trial_id} is cut off or gone. It is trained again."
            )
            record = replace(record.afresh(), stop_reason=LOST)
            folder.write_record(record)
    state = folder.state(trial_id)
    if state.is_file() and not is_whole(state):
        warn(f"{state} is cut off or damaged, so trial {trial_id} starts again from its seed.")
        state.unlink()
    if not is_whole(folder.curve(trial_id)):
        folder.curve(trial_id).unlink(missing_ok=True)
    return record
