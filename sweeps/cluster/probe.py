"""A check that a node can run a sweep's trials, which would otherwise be lost or wrong there."""

import functools
import hashlib
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

import rbm_core
import sweeps
from sweeps.folder.new_folder import PARENT_VARIABLE
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.storage.full_disk import FullDiskError, is_full_disk
from sweeps.storage.places import S3_FIX, write_atomically

VISIBLE_SECONDS = 5  # a network file system shows a new folder a little late
INSTALL_FIX = "Install the same rbm-sweep on every node, in the Python that runs Ray."
SHARE_FIX = (
    f"Set --out, or {PARENT_VARIABLE} on the head, to an s3:// URI, or to a folder that every "
    "node mounts at the same path and may write to."
)


@dataclass(frozen=True)
class Probe:
    """What the driver expects of a node. It is made on the driver, and run on the node.

    Attributes:
        folder: The sweep folder, which the node must be able to read and write.
        sweep_id: Tells that folder from another one at the same path.
        code: The digest of the driver's source code.
        needs_cuda: Whether trials use a GPU.
    """

    folder: SweepFolder
    sweep_id: str
    code: str
    needs_cuda: bool

    @classmethod
    def of(cls, folder: SweepFolder, needs_cuda: bool) -> "Probe":
        return cls(folder, folder.read_manifest()["sweep_id"], _code_digest(), needs_cuda)

    def fault(self) -> str | None:
        """Say what is wrong with this node, and the fix, in words that follow the node's name."""
        try:
            self._check()
        except OSError as error:
            return str(error)
        return None

    def require_fit_node(self) -> None:
        """Raise `OSError` if this node has a fault.

        Workers call this, since a node that has just joined may get work before it is probed.
        """
        try:
            self._check()
        except OSError as error:
            raise type(error)(f"its node {error}") from None

    def _check(self) -> None:
        if _code_digest() != self.code:
            raise OSError(f"has another version of rbm-sweep than the driver. {INSTALL_FIX}")
        if self.needs_cuda and not _has_cuda_build():
            raise OSError(
                "has a torch without CUDA. Install a CUDA build, or set resources.gpus=0."
            )
        place = self.folder.path
        fix = SHARE_FIX if isinstance(place, Path) else S3_FIX
        try:
            if self._sees_the_folder():
                test_file = place / f".probe-{secrets.token_hex(4)}"
                write_atomically(test_file, b"")
                test_file.unlink()
                return
        except (OSError, ValueError) as error:
            kind = FullDiskError if is_full_disk(error) else OSError
            raise kind(f"can't use {place} ({error}). {fix}") from None
        raise OSError(f"can't see {place}. {fix}")

    def _sees_the_folder(self) -> bool:
        deadline = time.monotonic() + VISIBLE_SECONDS
        while not self.folder.is_visible:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return bool(self.folder.read_manifest()["sweep_id"] == self.sweep_id)


def find_fault(probe: Probe) -> str | None:
    """The task that the driver sends to each node."""
    return probe.fault()


@functools.cache
def _code_digest() -> str:
    """Hash the source, since two installs from git may differ and have one version number."""
    digest = hashlib.sha256()
    for package in rbm_core, sweeps:
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


def _has_cuda_build() -> bool:
    import torch  # only here, so that the driver and the check of a CPU node do without it

    return bool(torch.backends.cuda.is_built())  # type: ignore[no-untyped-call]
