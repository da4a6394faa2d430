"""What a command prints once its sweep has ended, and the status that it then exits with."""

from sweeps.console.display import plain_console, printable, short_path
from sweeps.console.exit_status import FAILURE, SUCCESS, print_error
from sweeps.folder.mlflow_store import Store
from sweeps.results.leaderboard import LEADERBOARD_ROWS, print_leaderboard
from sweeps.results.sweep import Sweep, folder_of
from sweeps.tracking.ui import how_to_open
from sweeps.tracking.view import link


def print_conclusion(sweep: Sweep) -> int:
    """Print the leaderboard and where to look next. Returns the command's exit status."""
    console, folder = plain_console(), folder_of(sweep)
    print_leaderboard(console, folder, LEADERBOARD_ROWS)
    manifest = folder.read_manifest()
    if folder.report.exists():
        console.print(f"Report:     {short_path(folder.report)}")
    if manifest.get("mlflow_run_id") and manifest["mlflow_uri"]:
        store = Store(manifest["mlflow_uri"])
        opening = printable(how_to_open(store).rstrip("/"))
        if store.is_server:
            opening += link(manifest["mlflow_experiment_id"], manifest["sweep_id"])
        console.print(f"MLflow UI:  {opening}")
    ending = folder.read_ending()
    if sweep.best_trial_id is not None and ending != "failures":
        return SUCCESS
    fault = "trials keep failing" if ending == "failures" else "no trial gave a usable model"
    errors = [record.error for record in folder.read_records() if record.error]
    if errors:
        cause = f"{errors[-1]}. See {short_path(folder.log)}."
    elif ending == "max_time":
        cause = "None reached its first point within search.max_time. Raise it, and resume."
    else:
        cause = "Training diverged. The warning above has a command to try."
    print_error(f"{fault}. {cause}")
    return FAILURE
