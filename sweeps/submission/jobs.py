"""Sweeps as jobs on Ray's Jobs API: submitting, listing, following and stopping them."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from rbm_core.errors import InputError, did_you_mean
from sweeps.cluster.probe import INSTALL_FIX
from sweeps.console.display import FOLDER_LINE
from sweeps.console.exit_status import BAD_INPUT, FAILURE, INTERRUPTED, SUCCESS
from sweeps.submission.upload import HEAD_LINE, ON_THE_CLUSTER, Submission
from sweeps.system.credentials import without_credentials
from sweeps.system.process_state import environment

# Heads and clients of other releases rely on these two, so they must stay as they are.
ENTRY = "exec python -m sweeps.submission.entry"  # with exec, the signal to stop reaches Python
METADATA_KEY = "rbm-sweep"  # tells our jobs from a cluster's others

MAX_UPLOAD_BYTES = 99 * 2**20  # Ray's server takes 100 MiB
STOP_SECONDS = 90  # for a stopped sweep to save and close, where Ray would allow 3
CONNECT_SECONDS, REPLY_SECONDS, RECONNECT_SECONDS = 10, 300, 60
POLL_SECONDS = 0.5
# The lines that Ray itself adds to a job's output.
RAY_LOG_LINE = re.compile(r"Running entrypoint for job |.*\sjob_manager\.py:\d+ -- ")
TOKEN_FIX = (
    "Give the cluster's token in RAY_AUTH_TOKEN, or its file in RAY_AUTH_TOKEN_PATH. "
    "On the head it is usually ~/.ray/auth_token."
)


class _ClientWithTimeout(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        """Ray sets no timeout, and would wait for ever on a server that doesn't answer."""
        options.setdefault("timeout", (CONNECT_SECONDS, REPLY_SECONDS))
        return super()._do_request(method, endpoint, **options)


class Jobs:
    """The sweeps on one Jobs server, whose address is http://..., or "auto" on the head.

    A wrong address, token or job id raises `InputError`. If the server fails later, the methods
    raise `ConnectionError`.
    """

    def __init__(self, address: str) -> None:
        self._shown = without_credentials(address)
        for name in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
            logging.getLogger(name).setLevel(logging.ERROR)
        # Ray lets either of these overrule the address that it is given.
        overruling = () if address == "auto" else ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
        try:
            with environment(dict.fromkeys(overruling, "")):
                self._client = _ClientWithTimeout(address.rstrip("/"))
        except AuthenticationError:
            raise InputError(f"TARGET: {self._shown} refuses this token. {TOKEN_FIX}") from None
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            cause = without_credentials(str(error).strip().splitlines()[0].rstrip("."))
            raise InputError(
                f"TARGET: no Ray Jobs server answers at {self._shown} ({cause}). Give the address "
                "of the cluster's dashboard, such as http://127.0.0.1:8265."
            ) from None

    def submit(self, upload: Path) -> None:
        """Start a job from the folder that `pack` filled."""
        size = sum(path.stat().st_size for path in upload.rglob("*"))
        if size > MAX_UPLOAD_BYTES:
            raise InputError(
                f"data: the local files have {size / 2**20:.0f} MiB, and Ray's Jobs API takes "
                f"{MAX_UPLOAD_BYTES / 2**20:.0f}. Put the data on S3, or submit to a cluster file, "
                f"which has no limit. {ON_THE_CLUSTER}"
            )
        variables = {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS), "PYTHONUTF8": "1"}
        with self._faults_explained():
            self._client.submit_job(
                entrypoint=ENTRY,
                submission_id=Submission.read(upload).job_id,
                runtime_env={"working_dir": str(upload), "env_vars": variables},
                metadata={METADATA_KEY: "sweep"},
            )

    def describe(self) -> list[dict[str, Any]]:
        """Each sweep that the cluster knows, oldest first."""
        with self._faults_explained():
            return [self._description(job) for job in self._sweeps()]

    def lines(self, job_id: str) -> Iterator[str]:
        """Yield a job's output from its start, as it comes, until the job has ended."""
        self._check_known(job_id)
        yielded, answered_at = 0, time.monotonic()
        with self._faults_explained():
            while True:
                try:
                    # The status is read first, so that an ended job's output is complete.
                    has_ended = self._client.get_job_status(job_id).is_terminal()
                    lines = self._output(job_id)
                except (requests.RequestException, RuntimeError):
                    if time.monotonic() - answered_at > RECONNECT_SECONDS:
                        raise
                else:
                    yield from lines[yielded:]
                    if has_ended:
                        return
                    yielded, answered_at = max(yielded, len(lines)), time.monotonic()
                time.sleep(POLL_SECONDS)

    def exit_status(self, job_id: str) -> int:
        """Return the status that `rbm-sweep run` gave, for a job that has ended.

        Raises:
            InputError: The head has no rbm-sweep that it can run.
            ChildProcessError: The job died, as by a signal.
        """
        with self._faults_explained():
            job = self._client.get_job_info(job_id)
            output = self._output(job_id)
        if job.status != JobStatus.FAILED:
            return INTERRUPTED if job.status == JobStatus.STOPPED else SUCCESS
        has_started = any(line.startswith(HEAD_LINE) for line in output)
        if job.driver_exit_code is not None and not has_started:
            raise InputError(f"TARGET: the head can't run rbm-sweep. {INSTALL_FIX}")
        if job.driver_exit_code not in (FAILURE, BAD_INPUT, INTERRUPTED):
            cause = f"exit status {job.driver_exit_code}"
            if job.driver_exit_code is None:  # Ray could not start the command, or lost it
                cause = (job.message or "").partition("\n")[0]
            raise ChildProcessError(f"the sweep's job has died ({cause}). Its folder is kept.")
        return int(job.driver_exit_code or FAILURE)

    def stop(self, job_id: str) -> bool:
        """Stop a job, and wait until it has saved and closed. False if it had ended already."""
        self._check_known(job_id)
        with self._faults_explained():
            if self._client.get_job_status(job_id).is_terminal():
                return False
            self._client.stop_job(job_id)
            while not self._client.get_job_status(job_id).is_terminal():
                time.sleep(POLL_SECONDS)
        return True

    def _sweeps(self) -> list[Any]:
        jobs = (job for job in self._client.list_jobs() if job.submission_id)
        sweeps = (job for job in jobs if METADATA_KEY in (job.metadata or {}))
        return sorted(sweeps, key=lambda job: job.start_time or 0)

    def _check_known(self, job_id: str) -> None:
        with self._faults_explained():
            known = [job.submission_id for job in self._sweeps()]
        if job_id not in known:
            raise InputError(
                f"ID: this cluster knows no sweep {job_id}.{did_you_mean(job_id, known)} "
                "`rbm-sweep jobs list` shows those since its head was started."
            )

    def _output(self, job_id: str) -> list[str]:
        *whole_lines, _ = self._client.get_job_logs(job_id).split("\n")
        return [line for line in whole_lines if not RAY_LOG_LINE.match(line)]

    def _description(self, job: Any) -> dict[str, Any]:
        text = "\n".join(self._output(job.submission_id))
        folder = re.search(f"^{FOLDER_LINE}(.*)", text, re.MULTILINE)
        counts = re.findall(r"^\[(\d+)(?:/\d+)?\] trial ", text, re.MULTILINE)
        started = datetime.fromtimestamp(job.start_time / 1000, UTC)
        return {
            "id": job.submission_id,
            "status": job.status.value.lower(),
            "started": started.isoformat(timespec="seconds"),
            "trials_ended": int(counts[-1]) if counts else 0,
            "folder": folder[1] if folder else None,
        }

    @contextmanager
    def _faults_explained(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise InputError(f"TARGET: {self._shown} refuses this token. {TOKEN_FIX}") from None
        except (requests.RequestException, RuntimeError) as error:
            cause = without_credentials(str(error).strip().splitlines()[-1])[:300]
            raise ConnectionError(
                f"the Jobs server at {self._shown} failed ({cause}). A sweep that had started goes "
                "on while its head lives. See `rbm-sweep jobs list`."
            ) from None
