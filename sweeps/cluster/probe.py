"""Whether a node can do a sweep's work. Unless it can, a trial there would be lost or wrong."""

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
from sweeps.storage.places import S3_FIX, write_atomically

VISIBLE_SECONDS = 5  # a network file system shows a new folder a little late
INSTALL_FIX = "Install the same rbm-sweep on every node, in the Python that runs Ray."
SHARE_FIX = (
    f"Set --out, or {PARENT_VARIABLE} on the head, to an s3:// URI, or to a folder that every "
    "node mounts at the same path and may write to."
)


@dataclass(frozen=True)
class Probe:
    folder: SweepFolder
    sweep_id: str
    code: str
    needs_cuda: bool

    @classmethod
    def of(cls, folder: SweepFolder, needs_cuda: bool) -> "Probe":
        return cls(folder, folder.read_manifest()["sweep_id"], _code_digest(), needs_cuda)

    def fault(self) -> str | None:
        """What is wrong with this node, as the end of a sentence, and the fix."""
        if _code_digest() != self.code:
            return f"has another version of rbm-sweep than the driver. {INSTALL_FIX}"
        if self.needs_cuda and not _has_cuda_build():
            return "has a torch without CUDA. Install a CUDA build, or set resources.gpus=0."
        place = self.folder.path
        fix = SHARE_FIX if isinstance(place, Path) else S3_FIX
        try:
            if not self._sees_the_folder():
                return f"can't see {place}. {fix}"
            write_atomically(mark := place / f".probe-{secrets.token_hex(4)}", b"")
            mark.unlink()
        except (OSError, ValueError) as error:
            return f"can't use {place} ({error}). {fix}"
        return None

    def insist(self) -> None:
        """A node that has just joined may be given work before the driver has probed it."""
        if fault := self.fault():
            raise OSError(f"its node {fault}")

    def _sees_the_folder(self) -> bool:
        deadline = time.monotonic() + VISIBLE_SECONDS
        while not self.folder.is_visible:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return bool(self.folder.read_manifest()["sweep_id"] == self.sweep_id)


def find_fault(probe: Probe) -> str | None:
    return probe.fault()


@functools.cache
def _code_digest() -> str:
    """Two installs from git may differ, and still have one version number."""
    digest = hashlib.sha256()
    for package in rbm_core, sweeps:
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()


def _has_cuda_build() -> bool:
    import torch

    return bool(torch.backends.cuda.is_built())  # type: ignore[no-untyped-call]
