"""Compiling loops over arrays. Importing this module imports numba."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from ..values.progress import report_progress

F = TypeVar("F", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that is full or damaged costs the time to compile, and nothing else."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged pickle may raise anything.
            found = super().load_overload(sig, target_context)
            # Two processes that compile for other types at once can write to the same file.
            if found is not None and found.signature.args == tuple(sig):
                return found
        report_progress("Compiling, which the next run will not need")
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: F, **options: Any) -> F:
    """Compile a function with numba when it is first called, and keep the code on disk if possible.

    Parameters
    ----------
    function : callable
        A function of arrays and numbers. It runs without the interpreter's lock.
    **options : dict
        Further options of `numba.njit`.

    Returns
    -------
    callable
        The compiled function.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    with contextlib.suppress(RuntimeError):  # No folder for the cache is writable.
        dispatcher._cache = _OptionalCache(function)
    return cast("F", dispatcher)
