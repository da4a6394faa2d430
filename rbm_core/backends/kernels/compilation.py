"""How kernels are compiled: on first use, and once a machine."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from filelock import FileLock
from numba._dispatcher import compute_fingerprint
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

Function = TypeVar("Function", bound=Callable[..., Any])
Definition = tuple[Any, Callable[..., Any]]  # a signature, and what writes its code

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_HASH = hashlib.sha256(_SOURCES).hexdigest()[:12]
LONGEST_WAIT_SECONDS = 120
_ENTRY_POINTS: dict[tuple[Any, bytes], Callable[..., Any]] = {}

# Fused multiply-adds only: full fastmath would assume that NaN never occurs.
_OPTIONS = {
    "forceinline": False,  # or a routine would inherit it from a stage
    "nopython": True,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
}
# `_nrt` is the counting of references to arrays, which slows a tiny model's step.
_ROUTINE = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


class _Compiled(CPUDispatcher):
    takes_turns = True

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """numba would compile a function again for each constant that it is called with."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        """Workers that start together take turns, so the first compiles and the rest load."""
        name = f"{self.py_func.__module__}.{self.py_func.__name__}"
        # A marker file in place of a real lock would outlive a killed job.
        lock = FileLock(Path(str(self.stats.cache_path), f"{name}.lock"), fallback_to_soft=False)
        with global_compiler_lock, ExitStack() as stack:
            self.targetctx.refresh()  # slow the first time, and no reason to hold others up
            try:
                if _Compiled.takes_turns:
                    stack.enter_context(lock.acquire(LONGEST_WAIT_SECONDS))
            except (OSError, NotImplementedError):  # no locks here, or their holder is stuck
                _Compiled.takes_turns = False
            return super().compile(sig)


class _Routine(_Compiled):
    def __call__(self, *_: object) -> None:
        raise TypeError(f"only compiled code can call {self.py_func.__name__}")


def kernel(function: Function) -> Function:
    """Compile a function that both Python and other compiled code can call."""
    return _compiled(function, _OPTIONS | {"nogil": True})


def routine(function: Function) -> Function:
    """Compile a function for compiled callers only. It may make views, but no new arrays."""
    return _compiled(function, _ROUTINE)


def stage(function: Function) -> Function:
    """A routine that is merged into its caller, since passing it so many arrays takes time."""
    return _compiled(function, _ROUTINE | {"forceinline": True})


def allocating_routine(function: Function) -> Function:
    return _compiled(function, _ROUTINE | {"_nrt": True})


def summing_routine(function: Function) -> Function:
    """A routine whose sums may be reordered. Only then can a sum along a row be vectorised."""
    return _compiled(function, _ROUTINE | {"fastmath": {"contract", "reassoc"}})


def intrinsic(definition: Callable[..., Definition]) -> Callable[..., Any]:
    """LLVM code, for compiled callers only. They leave out the definition's first argument."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(definition))


def entry_point(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """A kernel's code for arguments of these types. **Calling it checks no types.**"""
    key = function, compute_fingerprint(arguments)  # `typeof` takes half a millisecond
    if key not in _ENTRY_POINTS:
        _ENTRY_POINTS[key] = function.compile(tuple(map(numba.typeof, arguments)))
    return _ENTRY_POINTS[key]


def has_feature(name: str) -> bool:
    """Whether the processor that kernels are compiled for has a feature, such as avx512f."""
    features = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return f"+{name}" in (get_host_cpu_features() if features is None else features).split(",")


def _compiled(function: Function, options: dict[str, Any]) -> Function:
    # numba checks only a function's own file for changes, and would keep stale code that was
    # inlined from another. Its cache files are named after the function, so put the hash there.
    function.__qualname__ += f"_{_SOURCE_HASH}"
    kind = _Routine if options.get("no_cpython_wrapper") else _Compiled
    compiled = kind(function, targetoptions=options)
    compiled.enable_caching()
    return cast(Function, compiled)
