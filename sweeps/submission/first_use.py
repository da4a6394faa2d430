"""Makes the secrets of docker/compose.yaml in their volumes, unless they are there already."""

import secrets
import sys
from pathlib import Path


def ensure_secrets(for_ray: Path, for_database: Path) -> None:
    """Write Ray's token in the first folder, and PostgreSQL's password in the second."""
    _read_or_create(for_ray / "token", secrets.token_hex(32), 0o600)
    # PostgreSQL's container reads this as another user. The volume itself is closed to others.
    password = _read_or_create(for_database / "password", secrets.token_hex(24), 0o644)
    _read_or_create(for_database / "pgpass", f"*:*:*:*:{password}", 0o600)


def _read_or_create(path: Path, new: str, mode: int) -> str:
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.touch(0o600)
        partial.write_text(new)
        partial.chmod(mode)
        partial.replace(path)
    return path.read_text()


if __name__ == "__main__":
    ensure_secrets(*map(Path, sys.argv[1:]))
