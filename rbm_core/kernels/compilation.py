"""How kernels are compiled: on first use, once a machine."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_HASH = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(function: Function) -> Function:
    # numba checks only a function's own file for changes, and would keep stale code that was
    # inlined from another. Its cache files are named after the function, so put the hash there.
    function.__qualname__ += f"_{_SOURCE_HASH}"
    # Fused multiply-adds only: full fastmath would assume that NaN never occurs.
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
    return cast(Function, compiler(function))
